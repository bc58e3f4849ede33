"""The loop between the scheduler and this machine's task processes."""

import time
from collections.abc import Callable, Iterable
from math import inf
from queue import Empty, SimpleQueue
from typing import Protocol

from kubereduce.scheduler import events
from kubereduce.scheduler.history import History, Summary
from kubereduce.scheduler.policy import Policy
from kubereduce.scheduler.scheduler import Scheduler
from kubereduce.spec import JobSpec
from kubereduce.tasks import PublishTask, Task

# No other machine can take a task over, so a full disk is reported without long waits.
_POLICY = Policy(system_attempts=3, fetch_attempts=3, first_backoff_seconds=0.05)
_LONGEST_WAIT_SECONDS = 0.5  # a signal that lands on another thread does not wake this one


class Executor(Protocol):
    def start(self, attempt: str, task: Task) -> None: ...

    def cancel(self, attempt: str) -> None: ...

    def release(self, attempts: Iterable[str]) -> None: ...


def drive(
    name: str,
    spec: JobSpec,
    slots: int,
    executor: Executor,
    inbox: SimpleQueue[events.Event],
    *,
    started: float,
    on_progress: Callable[[Summary], None] | None,
) -> History:
    scheduler = Scheduler(spec, slots, started, policy=_POLICY)
    inbox.put(events.WorkerJoined("local", slots))
    publishing = False
    while True:
        event = _next_event(inbox, scheduler.wake_at)
        if publishing and isinstance(event, events.Aborted):
            # Stopping half way could lose the folder that --overwrite replaces. A second signal insists.
            publishing = False
            continue
        for instruction in scheduler.handle(event, time.time()):
            match instruction:
                case events.Start():
                    publishing = isinstance(instruction.task, PublishTask)
                    executor.start(instruction.attempt, instruction.task)
                case events.Cancel():
                    executor.cancel(instruction.attempt)
                case events.Release():
                    executor.release(instruction.attempts)
                case events.Locate():
                    inbox.put(events.Located(instruction.step, []))
                case events.Ended():
                    return scheduler.history(name)
        if on_progress:
            on_progress(scheduler.summary())


def _next_event(inbox: SimpleQueue[events.Event], wake_at: float | None) -> events.Event:
    try:
        return inbox.get(timeout=max(0, min((wake_at or inf) - time.time(), _LONGEST_WAIT_SECONDS)))
    except Empty:
        return events.Tick()
