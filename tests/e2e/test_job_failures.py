"""A job of several steps outlives its workers, their nodes, the master and the operator."""

import secrets
from contextlib import suppress

import fsspec
import pytest

from kubereduce import run
from kubereduce.kube.cluster import find_cluster
from kubereduce.names import split_address
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.masters import STATUS
from kubereduce.rpc.methods import Empty
from tests.e2e.operator_jobs import wait_no_pods, write_books
from tests.e2e.sites import wait_for

# Each step's reducers wait at a gate, so a fault finds map output on every worker and attempts under way.
JOB = """
import time, fsspec
from kubereduce import Step, stream, task

def held(step):
    @stream
    def reducer(groups):
        gates = task.params.get("gates")
        while gates and not fsspec.filesystem("dfs").exists(f"{gates}/{step}"):
            time.sleep(0.5)
        for key, counts in groups:
            task.count(f"groups in step {step}")
            yield key, sum(counts)
    return reducer

def words(offset, line):
    task.count("lines")
    if offset == 0:
        print("began", task.path.rpartition("/")[2])
    for word in line.split():
        yield word, 1

def shorter(word, count):
    yield word[:-1] or word, count

steps = [
    Step(mapper=shorter if step else words, reducer=held(step)) for step in range(int(task.params["steps"]))
]
"""
WORKERS = 2


class Run:
    def __init__(self, site, folder, steps):
        self.site, self.name = site, f"faults-{secrets.token_hex(3)}"
        self.dfs = fsspec.filesystem("dfs", namespace=site.namespace)
        write_books(folder / "books", words_each=20_000)
        self.dfs.put(str(folder / "books"), f"/{self.name}/books", recursive=True)
        (folder / "job.py").write_text(JOB)
        self.local = run(folder / "job.py", folder / "books", params={"steps": steps})
        params = {"steps": str(steps), "gates": f"/{self.name}/gates"}
        fields = {"workers": WORKERS, "reducers": WORKERS, "splitSize": "64Ki", "maxAttempts": 1}
        site.apply_job(self.name, JOB, [f"/{self.name}/books"], params=params, **fields)
        self.step = 0

    def wait_at_gate(self):
        """Returns the pods that run the step's reducers."""

        def held():
            status = self.site.job(self.name).get("status", {})
            assert status.get("phase") != "Failed", status
            reduces = status.get("reduces", {})
            return (reduces.get("done"), reduces.get("running")) == (WORKERS * self.step, WORKERS)

        def running():
            pods = self.site.pods("worker", job=self.name)
            staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
            return len(staying) == WORKERS and staying

        wait_for(f"the reducers of step {self.step + 1}", held)
        return wait_for("their pods", running)

    def pass_gate(self):
        self.dfs.makedirs(f"/{self.name}/gates/{self.step}")
        self.step += 1
        wait_for(
            f"step {self.step} to end",
            lambda: self.site.job(self.name)["status"]["reduces"]["done"] >= WORKERS * self.step,
        )

    def check_result(self):
        assert self.site.wait_job(self.name)["status"]["counters"] == self.local.counters
        lines = b"".join(self.dfs.cat(f"/out/{self.name}/part-*").values()).decode().splitlines()
        assert sorted(lines) == sorted(f"{key}\t{value}" for key, value in self.local)
        wait_no_pods(self.site, self.name)
        assert "began a.txt" in self.site.kubereduce("job", "logs", self.name).stdout
        assert "lines" in self.site.kubereduce("job", "report", self.name).stdout


def leading_master(site):
    with find_cluster(namespace=site.namespace).connect() as connection:
        for address in connection.masters:
            with suppress(Unreachable):
                if connection.master(address).call(STATUS, Empty()).leading:
                    return split_address(address)[0]
    return None


def test_a_job_outlives_a_worker_the_leading_master_and_the_operator(site, tmp_path):
    job = Run(site, tmp_path, steps=2)

    site.delete_pod(job.wait_at_gate()[0]["metadata"]["name"], grace_seconds=0)
    job.pass_gate()

    job.wait_at_gate()
    site.delete_pod(wait_for("a leader", lambda: leading_master(site)), grace_seconds=0)
    site.delete_pod(site.pods("operator")[0]["metadata"]["name"], grace_seconds=0)
    job.pass_gate()

    job.check_result()


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_job_outlives_a_node_that_loses_power_and_one_that_is_cut_off(site, lab, tmp_path):
    job = Run(site, tmp_path, steps=3)

    for fault, repair in (("stop", "start"), ("cut", "heal")):
        # The status comes from the operator, and Kubernetes takes minutes to move it off a dead node.
        operators = {pod["spec"]["nodeName"] for pod in site.pods("operator")}
        node = next(name for pod in job.wait_at_gate() if (name := pod["spec"]["nodeName"]) not in operators)
        lab(fault, node)
        job.pass_gate()
        lab(repair, node)
        site.wait_healthy()

    job.pass_gate()
    job.check_result()
