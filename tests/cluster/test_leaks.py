"""A master runs for months, so nothing of a deleted job may stay in it."""

import gc
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest

from kubereduce.master.files import FilesService
from kubereduce.master.jobs import JobsService
from kubereduce.master.term import Term
from kubereduce.metrics import jobs as metrics
from kubereduce.metrics import master as master_metrics
from kubereduce.rpc import jobs, workers
from kubereduce.scheduler.events import Finished
from kubereduce.spec import JobSpec
from kubereduce.store.journal import Journal
from kubereduce.store.sqlite import SqliteStore
from kubereduce.tasks import Done, Piece, Planned, PlanTask, Split, StepShape

SPEC = {"input": {"paths": ["/in"]}, "output": {"path": "/out"}, "code": {"python": ""}}
PLAN = Planned([StepShape(shuffles=True)], [Split([Piece("dfs:///in", "text", 0, 9, 9)])] * 5)
JOB_MODULES = ("kubereduce.scheduler", "kubereduce.master.jobs")
CALLER = SimpleNamespace(active=lambda: True)


class Master:
    def __init__(self, store):
        term = Term(Journal(store), store.term, 1, 1024)
        self.store, self.service = store, JobsService(term, FilesService(term))
        self._handlers = {route.method.name: route.handler for route in self.service.routes()}

    def call(self, method, request):
        return self._handlers[method.name](request, CALLER)

    def run_and_delete(self, uid, completes):
        """Its first worker is lost with a task. Each name in it is new to the master."""
        self.call(jobs.SYNC_JOB, jobs.SyncJob(uid, f"job-{uid}", msgspec.convert(SPEC, JobSpec), 1))
        lost, worker = (workers.Worker(f"{pod}-{uid}@host:1", f"node-{uid}", 1) for pod in "ab")
        self.call(workers.POLL, workers.Poll(uid, lost, "", 0))
        self.call(jobs.WORKER_GONE, jobs.WorkerGone(uid, f"a-{uid}"))
        reply, received = self.call(workers.POLL, workers.Poll(uid, worker, "", 0)), 0
        while reply.session and completes:
            received += len(reply.orders)
            finished = [
                Finished(start.attempt, PLAN if isinstance(start.task, PlanTask) else Done(counters={uid: 1}))
                for start in filter(None, (order.start for order in reply.orders))
            ]
            prints = [jobs.LogEntry("map", "a line\n")]
            report = workers.Report(uid, worker.address, reply.session, received, prints, finished=finished)
            self.call(workers.REPORT, report)
            reply = self.call(workers.POLL, workers.Poll(uid, worker, reply.session, received))
        phase = self.call(jobs.FOLLOW_JOB, jobs.FollowJob(uid)).summary.phase
        assert phase == ("Complete" if completes else "Running")
        self.call(jobs.FORGET_JOB, jobs.JobRef(uid))


def held_by(root):
    """What can be reached from it, by type, with the entries of collections.

    The file system is left out: it remembers each request for a while, whoever made it.
    """
    seen, waiting, counts = {id(root)}, [root], Counter()
    while waiting:
        found = waiting.pop()
        counts[type(found).__name__] += 1 + (len(found) if isinstance(found, dict | list | set) else 0)
        for inner in gc.get_referents(found):
            is_data = not (callable(inner) or isinstance(inner, int | float | FilesService))
            if is_data and id(inner) not in seen:
                seen.add(id(inner))
                waiting.append(inner)
    return counts


def scraped_phases():
    families = {family.name: family for family in master_metrics._exports["jobs"]()}
    samples = families["kubereduce_job_phase"].samples
    return {each.labels["mapreduce_job"]: each.labels["phase"] for each in samples if each.value}


@pytest.fixture
def master(tmp_path, monkeypatch):
    monkeypatch.setattr(master_metrics, "_exports", {})
    with closing(SqliteStore(tmp_path / "master.db")) as store:
        yield Master(store)


def test_a_job_that_came_and_went_between_scrapes_is_seen(master):
    master.run_and_delete("blink", completes=True)
    assert scraped_phases() == {"job-blink": "Complete"}


def test_nothing_is_held_for_deleted_jobs_once_their_metrics_have_expired(master, monkeypatch):
    def held_after(numbers):
        for number in numbers:
            master.run_and_delete(f"uid-{number}", completes=number % 2)
        with monkeypatch.context() as later:
            later.setattr(metrics, "KEEP_SECONDS", -3600)
            assert scraped_phases() == {}
        return held_by(master.service)

    before = held_after(range(2))
    assert held_after(range(2, 32)) - before == Counter()
    assert list(master.store.scan(b"jobs/")) == []


def test_an_ended_job_is_freed_at_once(master):
    """Beside a large namespace, Python looks for cycles very rarely."""

    def alive():
        modules = (getattr(type(each), "__module__", "") for each in gc.get_objects())
        return Counter(name for name in modules if str(name).startswith(JOB_MODULES))

    gc.collect()
    gc.disable()
    try:
        before = alive()
        for number in range(10):
            master.run_and_delete(f"uid-{number}", completes=number % 2)
        assert set(alive() - before) <= {"kubereduce.scheduler.history"}  # their last figures, for metrics
    finally:
        gc.enable()
