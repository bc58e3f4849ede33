"""What happened in a job: the source of its status, its metrics and its report."""

import zlib
from typing import Literal

from msgspec import Struct, field, msgpack

from kubereduce.spec import JobSpec
from kubereduce.tasks import Stats

Kind = Literal["plan", "sample", "map", "reduce", "publish"]
Phase = Literal["Pending", "Running", "Suspended", "Complete", "Failed"]

# won         the one attempt of its task that counts
# failed      the job's code, its input, or a disk or server failed it; see `cause` and `message`
# lost        its worker went away, or the map output that it needed did
# cancelled   another attempt won first, or the job stopped
# superseded  it won, but its work had to be done again
Result = Literal["running", "won", "failed", "lost", "cancelled", "superseded"]


class Attempt(Struct, omit_defaults=True):
    id: str
    kind: Kind
    step: int  # from 0
    index: int  # of the task among those of its kind in its step
    worker: str
    started: float  # on the caller's clock: seconds since the epoch
    ended: float | None = None
    result: Result = "running"
    node: str = ""
    slot: int = 0  # attempts in one slot of one worker never overlap
    backup: bool = False
    stats: Stats = field(default_factory=Stats)
    cause: str = ""  # if failed, as in tasks.Failed; if lost, "worker" or "fetch"
    message: str = ""
    path: str = ""  # a map task's first file


class WorkerLife(Struct, omit_defaults=True):
    name: str
    node: str
    slots: int
    joined: float
    lost: float | None = None


class StageTotals(Struct, omit_defaults=True):
    """The map or the reduce tasks of one step. Records and bytes are those of winners."""

    tasks: int = 0
    done: int = 0
    running: int = 0
    failed: int = 0  # attempts
    records_in: int = 0
    bytes_in: int = 0
    records_out: int = 0
    bytes_out: int = 0
    bad_records: int = 0
    spills: int = 0
    shapes: list[str] = []  # as in Stats


class StepTotals(Struct):
    map: StageTotals
    reduce: StageTotals  # no tasks in a map-only step

    @property
    def last(self) -> StageTotals:
        """The stage that writes the step's output."""
        return self.reduce if self.reduce.tasks else self.map


class Summary(Struct, omit_defaults=True):
    """Small, however many tasks the job has."""

    phase: Phase
    started: float
    ended: float | None = None
    error: str = ""
    progress: float = 0.0  # from 0 to 1
    advanced: float = 0.0  # when a task last read or wrote records, or won
    stage: Kind = "plan"
    step_count: int = 0  # 0 until the job is planned
    steps: list[StepTotals] = []  # those that have begun
    counters: dict[str, int] = {}
    locality: dict[str, int] = {}  # map input bytes by "node", "rack" and "remote"
    failed_attempts: int = 0
    lost_attempts: int = 0
    backups: int = 0

    @property
    def bad_records(self) -> int:
        return sum(step.map.bad_records + step.reduce.bad_records for step in self.steps)


class History(Struct):
    name: str
    spec: JobSpec
    summary: Summary
    workers: list[WorkerLife]
    attempts: list[Attempt]

    def pack(self) -> bytes:
        return zlib.compress(msgpack.encode(self), level=1)

    @staticmethod
    def unpack(packed: bytes) -> "History":
        return msgpack.decode(zlib.decompress(packed), type=History)
