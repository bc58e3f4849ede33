"""What a worker says to the master, and to the other workers of its job."""

from msgspec import Struct

from kubereduce.rpc.jobs import JobRef, LogEntry, Message
from kubereduce.rpc.methods import Download, Empty, Method, Role
from kubereduce.scheduler.events import Cancel, Finished, Progressed, Release, Start
from kubereduce.tasks import JobContext

POLL_SECONDS = 1.0  # a poll is also the worker's heartbeat


class JobSetup(Message, frozen=True):
    """What a worker needs before it can take tasks."""

    context: JobContext
    requirements: str


class Described(Message, frozen=True):
    setup: JobSetup | None  # None: the job needs no workers


class SetupFailed(Message, frozen=True):
    uid: str
    pod: str
    message: str


class Worker(Message, frozen=True):
    address: str  # its name too: it holds the pod's, and a worker pod never starts twice
    node: str
    slots: int


class Poll(Message, frozen=True):
    """A session lasts until the master changes or gives the worker up. Its orders are numbered from 0."""

    uid: str
    worker: Worker
    session: str
    received: int  # orders of this session


class Order(Struct, frozen=True, omit_defaults=True):
    """Exactly one field is set."""

    start: Start | None = None
    cancel: Cancel | None = None
    release: Release | None = None


class Orders(Message, frozen=True):
    """In a new session, the worker first cancels all that it is running."""

    session: str  # empty: the job needs no workers
    orders: list[Order] = []


class Report(Message, frozen=True):
    uid: str
    worker: str
    session: str
    number: int  # rises with each report, so that a repeated one is known
    prints: list[LogEntry] = []
    progressed: list[Progressed] = []
    finished: list[Finished] = []
    leaving: bool = False


class FetchRuns(Message, frozen=True):
    uid: str
    attempts: list[str]
    partition: int


# The first block of the reply: for each attempt, the lengths of its runs, or None if it is not here.
# The runs' bytes follow, end to end.
RunLengths = list[list[int] | None]

_CLIENT = {Role.CLIENT}

DESCRIBE_JOB = Method("workers.Describe", JobRef, Described, _CLIENT)
SETUP_FAILED = Method("workers.SetupFailed", SetupFailed, Empty, _CLIENT)
POLL = Method("workers.Poll", Poll, Orders, _CLIENT)
REPORT = Method("workers.Report", Report, Empty, _CLIENT)
FETCH_RUNS = Download("shuffle.FetchRuns", FetchRuns, _CLIENT)
