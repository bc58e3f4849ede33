"""How a job ends and what it then keeps, with the master's services in this process."""

import threading
from contextlib import closing
from unittest.mock import Mock

import pytest

from kubereduce.errors import KubereduceError
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import JobsService, registry, service
from kubereduce.master.term import Term
from kubereduce.rpc import jobs, workers
from kubereduce.scheduler.events import Finished
from kubereduce.store.journal import Journal
from kubereduce.store.sqlite import SqliteStore
from kubereduce.tasks import Done, Planned
from tests.scheduler.stage import MAP_ONLY, SPEC


class Leader:
    def __init__(self, store, term):
        term = Term(Journal(store), term, replication=1, chunk_bytes=1024)
        self.service = JobsService(term, FilesService(term))

    def call(self, method, request):
        return next(route for route in self.service.routes() if route.method is method).handler(
            request, Mock()
        )

    def run(self, uid):
        self.call(jobs.SYNC_JOB, jobs.SyncJob(uid, uid, SPEC, 1))
        self.call(workers.SETUP_FAILED, workers.SetupFailed(uid, "pod", uid * 10_000))
        self.service.tick()

    def log(self, uid):
        return "".join(entry.text for entry in self.call(jobs.FOLLOW_JOB, jobs.FollowJob(uid)).entries)


def test_a_deadline_does_not_fail_a_job_that_has_just_published(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "PUBLISH_SECONDS", 120)
    with closing(SqliteStore(tmp_path / "store")) as store:
        leader, worker = Leader(store, 1), workers.Worker("a@unix:/nowhere", "node", 1)
        leader.call(jobs.SYNC_JOB, jobs.SyncJob("job", "job", SPEC, 1))

        def finish(number, outcome):
            reply = leader.call(workers.POLL, workers.Poll("job", worker, "", 0))
            finished = [Finished(reply.orders[-1].start.attempt, outcome)]
            leader.call(
                workers.REPORT, workers.Report("job", worker.address, reply.session, number, [], [], finished)
            )

        finish(1, Planned([MAP_ONLY], []))
        publishing = threading.Timer(0.1, finish, [2, Done()])
        publishing.start()
        assert leader.call(jobs.CANCEL_JOB, jobs.CancelJob("job", "Out of time.")).phase == "Complete"
        publishing.join()


def test_the_oldest_logs_and_reports_make_way_and_every_outcome_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "KEPT_BYTES", 25_000)
    with closing(SqliteStore(tmp_path / "store")) as store:
        first = Leader(store, 1)
        for uid in "zyx":
            first.run(uid)
        second = Leader(store, 2)
        second.run("w")

        assert ["made way" in second.log(uid) for uid in "zyxw"] == [True, True, False, False]
        assert second.call(jobs.SYNC_JOB, jobs.SyncJob("z", "z", SPEC, 1)).phase == "Failed"
        assert second.call(jobs.READ_HISTORY, jobs.JobRef("x")).data
        with pytest.raises(KubereduceError, match="made way"):
            second.call(jobs.READ_HISTORY, jobs.JobRef("y"))
        assert {key.split(b"/")[2] for key, _ in store.scan(b"jobs/log/")} == {b"x", b"w"}

        for uid in "zyxw":
            second.call(jobs.FORGET_JOB, jobs.JobRef(uid))
        assert list(store.scan(b"jobs/")) == []
