"""`submit` and `fs`, from a laptop that reaches only the API server, and from a user's own pod."""

import filecmp
import json
import os
import random
import signal
import sys

import pytest

from tests.e2e.laptop import Laptop, user_account
from tests.e2e.sites import wait_for
from tests.e2e.wheel import install_wheel

INDEX = """\
import os
from kubereduce import task
from words import split

def mapper(_, line):
    task.count("lines")
    for word in split(line):
        yield word + os.environ["MARK"], task.path

def reducer(word, paths):
    yield word, list(paths)
"""
COUNT = """\
from kubereduce import Sum

def mapper(_, line):
    yield (line, len(line)), 1

reducer = Sum
"""
GATED = """\
import time, fsspec
from kubereduce import task

def mapper(_, line):
    print("at the gate", flush=True)
    while not fsspec.filesystem("dfs").exists(task.params["gate"]):
        time.sleep(0.1)
    yield line, 1
"""
SUBMIT = (sys.executable, "-m", "kubereduce", "submit")


@pytest.fixture
def laptop(site, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    with Laptop(site, tmp_path) as laptop:
        laptop.write({"books/a.txt": "to be\nor\n", "books/more/b [1].txt": "or\n", "books/_notes": "no\n"})
        yield laptop


def leftovers(laptop):
    jobs = [job["metadata"]["name"] for job in laptop.site.get("mapreducejobs")["items"]]
    listing = laptop.site.kubereduce("fs", "ls", "/.scratch", check=False).stdout
    return jobs + [word for word in listing.split() if "submit-" in word]


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, seen
        seen += line
    return seen


def test_the_installed_wheel_gives_the_same_result_on_the_cluster_as_locally(laptop, tmp_path_factory):
    command = install_wheel(tmp_path_factory.mktemp("wheel"))
    laptop.write({"index.py": INDEX, "lib/words/__init__.py": "split = str.split\n", "out/old": ""})
    secret = {"metadata": {"name": "mark"}, "stringData": {"MARK": "!"}}
    laptop.site.request("POST", "secrets", secret)
    job = ["index.py", "books", "--file", "lib/words", "--reducers", "1"]

    local = laptop.run(command, "run", *job, "--env", "MARK=!")
    done = laptop.run(command, "submit", *job, "--env-from", "mark", "-o", "out", "--overwrite")
    assert sorted(path.name for path in (laptop.folder / "out").iterdir()) == ["_SUCCESS", "part-00000"]
    assert (laptop.folder / "out/part-00000").read_text() == local.stdout
    assert f'or!\t["{laptop.folder}/books/a.txt", "{laptop.folder}/books/more/b [1].txt"]' in local.stdout
    assert (done.stdout, "lines: 3" in done.stderr) == ("", True)
    assert leftovers(laptop) == []


def test_a_failed_job_shows_its_authors_traceback_and_leaves_nothing(laptop):
    laptop.write({"bad.py": "def mapper(_, line):\n    yield line, 1 / (line != 'to be')\n"})
    failed = laptop.kubereduce("submit", "bad.py", "books", "-o", "out", "--max-attempts", "1", status=1)
    for text in ('bad.py", line 2', "ZeroDivisionError", f"{laptop.folder}/books/a.txt"):
        assert failed.stderr.count(text) == 1, failed.stderr
    assert not (laptop.folder / "out").exists()
    assert leftovers(laptop) == []


def test_submit_from_python_returns_pairs_with_their_types(laptop):
    laptop.write({"jobs/__init__.py": "", "jobs/count.py": COUNT})
    call = "kubereduce.submit(jobs.count, 'books', 'dfs:///py', output_format='pairs')"
    script = f"import jobs.count, kubereduce; print(sorted({call}))"
    assert laptop.run(sys.executable, "-c", script).stdout == "[(('or', 2), 2), (('to be', 5), 1)]\n"


def test_a_dropped_connection_resumes(laptop):
    laptop.write({"gated.py": GATED})
    submit = laptop.start(*SUBMIT, "gated.py", "books/more", "--param", "gate=/gates/dropped")
    read_until(submit.stderr, "at the gate")
    laptop.disconnect()
    read_until(submit.stderr, "Lost touch")
    laptop.site.kubereduce("fs", "mkdir", "/gates/dropped")
    laptop.online = True
    assert (submit.stdout.read(), submit.wait()) == ("or\t1\n", 0)
    assert "at the gate" not in submit.stderr.read()


def test_ctrl_c_leaves_the_job_running_and_its_advice_works(laptop):
    laptop.write({"gated.py": GATED})
    job = ["gated.py", "books/more", "--param", "gate=/gates/interrupted", "--name", "long"]
    submit = laptop.start(*SUBMIT, *job)
    read_until(submit.stderr, "at the gate")
    submit.send_signal(signal.SIGINT)
    advice = dict(line.strip().split(":", 1) for line in submit.stderr if line.startswith("  "))
    assert submit.wait() == 130
    assert "A job named long exists" in laptop.kubereduce("submit", *job, status=1).stderr

    laptop.kubereduce("fs", "mkdir", "/gates/interrupted")
    assert "at the gate" in laptop.kubereduce(*advice["Follow it"].split()[1:]).stdout
    laptop.kubereduce(*advice["Its result"].split()[1:])
    assert (laptop.folder / "output/part-00000").read_text() == "or\t1\n"
    laptop.run(*advice["Delete it"].split())
    wait_for("the uploads to go", lambda: not leftovers(laptop))


@pytest.mark.long
def test_a_detached_job_and_a_dry_runs_manifest_both_run(laptop):
    laptop.write({"count.py": COUNT})
    laptop.kubereduce("fs", "put", "books", "/detached")
    name = laptop.kubereduce("submit", "count.py", "books", "--detach").stdout.strip()
    dry = laptop.kubereduce("submit", "count.py", "dfs:///detached", "--name", "dry", "--dry-run")
    assert laptop.site.job("dry") is None
    laptop.site.kubectl("apply", "-f", "-", input=dry.stdout)
    for job in (name, "dry"):
        laptop.site.wait_job(job)
        assert '["or", 2]\t2\n' in laptop.kubereduce("fs", "cat", f"/jobs/{job}/part-*").stdout


@pytest.mark.long
def test_a_job_whose_pods_cannot_start_says_why_and_ends_when_deleted(laptop):
    laptop.write({"count.py": COUNT})
    submit = laptop.start(*SUBMIT, "count.py", "books", "--env-from", "absent", "--name", "stuck")
    assert "Waiting:" in read_until(submit.stderr, "absent")
    laptop.site.request("DELETE", "mapreducejobs/stuck")
    assert ("was deleted" in submit.stderr.read(), submit.wait()) == (True, 1)


@pytest.mark.parametrize(
    ("mebibytes", "bytes_a_second"),
    [
        (48, None),
        pytest.param(512, None, marks=pytest.mark.long),
        pytest.param(8, 60_000, marks=pytest.mark.long),
    ],
)
def test_a_large_file_goes_through_the_api_server_and_back(laptop, mebibytes, bytes_a_second):
    source = random.Random(0)
    with (laptop.folder / "large").open("wb") as file:
        file.writelines(source.randbytes(1 << 20) for _ in range(mebibytes))
    laptop.bytes_a_second = bytes_a_second
    laptop.kubereduce("fs", "put", "large", "/large")
    laptop.kubereduce("fs", "get", "/large", "copy")
    laptop.kubereduce("fs", "rm", "--skip-trash", "/large")
    assert filecmp.cmp(laptop.folder / "large", laptop.folder / "copy", shallow=False)


def test_a_users_own_pod_finds_the_cluster_by_its_service_account(site):
    script = "import fsspec\nwith fsspec.open('dfs:///from-a-pod', 'w') as file: file.write('hello')"
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {
        "name": "notebook",
        "image": site.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python", "-c", script],
        "securityContext": security,
    }
    spec = {"serviceAccountName": user_account(site), "restartPolicy": "Never", "containers": [container]}
    site.request("POST", "pods", {"metadata": {"name": "notebook"}, "spec": spec})
    wait_for(
        "the pod to end", lambda: site.get("pods/notebook")["status"]["phase"] in ("Succeeded", "Failed")
    )
    assert site.kubereduce("fs", "cat", "/from-a-pod").stdout == "hello"


@pytest.mark.long
def test_a_user_who_may_not_port_forward_is_told_so(laptop):
    site = laptop.site
    role = json.loads(site.kubectl("get", "role", "kubereduce-user", "-o", "json").stdout)
    fewer = [each for each in role["rules"] if each["resources"] != ["pods/portforward"]]
    try:
        site.kubectl("patch", "role", "kubereduce-user", "-p", json.dumps({"rules": fewer}))
        assert "You may not port-forward" in laptop.kubereduce("fs", "ls", "/", status=1).stderr
    finally:
        site.kubectl("patch", "role", "kubereduce-user", "-p", json.dumps({"rules": role["rules"]}))
