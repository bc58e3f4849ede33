"""What the scheduler is told, and what it asks for in return."""

from msgspec import Struct

from kubereduce.tasks import Outcome, Split, Stats, Task


class WorkerJoined(Struct, frozen=True):
    worker: str  # names one life of one disk: a worker that comes back empty has another name
    slots: int
    node: str = ""
    rack: str = ""


class WorkerLost(Struct, frozen=True):
    worker: str


class Progressed(Struct, frozen=True, tag=True):
    attempt: str
    stats: Stats


class Finished(Struct, frozen=True, tag=True):
    """Ignored for an attempt that is not running, so it is safe to repeat."""

    attempt: str
    outcome: Outcome


class Place(Struct, frozen=True):
    node: str
    rack: str


class Located(Struct, frozen=True):
    """The answer to Locate. Send it again whenever the data has moved."""

    step: int
    places: list[list[Place]]  # for each split; or empty, if no place is better than another


class Resized(Struct, frozen=True):
    slots: int  # that the job has once all its workers are up


class Suspended(Struct, frozen=True):
    pass


class Resumed(Struct, frozen=True):
    pass


class Aborted(Struct, frozen=True):
    """Fail the job for a reason from outside, such as a deadline."""

    message: str


class Tick(Struct, frozen=True):
    """The time in `Scheduler.wake_at` has come."""


Event = (
    WorkerJoined
    | WorkerLost
    | Progressed
    | Finished
    | Located
    | Resized
    | Suspended
    | Resumed
    | Aborted
    | Tick
)


class Save(Struct, frozen=True):
    """Store this, in order, before acting on any later instruction. Keys are never written twice."""

    key: str
    value: bytes


class Start(Struct, frozen=True):
    worker: str
    attempt: str
    task: Task


class Cancel(Struct, frozen=True):
    """The slot counts as free at once, and no outcome is expected."""

    worker: str
    attempt: str


class Locate(Struct, frozen=True):
    """The step's map tasks wait for Located."""

    step: int
    splits: list[Split]


class Release(Struct, frozen=True):
    """The output of these map attempts is no longer needed."""

    worker: str
    attempts: list[str]


class Ended(Struct, frozen=True):
    error: str | None  # None: the output is published


Instruction = Save | Start | Cancel | Locate | Release | Ended
