"""The master's answers to the operator, to workers and to people, and what it does by the clock."""

import time

from kubereduce.errors import KubereduceError
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import paths
from kubereduce.master.jobs.log import Placed, entries_after, stored_entries
from kubereduce.master.jobs.records import Shelf
from kubereduce.master.jobs.registry import Registry
from kubereduce.master.jobs.scratch import scratch_folder
from kubereduce.master.term import Term
from kubereduce.metrics import jobs as metrics
from kubereduce.rpc import jobs, workers
from kubereduce.rpc.methods import Caller, Empty, Route
from kubereduce.scheduler.events import Aborted
from kubereduce.scheduler.history import Summary
from kubereduce.tasks import JobContext

_LONGEST_WAIT_SECONDS = 10.0
_LONGEST_TICK_SECONDS = 0.5  # a longer gap is the master's own stall, and is not held against workers
_ANNOUNCE_SECONDS = 1.0
PUBLISH_SECONDS = 5.0
_TRIMMED = "This job's log and report have made way for those of later jobs."


class JobsService:
    def __init__(self, term: Term, files: FilesService) -> None:
        self._journal, self._files = term.journal, files
        with self._journal.transaction():
            self._jobs = Registry(term, files)
        self._ticked = self._announced = time.monotonic()
        metrics.export(self._totals)

    def routes(self) -> list[Route]:
        return [
            jobs.SYNC_JOB.route(self._sync),
            jobs.CANCEL_JOB.route(self._cancel),
            jobs.FORGET_JOB.route(self._forget),
            jobs.WORKER_GONE.route(self._worker_gone),
            jobs.LOCATE_INPUT.route(self._locate_input),
            jobs.WATCH_JOBS.route(self._watch),
            jobs.FOLLOW_JOB.route(self._follow),
            jobs.READ_HISTORY.route(self._read_history),
            workers.DESCRIBE_JOB.route(self._describe),
            workers.SETUP_FAILED.route(self._setup_failed),
            workers.POLL.route(self._poll),
            workers.REPORT.route(self._report),
        ]

    def tick(self) -> None:
        with self._journal.transaction():
            now = time.monotonic()
            passed, self._ticked = min(now - self._ticked, _LONGEST_TICK_SECONDS), now
            for job in list(self._jobs.running.values()):
                job.tick(passed)
            if now - self._announced >= _ANNOUNCE_SECONDS:
                self._announced = now
                self._jobs.announce_progress(now)
                self._jobs.sweep_scratch(now)
            surplus = self._jobs.surplus()
        if surplus:
            Shelf(self._journal, surplus).delete_log_and_history()
            with self._journal.transaction():
                self._jobs.note_trimmed(surplus)

    def _totals(self) -> list[metrics.Job]:
        with self._journal.lock:
            return self._jobs.totals()

    def _sync(self, request: jobs.SyncJob, _: Caller) -> jobs.JobStatus:
        with self._journal.transaction():
            self._jobs.sync(request)
            return self._jobs.status(request.uid)

    def _cancel(self, request: jobs.CancelJob, _: Caller) -> jobs.JobStatus:
        """A job that is publishing may already have replaced its output, so it gets a moment to complete."""
        with self._journal.lock:
            job = self._jobs.running.get(request.uid)
            if job and job.pods and job.summary().stage == "publish":
                job.news.wait_for(lambda: request.uid not in self._jobs.running, PUBLISH_SECONDS)
        with self._journal.transaction():
            if job := self._jobs.running.get(request.uid):
                job.handle(Aborted(request.message))
            return self._jobs.status(request.uid)

    def _forget(self, request: jobs.JobRef, _: Caller) -> Empty:
        with self._journal.transaction():
            if job := self._jobs.running.get(request.uid):
                job.handle(Aborted("The job was deleted."))
            known = request.uid in self._jobs.over
        if known:
            Shelf(self._journal, request.uid).delete_log_and_history()
            with self._journal.transaction():
                self._jobs.forget(request.uid)
        return Empty()

    def _worker_gone(self, request: jobs.WorkerGone, _: Caller) -> Empty:
        with self._journal.transaction():
            if job := self._jobs.running.get(request.uid):
                job.lose_pod(request.pod)
        return Empty()

    def _locate_input(self, request: jobs.LocateInput, _: Caller) -> jobs.InputHoldings:
        return jobs.InputHoldings(self._files.holdings(paths.all_in_dfs(request.paths)))

    def _watch(self, request: jobs.WatchJobs, _: Caller) -> jobs.JobList:
        with self._jobs.changed:
            seconds = min(request.wait_seconds, _LONGEST_WAIT_SECONDS)
            self._jobs.changed.wait_for(lambda: self._jobs.version != request.seen, seconds)
        with self._journal.transaction():
            return self._jobs.changes_since(request.seen)

    def _follow(self, request: jobs.FollowJob, _: Caller) -> jobs.JobNews:
        with self._journal.lock:
            if job := self._jobs.running.get(request.uid):
                seconds = min(request.wait_seconds, _LONGEST_WAIT_SECONDS)
                job.news.wait_for(lambda: job.ended or job.log.position > request.after, seconds)
        with self._journal.transaction():
            if job:
                return _news(job.summary(), job.log.after(request.after), request)
            over = self._jobs.ended_job(request.uid)
        if not over.kept_bytes:
            return jobs.JobNews(over.summary, [jobs.LogEntry("", _TRIMMED + "\n")], request.after)
        stored = stored_entries(Shelf(self._journal, request.uid))
        return _news(over.summary, entries_after(stored, request.after), request)

    def _read_history(self, request: jobs.JobRef, _: Caller) -> jobs.PackedHistory:
        with self._journal.transaction():
            job = self._jobs.running.get(request.uid)
            history = job.history() if job else None
            if not job:
                self._jobs.ended_job(request.uid)
        if history:
            return jobs.PackedHistory(history.pack())
        if packed := b"".join(piece for _, piece in Shelf(self._journal, request.uid).read("history")):
            return jobs.PackedHistory(packed)
        raise KubereduceError(_TRIMMED)

    def _describe(self, request: jobs.JobRef, _: Caller) -> workers.Described:
        with self._journal.transaction():
            job = self._jobs.running.get(request.uid)
            if job is None or not job.needs_workers:
                return workers.Described(None)
            context = JobContext(job.uid, job.record.spec, paths.as_url(scratch_folder(job.uid)))
            return workers.Described(workers.JobSetup(context, job.record.requirements))

    def _setup_failed(self, request: workers.SetupFailed, _: Caller) -> Empty:
        """Once another worker has managed it, the fault is not the job's, and the pod is only replaced."""
        with self._journal.transaction():
            if job := self._jobs.running.get(request.uid):
                job.log.add(jobs.LogEntry(request.pod, request.message + "\n", failure=True))
                if job.summary().phase == "Pending":
                    job.handle(Aborted(request.message))
        return Empty()

    def _poll(self, request: workers.Poll, caller: Caller) -> workers.Orders:
        with self._journal.transaction():
            job = self._jobs.running.get(request.uid)
            session = job.session_of(request.worker) if job else None
        if job is None or session is None:
            return workers.Orders("")
        with self._journal.lock:
            orders = session.take(request.received if request.session == session.name else 0, caller)
        with self._journal.transaction():
            return workers.Orders(session.name if job.needs_workers else "", orders)

    def _report(self, request: workers.Report, _: Caller) -> Empty:
        with self._journal.transaction():
            if job := self._jobs.running.get(request.uid):
                job.take_report(request)
        return Empty()


def _news(summary: Summary, found: list[Placed], request: jobs.FollowJob) -> jobs.JobNews:
    return jobs.JobNews(summary, [entry for _, entry in found], found[-1][0] if found else request.after)
