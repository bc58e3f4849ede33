"""Runs passes: never two at once for one resource, and one more if it changed meanwhile."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from heapq import heappop, heappush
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
        self._agenda: list[tuple[float, Key]] = []  # a heap; an entry that differs from `_due` is stale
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
            if key not in self._due or due < self._due[key]:
                self._due[key] = due
                self._schedule(key)

    def add_all(self, wanted: Callable[[Key], bool] = lambda _: True) -> None:
        with self._changed:
            for key in filter(wanted, [*self._due, *self._running]):
                self.add(key)

    def _schedule(self, key: Key) -> None:
        if key in self._due and key not in self._running:
            heappush(self._agenda, (self._due[key], key))
            self._changed.notify_all()

    def _take(self) -> Key:
        with self._changed:
            while True:
                wait = self._agenda[0][0] - time.monotonic() if self._agenda else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, key = heappop(self._agenda)
                if self._due.get(key) == due and key not in self._running:
                    del self._due[key]
                    self._running.add(key)
                    return key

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
                if delay is not None:
                    self.add(key, delay)
                self._running.remove(key)
                self._schedule(key)
