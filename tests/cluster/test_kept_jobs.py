"""Ended jobs share the master's store with the files, so what they keep there has a bound."""

from contextlib import closing

import pytest

from kubereduce.errors import KubereduceError
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import JobsService, registry
from kubereduce.master.term import Term
from kubereduce.rpc import jobs, workers
from kubereduce.store.journal import Journal
from kubereduce.store.sqlite import SqliteStore
from tests.scheduler.stage import SPEC


class Leader:
    def __init__(self, store, term):
        term = Term(Journal(store), term, replication=1, chunk_bytes=1024)
        self.service = JobsService(term, FilesService(term))

    def call(self, method, request):
        return next(route for route in self.service.routes() if route.method is method).handler(request, None)

    def run(self, uid):
        self.call(jobs.SYNC_JOB, jobs.SyncJob(uid, uid, SPEC, 1))
        self.call(workers.SETUP_FAILED, workers.SetupFailed(uid, "pod", uid * 10_000))
        self.service.tick()

    def log(self, uid):
        return "".join(entry.text for entry in self.call(jobs.FOLLOW_JOB, jobs.FollowJob(uid)).entries)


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
