"""All the jobs that the master knows, running or ended. Every method is called inside a transaction."""

import threading
import time
from collections import OrderedDict
from itertools import takewhile

from msgspec.structs import replace

from kubereduce.dfs.errors import NotFound
from kubereduce.dfs.messages import Copy
from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import paths
from kubereduce.master.jobs.records import Over, Running, Shelf, stored_jobs
from kubereduce.master.jobs.running import RunningJob
from kubereduce.master.jobs.scratch import Claims, scratch_folder
from kubereduce.master.jobs.status import status_of
from kubereduce.master.term import Term
from kubereduce.metrics import jobs as metrics
from kubereduce.rpc.files import COPY
from kubereduce.rpc.jobs import JobEntry, JobList, JobStatus, Position, SyncJob, UnknownJob
from kubereduce.scheduler.events import Aborted
from kubereduce.sizes import MIB

log = Log(__name__)

KEPT_BYTES = 128 * MIB  # of ended jobs' logs and histories, which share etcd's quota with the files
_PROGRESS_SECONDS = 5.0


class Registry:
    def __init__(self, term: Term, files: FilesService) -> None:
        self._term, self._files = term, files
        self.running: dict[str, RunningJob] = {}
        self.over: dict[str, Over] = {}
        self.changed = threading.Condition(term.journal.lock)
        self._changes = 0
        self._changed_at: dict[str, int] = {}  # by UID, the latest last
        self._announced: dict[str, tuple[JobStatus, float]] = {}  # of running jobs, with the time
        self._deleted: list[metrics.Job] = []  # a job may come and go between two scrapes
        self._claims = Claims()
        self._kept: OrderedDict[str, int] = OrderedDict()  # bytes by UID, the first to end first
        self._kept_bytes = 0
        stored = list(stored_jobs(term.journal))
        ended = [(uid, record) for uid, record in stored if isinstance(record, Over)]
        for uid, over in sorted(ended, key=lambda each: each[1].summary.ended or 0):
            self._claims.hold(over.uploads)
            self._add_ended(uid, over)
        for uid, record in stored:
            if isinstance(record, Running):
                self._add(uid, record).carry_on()

    @property
    def version(self) -> Position:
        return self._term.number, self._changes

    def sync(self, request: SyncJob) -> None:
        if job := self.running.get(request.uid):
            job.adjust(request.slots, request.suspend)
        elif request.uid not in self.over:
            self._start(request)

    def forget(self, uid: str) -> None:
        if over := self.over.pop(uid, None):
            Shelf(self._term.journal, uid).put_record(None)
            del self._changed_at[uid]
            self._kept_bytes -= self._kept.pop(uid, 0)
            self._release(over.uploads)
            figures = metrics.last_figures(over.name, over.summary)
            self._deleted = metrics.shown([*self._deleted, figures], time.time())

    def surplus(self) -> str | None:
        """The job whose log and history must make way. Those of the last to end always stay."""
        return next(iter(self._kept)) if self._kept_bytes > KEPT_BYTES and len(self._kept) > 1 else None

    def note_trimmed(self, uid: str) -> None:
        if uid in self._kept:
            self._kept_bytes -= self._kept.pop(uid)
            self.over[uid] = replace(self.over[uid], kept_bytes=0)
            Shelf(self._term.journal, uid).put_record(self.over[uid])

    def ended_job(self, uid: str) -> Over:
        if uid not in self.over:
            raise UnknownJob("The master does not know this job: it has yet to start, or it was deleted.")
        return self.over[uid]

    def status(self, uid: str) -> JobStatus:
        if job := self.running.get(uid):
            return status_of(uid, job.record.name, job.summary(), job.pods)
        over = self.ended_job(uid)
        return status_of(uid, over.name, over.summary, [])

    def changes_since(self, seen: Position | None) -> JobList:
        """Costs by the jobs that changed, however many have ended."""
        after = seen[1] if seen and seen[0] == self._term.number else 0
        changed = takewhile(lambda uid: self._changed_at[uid] > after, reversed(self._changed_at))
        return JobList(self.version, [self._entry(uid) for uid in changed], whole=not after)

    def totals(self) -> list[metrics.Job]:
        self._deleted = metrics.shown(self._deleted, time.time())
        ended = self._deleted + [metrics.Job(over.name, over.summary) for over in self.over.values()]
        return ended + [metrics.Job(j.record.name, j.summary(), len(j.pods)) for j in self.running.values()]

    def announce_progress(self, now: float) -> None:
        """Each announcement costs the API server a pass and a write, so mere progress is told rarely."""
        for uid in self.running:
            status, (before, at) = self.status(uid), self._announced.get(uid, (None, now))
            urgent = before is None or (before.phase, before.workers) != (status.phase, status.workers)
            if urgent or (status != before and now - at >= _PROGRESS_SECONDS):
                self._announced[uid] = status, now
                self._announce(uid)

    def sweep_scratch(self, now: float) -> None:
        for folder in self._claims.abandoned(self._files.scratch_folders(), now):
            self._files.remove_scratch(folder)

    def _entry(self, uid: str) -> JobEntry:
        status = self.status(uid)
        return JobEntry(uid, status.name, status.phase, status.started)

    def _release(self, folders: list[str]) -> None:
        for folder in self._claims.release(folders):
            self._files.remove_scratch(folder)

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

    def _add(self, uid: str, record: Running) -> RunningJob:
        job = self.running[uid] = RunningJob(uid, record, self._term, self._files, self._on_end)
        self._claims.hold([scratch_folder(uid), *record.uploads])
        self._announce(uid)
        return job

    def _on_end(self, uid: str, over: Over) -> None:
        del self.running[uid]
        self._announced.pop(uid, None)
        self._release([scratch_folder(uid)])
        self._add_ended(uid, over)

    def _add_ended(self, uid: str, over: Over) -> None:
        self.over[uid] = over
        if over.kept_bytes:
            self._kept[uid] = over.kept_bytes
            self._kept_bytes += over.kept_bytes
        self._announce(uid)

    def _announce(self, uid: str) -> None:
        self._changes += 1
        self._changed_at.pop(uid, None)
        self._changed_at[uid] = self._changes
        self.changed.notify_all()
