"""What the scheduler asks of a task process, and what comes back.

A job is one plan task; for each step a sample task (if it is in total order), map tasks, and reduce
tasks (unless it is map-only); then one publish task. These types hold nothing that must be unpickled,
so the master can read and store them.
"""

from typing import Literal

from msgspec import Struct, field

from kubereduce.spec import InputFormat, JobSpec


class Message(Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class Piece(Message, frozen=True):
    """The records that start within a range of one file."""

    path: str  # as the job sees it in task.path
    format: InputFormat  # never "auto"
    start: int
    end: int
    file_size: int
    source: str = ""  # where to read it, if not at `path`: the job's snapshot of a DFS file
    stamp: str = ""  # of any other file, to tell that it has changed since the job was planned


class Split(Message, frozen=True):
    """One map task's input."""

    pieces: list[Piece]

    @property
    def size(self) -> int:
        return sum(piece.end - piece.start for piece in self.pieces)


class Part(Message, frozen=True):
    """A file that an attempt wrote in the job's staging folder."""

    path: str
    name: str  # its place in the output folder, such as part-00003 or _bad/part-00001
    size: int
    schema: bytes = b""  # for formats whose parts must agree
    row_bytes: int = 0  # in those, no row is longer than this


class MapOutput(Message, frozen=True):
    """Where the winning attempt of a map task keeps its pairs."""

    attempt: str
    worker: str


class JobContext(Message, frozen=True):
    """What is the same for all tasks of a job."""

    id: str
    spec: JobSpec
    scratch: str  # a folder that all workers reach, for what passes between steps


class PlanTask(Message, frozen=True):
    """Load the job, check the output, and cut the input into splits."""

    slots: int  # tasks that can run at once; a small input is cut finer to use them


class SampleTask(Message, frozen=True):
    """Choose the keys at which a step in total order passes from one reducer to the next."""

    step: int
    splits: list[Split]
    reducers: int
    counters: dict[str, int] = {}


class MapTask(Message, frozen=True):
    step: int
    index: int
    split: Split
    reducers: int  # 0 in a map-only step
    bounds: list[bytes] = []  # from the step's sample task
    counters: dict[str, int] = {}  # totals of earlier steps


class ReduceTask(Message, frozen=True):
    step: int
    index: int
    outputs: list[MapOutput]  # in the order of the map tasks
    counters: dict[str, int] = {}
    reducers: int = 1


class PublishTask(Message, frozen=True):
    """Make the winners' parts the job's output. Safe to repeat."""

    parts: list[Part]


Task = PlanTask | SampleTask | MapTask | ReduceTask | PublishTask


class StepShape(Message, frozen=True):
    shuffles: bool
    total_order: bool = False
    reducers: int | None = None  # where the job's own code fixes the number


class Stats(Struct, omit_defaults=True):
    """What an attempt did. The engine updates it as it goes, so it also tells progress."""

    records_in: int = 0  # a reduce task: pairs fetched
    bytes_in: int = 0  # a map task: bytes of its split; a reduce task: bytes fetched
    records_out: int = 0  # a map task that shuffles: pairs sent, after combining
    bytes_out: int = 0
    bad_records: int = 0
    spills: int = 0
    fetch_seconds: float = 0.0
    hot_keys: list[tuple[str, int]] = []  # a reduce task: repr and count of its largest groups
    locality: dict[str, int] = {}  # map input bytes by "node", "rack" and "remote"; set by the worker
    shapes: list[str] = []  # of the pairs in the job's output; see formats.text_shapes


class Planned(Message, frozen=True):
    steps: list[StepShape]
    splits: list[Split]


class Sampled(Message, frozen=True):
    bounds: list[bytes]


class Done(Message, frozen=True):
    """A map, reduce or publish task has finished."""

    stats: Stats = field(default_factory=Stats)
    counters: dict[str, int] = {}
    digest: int = 0  # of a map task's output: tells whether a second run gave the same bytes
    parts: list[Part] = []  # for the publish task
    splits: list[Split] = []  # for the next step


class Failed(Message, frozen=True):
    """`code`: the job's code raised. `input`: no retry can help. `system`: a disk or a server failed."""

    cause: Literal["code", "input", "system", "crash", "memory"]
    message: str


class FetchFailed(Message, frozen=True):
    """A reduce task could not get these; they must be mapped again."""

    outputs: list[MapOutput]


Outcome = Planned | Sampled | Done | Failed | FetchFailed
