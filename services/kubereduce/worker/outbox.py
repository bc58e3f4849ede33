"""Gathers what tasks print and how they end, for the next report. An outcome leaves at once."""

import threading
import time
from collections import deque
from itertools import groupby

from msgspec.structs import replace

from kubereduce.rpc.jobs import LogEntry
from kubereduce.rpc.workers import Report
from kubereduce.scheduler.events import Finished, Progressed
from kubereduce.sizes import KIB
from kubereduce.tasks import Failed, MapTask, PlanTask, ReduceTask, SampleTask, Task

_GATHER_SECONDS = 0.2
_RAREST_PROGRESS_SECONDS = 5.0
_PRINT_CHARACTERS = 256 * KIB  # in one report
_MISSING_IMPORT = (
    "\nThe workers have only what their image holds. Ship your own modules with --file, install packages "
    "with --requirements, or use an image that has them with --image (in a manifest: files, requirements, "
    "image)."
)


def task_name(task: Task) -> str:
    match task:
        case MapTask():
            return f"step {task.step + 1} map {task.index}"
        case ReduceTask():
            return f"step {task.step + 1} reduce {task.index}"
        case SampleTask():
            return f"step {task.step + 1} sample"
    return "plan" if isinstance(task, PlanTask) else "publish"


def with_advice(failure: Failed) -> Failed:
    if "ModuleNotFoundError: " not in failure.message:
        return failure
    return replace(failure, message=failure.message.rstrip() + _MISSING_IMPORT)


class Outbox:
    """Safe to share between threads."""

    def __init__(self, uid: str, worker: str) -> None:
        self._last = Report(uid, worker, session="", number=0)
        self._changed = threading.Condition()
        self._names: dict[str, str] = {}  # of the running attempts' tasks
        self._last_start = time.monotonic()
        self._prints: deque[LogEntry] = deque()
        self._print_characters = 0
        self._dropped_from: str | None = None
        self._progressed: dict[str, Progressed] = {}
        self._finished: list[Finished] = []

    @property
    def running(self) -> int:
        return len(self._names)

    def begin_session(self, session: str) -> list[str]:
        """Returns the attempts that are running, of which the master now knows nothing."""
        with self._changed:
            self._last = replace(self._last, session=session)
            running, self._names = list(self._names), {}
            return running

    def expect(self, attempt: str, task: Task) -> None:
        with self._changed:
            self._names[attempt] = task_name(task)
            self._last_start = time.monotonic()

    def drop(self, attempt: str) -> None:
        with self._changed:
            self._names.pop(attempt, None)

    def add_print(self, attempt: str, lines: bytes) -> None:
        with self._changed:
            self._log(LogEntry(self._names.get(attempt, "worker"), lines.decode(errors="backslashreplace")))
            self._changed.notify()

    def add_event(self, event: Progressed | Finished) -> None:
        with self._changed:
            if isinstance(event, Progressed):
                self._progressed[event.attempt] = event
            elif name := self._names.pop(event.attempt, None):
                if isinstance(event.outcome, Failed):
                    failure = with_advice(event.outcome)
                    self._log(LogEntry(name, failure.message.rstrip() + "\n", failure=True))
                    event = Finished(event.attempt, failure)
                self._finished.append(event)
            self._changed.notify()

    def take(self) -> Report:
        """Waits for something to tell. Long tasks tell their progress rarely, to spare the master."""
        with self._changed:
            self._changed.wait_for(lambda: self._finished or self._prints or self._progressed)
            quiet_seconds = min((time.monotonic() - self._last_start) / 10, _RAREST_PROGRESS_SECONDS)
            self._changed.wait_for(lambda: self._finished or self._prints, quiet_seconds)
            self._changed.wait_for(lambda: self._finished, _GATHER_SECONDS)
            return self._report(leaving=False)

    def goodbye(self) -> Report:
        with self._changed:
            self._finished = []  # the signal that ends this process may have ended its tasks first
            return self._report(leaving=True)

    def _log(self, entry: LogEntry) -> None:
        self._prints.append(replace(entry, text=entry.text[-_PRINT_CHARACTERS:]))
        self._print_characters += len(self._prints[-1].text)
        while self._print_characters > _PRINT_CHARACTERS:
            dropped = self._prints.popleft()
            self._print_characters -= len(dropped.text)
            self._dropped_from = dropped.source

    def _report(self, leaving: bool) -> Report:
        if self._dropped_from:
            note = "Lines are left out here: they came faster than the log takes them.\n"
            self._prints.appendleft(LogEntry(self._dropped_from, note))
        self._last = replace(self._last, number=self._last.number + 1)
        report = replace(
            self._last,
            prints=_joined(self._prints),
            progressed=list(self._progressed.values()),
            finished=self._finished,
            leaving=leaving,
        )
        self._prints, self._print_characters, self._dropped_from = deque(), 0, None
        self._progressed, self._finished = {}, []
        return report


def _joined(entries: deque[LogEntry]) -> list[LogEntry]:
    runs = groupby(entries, key=lambda entry: (entry.source, entry.failure))
    return [LogEntry(source, "".join(e.text for e in run), failure) for (source, failure), run in runs]
