"""What the operator and people ask the master about jobs. Every call is safe to repeat."""

from msgspec import Struct, field

from kubereduce.dfs.messages import Holding
from kubereduce.errors import KubereduceError
from kubereduce.resources import TaskCounts
from kubereduce.rpc.methods import ANYONE, Empty, Method, Role
from kubereduce.scheduler.history import Phase, Summary
from kubereduce.spec import JobSpec

Position = tuple[int, int]  # the master's term, and a count within it


class UnknownJob(KubereduceError):
    """The master has not been given the job, or has been told to forget it."""


class Message(Struct, frozen=True, omit_defaults=True):
    pass


class SyncJob(Message, frozen=True):
    """Start the job if the master does not know it. Only `suspend` and `slots` may change later."""

    uid: str
    name: str
    spec: JobSpec  # as in the manifest, but a ConfigMap's code is already in `code.python`
    slots: int  # task processes in all the workers that the job is meant to have
    requirements: str = ""  # the text of a pip requirements file
    suspend: bool = False


class JobStatus(Message, frozen=True):
    """Small, however many tasks the job has."""

    uid: str
    name: str
    phase: Phase  # Pending until a worker has asked for work
    step: int = 0  # from 1; 0 until the job is planned
    steps: int = 0
    maps: TaskCounts = field(default_factory=TaskCounts)  # of the steps begun so far
    reduces: TaskCounts = field(default_factory=TaskCounts)
    counters: dict[str, int] = {}
    locality: dict[str, int] = {}  # map input bytes by "node", "rack" and "remote"
    workers: list[str] = []  # the pods that the master hears from
    message: str = ""  # why it failed
    started: float = 0.0  # Unix time
    finished: float = 0.0


class CancelJob(Message, frozen=True):
    """Fail a job that has not ended. Its logs and history stay."""

    uid: str
    message: str


class JobRef(Message, frozen=True):
    uid: str


class WatchJobs(Message, frozen=True):
    """Answered when the version differs from `seen`, or after `wait_seconds`."""

    seen: Position | None = None
    wait_seconds: float = 0.0


class JobEntry(Message, frozen=True):
    uid: str
    name: str
    phase: Phase
    started: float


class JobList(Message, frozen=True):
    """The jobs whose status has changed since `seen`. Nobody is told of one that was forgotten."""

    version: Position
    jobs: list[JobEntry]
    whole: bool  # the master knows no others


class WorkerGone(Message, frozen=True):
    """A pod has ended or is being deleted, so its tasks need not wait for a time-out."""

    uid: str
    pod: str


class LocateInput(Message, frozen=True):
    paths: list[str]  # as in the manifest; what is missing or outside the DFS is left out


class InputHoldings(Message, frozen=True):
    holdings: list[Holding]


class LogEntry(Message, frozen=True):
    source: str  # such as "step 1 map 3"; empty for a note from the master
    text: str
    failure: bool = False  # why an attempt failed, and not a print


class FollowJob(Message, frozen=True):
    """Answered when the log grows past `after`, when the job ends, or after `wait_seconds`."""

    uid: str
    after: Position = (0, 0)
    wait_seconds: float = 0.0


class JobNews(Message, frozen=True):
    summary: Summary
    entries: list[LogEntry]  # all that there are: once the job has ended, no more follow
    position: Position


class PackedHistory(Message, frozen=True):
    data: bytes  # a History, in msgpack and then zlib


_OPERATOR = {Role.OPERATOR}

SYNC_JOB = Method("jobs.Sync", SyncJob, JobStatus, _OPERATOR)
CANCEL_JOB = Method("jobs.Cancel", CancelJob, JobStatus, _OPERATOR)
FORGET_JOB = Method("jobs.Forget", JobRef, Empty, _OPERATOR)
WORKER_GONE = Method("jobs.WorkerGone", WorkerGone, Empty, _OPERATOR)
LOCATE_INPUT = Method("jobs.LocateInput", LocateInput, InputHoldings, ANYONE)
WATCH_JOBS = Method("jobs.Watch", WatchJobs, JobList, ANYONE)
FOLLOW_JOB = Method("jobs.Follow", FollowJob, JobNews, ANYONE)
READ_HISTORY = Method("jobs.ReadHistory", JobRef, PackedHistory, ANYONE)
