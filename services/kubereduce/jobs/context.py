"""`task`: what a job's code can know of the task that runs it."""

from collections.abc import Mapping
from operator import index
from types import MappingProxyType
from typing import IO, Any

MAX_COUNTERS = 1000


class Task:
    def __init__(self) -> None:
        self.path: str | None = None  # the file of the record that the mapper has
        self.params: dict[str, str] = {}
        self.counters: Mapping[str, int] = {}  # totals of earlier steps
        self.index = 0  # among the step's map or reduce tasks
        self._counts: dict[str, int] = {}

    def count(self, name: str, n: int = 1) -> None:
        """Add to a counter. Only the attempt that wins counts."""
        if name not in self._counts:
            if not isinstance(name, str):
                raise TypeError(f"a counter's name must be a str, not {type(name).__name__}")
            if len(self._counts) >= MAX_COUNTERS:
                raise ValueError(f"a task may have {MAX_COUNTERS} counters; yield pairs to count more things")
            self._counts[name] = 0
        self._counts[name] += index(n)

    def open(self, path: str, mode: str = "r") -> IO[Any]:
        """Open side data: a local path or a URL such as `dfs:///stop-words.txt`. Text is UTF-8."""
        encoding = None if "b" in mode else "utf-8-sig" if "r" in mode else "utf-8"
        if "://" not in str(path):
            return open(path, mode, encoding=encoding)  # noqa: PTH123
        import fsspec

        file: IO[Any] = fsspec.open(path, mode, encoding=encoding, expand=False).open()
        return file


task = Task()


def begin_attempt(index: int, counters: Mapping[str, int]) -> dict[str, int]:
    """Reset `task`. Returns the dict in which the attempt's counts gather."""
    task.path, task.index, task.counters, task._counts = None, index, MappingProxyType(counters), {}
    return task._counts
