"""What the cluster benchmarks share: a cluster on the lab, and ways to feed it and to time its jobs."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import msgpack

from kubereduce import names
from kubereduce.kube.cluster import find_cluster
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.jobs import READ_HISTORY, JobRef
from kubereduce.scheduler.history import History
from tests.e2e.sites import Site, wait_for


def lab(*arguments: str) -> str:
    return subprocess.run(
        [os.environ["KUBELAB"], *arguments], check=True, capture_output=True, text=True
    ).stdout


def link_bytes() -> int:
    return sum(link["received"] for link in json.loads(lab("traffic")).values())


class Bench:
    """It dials the pods directly, which is far quicker than through the API server."""

    def __init__(self, site: Site, folder: Path) -> None:
        self.site, self.folder = site, folder
        self.root = f"/benchmark-{secrets.token_hex(3)}"
        with find_cluster(namespace=site.namespace).connect() as tunnelled:
            self.master = Connection(tunnelled.masters, tunnelled.credentials)
        self.master.credentials.save(folder / "tls")
        self.env = os.environ | {
            names.MASTERS_VARIABLE: ",".join(self.master.masters),
            names.TLS_VARIABLE: str(folder / "tls"),
        }

    def fs(self, *arguments: str | Path) -> bytes:
        command = [sys.executable, "-m", "kubereduce", "fs", *map(str, arguments)]
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE).stdout

    def put(self, local: Path) -> str:
        self.fs("put", local, f"{self.root}/{local.name}")
        return f"{self.root}/{local.name}"

    def start(self, code: str, path: str, format: str = "text", **fields: Any) -> str:
        name = f"job-{secrets.token_hex(3)}"
        places = {"input": {"paths": [path], "format": format}, "output": {"path": f"{self.root}/{name}"}}
        self.site.apply_job(name, code, [], **places, **fields)
        return name

    def bare_pod(self, *command: str) -> str:
        restricted = {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        container = {"name": "bare", "image": self.site.image, "command": list(command)}
        spec = {"restartPolicy": "Never", "containers": [container | {"securityContext": restricted}]}
        pod = self.site.request("POST", "pods", {"metadata": {"generateName": "bare-"}, "spec": spec})
        return pod["metadata"]["name"]

    def finish(self, name: str) -> History:
        """Returns once its pods are gone too, so that they do not slow the next job."""
        # Seldom, since the API server shares the job's cores. The times come from the master.
        uid = self.site.wait_job(name, pause=3)["metadata"]["uid"]
        wait_for("the pods to go", lambda: not self.site.pods("worker", job=name))
        packed = self.master.call(READ_HISTORY, JobRef(uid))
        return msgpack.decode(zlib.decompress(packed.data), type=History)

    def output(self, name: str) -> list[bytes]:
        return sorted(self.fs("cat", f"{self.root}/{name}/part-*").splitlines())

    def seconds_until(self, path: str, phase: str, began: float) -> float:
        wait_for(path, lambda: self.site.get(path).get("status", {}).get("phase") == phase, pause=0.1)
        return time.monotonic() - began


def running_seconds(history: History) -> float:
    """From when the first worker asked for a task."""
    return (history.summary.ended or 0) - min(worker.joined for worker in history.workers)


@contextmanager
def cluster(**spec: Any) -> Iterator[Bench]:
    """With $E2E_KEEP, the cluster of that namespace is used as it is."""
    with (
        Site(os.environ.get("E2E_IMAGE", "kubereduce:dev"), kept=os.environ.get("E2E_KEEP")) as site,
        tempfile.TemporaryDirectory() as folder,
    ):
        if not site.get("dfsclusters/dfs"):
            site.install()
            site.apply_cluster(**spec)
        bench = Bench(site, Path(folder))
        with bench.master:
            try:
                yield bench
            finally:
                site.request("DELETE", "mapreducejobs")
                bench.fs("rm", "-r", "--skip-trash", bench.root)
