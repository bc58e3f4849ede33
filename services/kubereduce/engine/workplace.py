"""What differs between a laptop and a worker pod, as the engine sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kubereduce.tasks import MapOutput


class Run(NamedTuple):
    """Pairs in a range of a local file. The bytes mean the same wherever they are copied."""

    path: Path
    offset: int
    length: int


class OutputsLost(Exception):
    def __init__(self, outputs: Sequence[MapOutput]) -> None:
        self.outputs = list(outputs)


# (outputs, partition, a folder for copies) -> the runs of each output. Raises OutputsLost.
Fetch = Callable[[Sequence[MapOutput], int, Path], list[list[Run]]]


@dataclass(frozen=True)
class Workplace:
    folder: Path  # this worker's own disk, for this job; shared by its task processes
    fetch: Fetch
