"""The part of a task process that knows where it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from kubereduce.engine.mapoutput import local_runs
from kubereduce.engine.workplace import Run
from kubereduce.tasks import JobContext, MapOutput, Stats, Task


class Site(Protocol):
    """Built in each task process as `Site(job, folder)`."""

    def fetch(self, outputs: Sequence[MapOutput], partition: int, copies: Path, /) -> list[list[Run]]: ...

    def account(self, task: Task, stats: Stats, /) -> None:
        """Add what only the site knows to the figures of an attempt that has ended."""


class OneMachine:
    def __init__(self, job: JobContext, folder: Path) -> None:
        self._folder = folder

    def fetch(self, outputs: Sequence[MapOutput], partition: int, copies: Path) -> list[list[Run]]:
        return [local_runs(self._folder, output, partition) for output in outputs]

    def account(self, task: Task, stats: Stats) -> None:
        """One machine has no locality to report."""
