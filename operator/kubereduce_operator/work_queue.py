"""Runs passes: never two at once for one resource, and one more if it changed meanwhile."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from kubereduce.logs import Log

log = Log(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.1, 15.0


class Key(NamedTuple):
    namespace: str
    name: str


class WorkQueue:
    def __init__(self) -> None:
        self._due: dict[Key, float] = {}
        self._running: set[Key] = set()
        self._failures: Counter[Key] = Counter()
        self._changed = threading.Condition()

    def start(self, run: Callable[[Key], float | None], threads: int) -> None:
        """`run` returns the seconds until the resource's next pass, or None if it needs none."""
        for _ in range(threads):
            threading.Thread(target=self._work, args=(run,), daemon=True).start()

    def add(self, key: Key, delay: float = 0.0) -> None:
        due = time.monotonic() + delay
        with self._changed:
            self._due[key] = min(due, self._due.get(key, due))
            self._changed.notify_all()

    def add_all(self, namespace: str | None = None) -> None:
        with self._changed:
            for key in [*self._due, *self._running]:
                if namespace in (None, key.namespace):
                    self.add(key)

    def _take(self) -> Key:
        with self._changed:
            while True:
                free = ((due, key) for key, due in self._due.items() if key not in self._running)
                first = min(free, default=None)
                if first and first[0] <= time.monotonic():
                    del self._due[first[1]]
                    self._running.add(first[1])
                    return first[1]
                self._changed.wait(first[0] - time.monotonic() if first else None)

    def _work(self, run: Callable[[Key], float | None]) -> None:
        while True:
            key = self._take()
            try:
                delay = run(key)
                del self._failures[key]
            except Exception:
                if not self._failures[key]:
                    log.exception("pass failed", namespace=key.namespace, name=key.name)
                delay = min(_FIRST_RETRY_SECONDS * 2 ** min(self._failures[key], 10), _LAST_RETRY_SECONDS)
                self._failures[key] += 1
            with self._changed:
                self._running.remove(key)
                if delay is not None:
                    self.add(key, delay)
                self._changed.notify_all()
