"""Ends streams that stand still.

gRPC has one deadline for a whole call, which must suit a slow link, and its keep-alive is answered by a
server whose disk hangs.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_TICK_SECONDS = 1.0


class Watch:
    """Its stream says when it waits for the other side. Only that time counts."""

    def __init__(self, seconds: float) -> None:
        self.stalled = False
        self._seconds = seconds
        self._patrol = _patrol()
        self._waiting_since: float | None = self._patrol.clock

    def waiting(self) -> None:
        self._waiting_since = self._patrol.clock

    def busy(self) -> None:
        self._waiting_since = None

    @contextmanager
    def over(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Cancels the stream if it stalls, and at the end."""
        self._patrol.watched[self] = cancel
        try:
            yield
        finally:
            del self._patrol.watched[self]
            cancel()

    def is_overdue(self) -> bool:
        since = self._waiting_since
        return since is not None and self._patrol.clock - since > self._seconds


class _Patrol:
    def __init__(self) -> None:
        self.watched: dict[Watch, Callable[[], object]] = {}
        self.clock = 0.0  # stands still while this process is paused, which is nobody else's fault
        threading.Thread(target=self._run, name="stalls", daemon=True).start()

    def _run(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self.clock += _TICK_SECONDS
            for watch, cancel in self.watched.copy().items():
                if watch.is_overdue():
                    watch.stalled = True
                    cancel()


_patrol = cache(_Patrol)
