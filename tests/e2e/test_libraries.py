"""pandas, pyarrow, DuckDB and Dask over dfs://, from a laptop and from a user's own pod.

The lab reaches no registry, so the pod's libraries are fetched beforehand and passed in through the DFS:

pip download --only-binary :all: --python-version 3.13 -c requirements.lock --no-deps -d "$E2E_WHEELS" \
    pandas duckdb dask cloudpickle locket partd toolz
"""

import os
import sys

import pytest

from tests.e2e.laptop import Laptop, user_account
from tests.e2e.sites import ROOT, wait_for

SCRIPT = ROOT / "tests/storage/libraries.py"
ALL_OK = "with_pandas ok\nwith_pyarrow ok\nwith_duckdb ok\nwith_dask ok\n"
IN_POD = """
kubereduce fs get /notebook /tmp/notebook
for wheel in /tmp/notebook/*.whl; do python -m zipfile -e "$wheel" /tmp/site; done
PYTHONPATH=/tmp/site python /tmp/notebook/libraries.py dfs:///from-a-notebook
"""


def test_the_libraries_work_from_a_laptop(site, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    with Laptop(site, tmp_path) as laptop:
        assert laptop.run(sys.executable, SCRIPT, "dfs:///from-a-laptop").stdout == ALL_OK


@pytest.mark.long
def test_the_libraries_work_from_a_users_own_pod(site):
    wheels = os.environ.get("E2E_WHEELS") or pytest.skip("needs $E2E_WHEELS; see the top of this file")
    site.kubereduce("fs", "put", f"{wheels}/.", SCRIPT, "/notebook")
    container = {
        "name": "notebook",
        "image": site.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-ec", IN_POD],
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    spec = {"serviceAccountName": user_account(site), "restartPolicy": "Never", "containers": [container]}
    site.request("POST", "pods", {"metadata": {"name": "libraries"}, "spec": spec})
    wait_for("its end", lambda: site.get("pods/libraries")["status"]["phase"] in ("Succeeded", "Failed"))
    assert ALL_OK in site.request("GET", "pods/libraries/log")
