"""What the operator and people ask the master about jobs. Every call is safe to repeat."""

from typing import Literal

from msgspec import Struct, field

from kubereduce.spec import JobSpec

Phase = Literal["Pending", "Running", "Suspended", "Complete", "Failed"]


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


class TaskCounts(Message, frozen=True):
    total: int = 0
    running: int = 0
    done: int = 0
    failed_attempts: int = 0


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

    seen: str = ""
    wait_seconds: float = 0.0


class JobList(Message, frozen=True):
    version: str
    jobs: list[JobStatus]


class WorkerGone(Message, frozen=True):
    """A pod has ended or is being deleted, so its tasks need not wait for a time-out."""

    uid: str
    pod: str


class LocateInput(Message, frozen=True):
    paths: list[str]  # as in the manifest; what is missing or outside the DFS is left out


class Holding(Message, frozen=True):
    """Input bytes of which exactly these nodes hold a copy."""

    nodes: list[str]
    size: int


class InputHoldings(Message, frozen=True):
    holdings: list[Holding]
