"""The operator's passes over jobs, with a real master and a dict in place of the API server."""

import msgspec
import pytest

from kubereduce.kube.api import Api
from kubereduce.metrics import operator as metrics
from kubereduce.rpc import jobs
from kubereduce.rpc.connection import Connection
from kubereduce_operator import masters
from kubereduce_operator.job_pass import JobPass
from kubereduce_operator.work_queue import Key
from kubereduce_operator.world import World
from tests.cluster.harness import wait_for
from tests.plan import stage

CLUSTER = Key("space", "dfs")
READY = {"conditions": [{"type": "Ready", "status": "True", "reason": "Serving"}]}


class Namespace:
    def __init__(self, master):
        self.master, self.jobs, self.uids = master, {}, set()
        self.world = World(None, stage.IMAGE)
        self.job_pass = JobPass(self.world)
        self.world.jobs.start(lambda key: self.job_pass(key), threads=2)

    def call(self, method, kind, name="", body=None, *_, **__):
        if kind == "DFSCluster":
            return msgspec.to_builtins(stage.cluster()) | {"status": READY}
        if kind != "MapReduceJob":
            return {"items": [], "metadata": {}}
        job = self.jobs.get(name.removesuffix("/status"))
        if method == "PATCH" and job and job["metadata"]["uid"] == body[0]["value"]:
            job["status"] = body[1]["value"]
        return self.jobs.get(name)

    def apply(self, name, uid, **spec):
        job = msgspec.to_builtins(stage.job(name, **spec))
        job["metadata"]["uid"] = uid
        self.uids.add(uid)
        self.jobs[name] = job
        self.world.jobs.add(Key("space", name))

    def connect(self):
        self.world.links.close(CLUSTER)
        link = self.world.links.open(CLUSTER, 1, self.master.credentials)
        wait_for(lambda: link.serving, "the link")

    def wait_known(self, *uids):
        def known():
            return {each.uid for each in self.master.call(jobs.WATCH_JOBS, jobs.WatchJobs()).jobs}

        wait_for(lambda: known() & self.uids == set(uids), f"the master to know just {uids}")


@pytest.fixture
def namespace(operator, monkeypatch):
    namespace = Namespace(operator.master)
    monkeypatch.setattr(Api, "_call", namespace.call)
    monkeypatch.setattr(masters, "Connection", lambda _, tls: Connection(operator.master.masters, tls))
    namespace.connect()
    yield namespace
    namespace.jobs.clear()
    namespace.connect()
    for name in list(namespace.world.ended):
        namespace.world.jobs.add(name)
    namespace.wait_known()
    namespace.job_pass = lambda key: None  # the queue's threads outlive the test
    namespace.world.links.close(CLUSTER)


def test_a_job_that_is_replaced_or_is_deleted_out_of_the_masters_reach_is_forgotten(namespace):
    namespace.apply("count", "first")
    namespace.wait_known("first")
    namespace.apply("count", "second")
    namespace.wait_known("second")

    namespace.world.links.close(CLUSTER)
    del namespace.jobs["count"]
    namespace.connect()
    namespace.wait_known()


def test_nothing_is_held_for_jobs_that_are_deleted(namespace):
    world, names = namespace.world, {f"brief-{number}" for number in range(10)}

    def held():
        series = [sample for family in metrics.REGISTRY.collect() for sample in family.samples]
        return names & {
            *(sample.labels.get("mapreduce_job") for sample in series),
            *(key.name for key in [*world.ended.copy(), *world.jobs._due.copy()]),
            *world.links.within("space")["dfs"]._jobs.copy(),
        }

    for number, name in enumerate(names):
        namespace.apply(name, name, output={"path": "file:///refused" if number % 2 else "/out"})
    namespace.wait_known(*names)
    wait_for(lambda: held() == names, "the operator to know them")
    namespace.jobs.clear()
    world.jobs.add_all()
    namespace.wait_known()
    wait_for(lambda: not held(), "the operator to drop them")


def test_an_ended_job_gets_no_pass_when_a_master_comes_back(namespace):
    world = namespace.world
    namespace.apply("ended", "ended", output={"path": "file:///refused"})
    wait_for(lambda: world.jobs.add_all() or world.ended, "a pass to find it ended")
    link = world.links.within("space")["dfs"]
    wait_for(lambda: "Failed" in {each.phase for each in link.jobs_named("ended").values()}, "the watch")
    namespace.apply("running", "running")
    namespace.wait_known("ended", "running")
    woken = set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(world.jobs, "add", lambda key, delay=0: delay or woken.add(key.name))
        namespace.connect()
        world.wake_jobs("space")
        wait_for(lambda: woken, "a pass over the running job")
    assert woken == {"running"}
