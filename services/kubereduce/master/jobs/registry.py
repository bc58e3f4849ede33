"""All the jobs that the master knows, running or ended. Every method is called inside a transaction."""

import threading

from kubereduce.dfs.errors import NotFound
from kubereduce.dfs.messages import Copy
from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import paths
from kubereduce.master.jobs.records import Over, Running, stored_jobs
from kubereduce.master.jobs.running import RunningJob
from kubereduce.master.jobs.status import status_of
from kubereduce.master.term import Term
from kubereduce.metrics import jobs as metrics
from kubereduce.rpc.files import COPY
from kubereduce.rpc.jobs import JobList, JobStatus, SyncJob, UnknownJob
from kubereduce.scheduler.events import Aborted

log = Log(__name__)


class Registry:
    def __init__(self, term: Term, files: FilesService) -> None:
        self._term, self._files = term, files
        self.running: dict[str, RunningJob] = {}
        self.over: dict[str, Over] = {}
        self.changed = threading.Condition(term.journal.lock)
        self._changes = 0
        self._unclaimed_since: dict[str, float] = {}
        self._announced: list[JobStatus] = []
        for uid, record in list(stored_jobs(term.journal)):
            if isinstance(record, Over):
                self.over[uid] = record
            else:
                self._add(uid, record).carry_on()

    @property
    def version(self) -> str:
        return f"{self._term.number}-{self._changes}"

    def sync(self, request: SyncJob) -> None:
        if job := self.running.get(request.uid):
            job.adjust(request.slots, request.suspend)
        elif request.uid not in self.over:
            self._start(request)

    def forget(self, uid: str) -> None:
        if over := self.over.pop(uid, None):
            for folder in set(over.uploads) - self._uploads():
                self._files.remove_scratch(folder)
            self._announce()

    def ended_job(self, uid: str) -> Over:
        if uid not in self.over:
            raise UnknownJob("The master does not know this job: it has yet to start, or it was deleted.")
        return self.over[uid]

    def status(self, uid: str) -> JobStatus:
        if job := self.running.get(uid):
            return status_of(uid, job.record.name, job.summary(), job.pods)
        over = self.ended_job(uid)
        return status_of(uid, over.name, over.summary, [])

    def listing(self) -> JobList:
        return JobList(self.version, [self.status(uid) for uid in (*self.over, *self.running)])

    def totals(self) -> list[metrics.Job]:
        ended = [metrics.Job(over.name, over.summary) for over in self.over.values()]
        return ended + [metrics.Job(j.record.name, j.summary(), len(j.pods)) for j in self.running.values()]

    def announce_progress(self) -> None:
        statuses = [self.status(uid) for uid in self.running]
        if statuses != self._announced:
            self._announced = statuses
            self._announce()

    def sweep_scratch(self, now: float) -> None:
        """A paused attempt may write after its job has ended, and a `submit` or a local run may be killed."""
        in_use = self._uploads() | {paths.scratch_folder(uid) for uid in self.running}
        unclaimed = [folder for folder in self._files.scratch_folders() if folder not in in_use]
        self._unclaimed_since = {folder: self._unclaimed_since.get(folder, now) for folder in unclaimed}
        for folder, since in self._unclaimed_since.items():
            if paths.is_abandoned(folder, now - since):
                self._files.remove_scratch(folder)

    def _uploads(self) -> set[str]:
        records: list[Running | Over] = [*self.over.values(), *(job.record for job in self.running.values())]
        return {folder for record in records for folder in record.uploads}

    def _start(self, request: SyncJob) -> None:
        spec, problem = request.spec, None
        try:
            spec, copies = paths.for_tasks(spec, request.uid)
            if copies:
                self._files.call(COPY, Copy(copies, overwrite=True))
        except NotFound as error:
            problem = f"The job's code or one of its files is not in the DFS. {error}"
        except KubereduceError as error:
            problem = str(error)
        log.info("job started", job=request.name, uid=request.uid)
        uploads = paths.uploads_of(request.spec)
        record = Running(request.name, spec, request.requirements, request.slots, request.suspend, uploads)
        job = self._add(request.uid, record)
        job.begin()
        if problem:
            job.handle(Aborted(problem))
        self._announce()

    def _add(self, uid: str, record: Running) -> RunningJob:
        job = self.running[uid] = RunningJob(uid, record, self._term, self._files, self._on_end)
        return job

    def _on_end(self, uid: str, over: Over) -> None:
        del self.running[uid]
        self.over[uid] = over
        metrics.ended(metrics.Job(over.name, over.summary))
        self._announce()

    def _announce(self) -> None:
        self._changes += 1
        self.changed.notify_all()
