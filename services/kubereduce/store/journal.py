"""Group commit: the master changes its memory under one lock, and answers once the store has caught up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubereduce.metrics.master import COMMIT_SECONDS
from kubereduce.rpc.errors import NotLeader
from kubereduce.store.interface import Store


class _Group:
    """The changes of all the transactions that share one commit."""

    def __init__(self) -> None:
        self.changes: dict[bytes, bytes | None] = {}
        self.turn = threading.Lock()  # the first to take it commits; the others wait on it
        self.durable = False


class Journal:
    """After a failed commit, memory is ahead of the store: `on_failure` is told, and every call fails."""

    def __init__(self, store: Store, on_failure: Callable[[Exception], None] = lambda _: None) -> None:
        self.lock = threading.RLock()
        self.scan = store.scan
        self._store = store
        self._on_failure = on_failure
        self._changes: dict[bytes, bytes | None] | None = None
        self._open = _Group()
        self._newest: _Group | None = None  # the last group that was given a change
        self._groups_lock = threading.Lock()
        self._store_lock = threading.Lock()
        self._failure: Exception | None = None

    @contextmanager
    def transaction(self) -> Iterator[dict[bytes, bytes | None]]:
        """Holds `lock` for the body, then waits until its changes and all earlier ones are durable.

        A reader waits too, so that nobody learns of a change that a crash could undo. An inner transaction
        is part of the outer one. Changes are kept if the body raises, since memory already has them.
        """
        awaited = None
        try:
            with self.lock:
                if self._changes is not None:
                    yield self._changes
                    return
                changes = self._changes = {}
                try:
                    yield changes
                finally:
                    self._changes = None
                    awaited = self._enqueue(changes)
        finally:
            if awaited and not awaited.durable:
                self._make_durable(awaited)

    def _enqueue(self, changes: dict[bytes, bytes | None]) -> _Group | None:
        if changes:
            with self._groups_lock:
                self._open.changes.update(changes)
                self._newest = self._open
        return self._newest

    def _make_durable(self, group: _Group) -> None:
        with group.turn:
            if group.durable:
                return
            with self._store_lock:  # the group stays open, and grows, while the one before it is written
                if self._failure is None:
                    self._commit(group)
        if not group.durable:
            raise NotLeader(f"The master could not record a change: {self._failure}")

    def _commit(self, group: _Group) -> None:
        with self._groups_lock:
            self._open = _Group()
        try:
            with COMMIT_SECONDS.time():
                self._store.commit(group.changes)
        except Exception as error:
            self._failure = error
            self._on_failure(error)
        else:
            group.durable = True
            group.changes = {}
