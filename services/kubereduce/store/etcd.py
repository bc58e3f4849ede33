"""The store of a master on Kubernetes: etcd, written only by the holder of the lease."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import msgpack

from kubereduce.store.etcd_client import Etcd, EtcdError, delete_prefix, has_version, write
from kubereduce.store.etcd_pb2 import Operation
from kubereduce.store.interface import (
    FORMAT_VERSION,
    MAX_VALUE_BYTES,
    Changes,
    Deposed,
    StoreError,
    check_version,
    next_term,
)
from kubereduce.store.lease import LEADER_KEY, Lease

Result = TypeVar("Result")

_PART_KEYS = 4000
_PART_BYTES = 1 << 20
# What etcd must be started with.
MAX_OPERATIONS = _PART_KEYS + 8
MAX_REQUEST_BYTES = MAX_VALUE_BYTES + 2 * _PART_BYTES

FORMAT_KEY = b"!format"
_TERM_KEY = b"!term"  # written with every transaction, so that its version counts them
_STAGED = b"!staged/"
_STAGED_PARTS, _STAGED_WHOLE = _STAGED + b"part/", _STAGED + b"whole"

_FIRST_TRY_SECONDS = 1.5
_PATIENCE_SECONDS = 60.0


def is_formatted(etcd: Etcd) -> bool:
    """False for a store that has never had a leader. Refuses one that is newer or not ours."""
    if marked := etcd.get(FORMAT_KEY):
        check_version(int(marked.value), "The masters' store")
        return True
    foreign = any(key != LEADER_KEY for key, _ in etcd.scan(b""))
    if foreign and not etcd.get(FORMAT_KEY):  # the first leader may have marked it meanwhile
        raise StoreError("The masters' volumes hold an etcd store that is not ours. It is left as it is.")
    return False


class EtcdStore:
    def __init__(self, etcd: Etcd, lease: Lease) -> None:
        self._etcd = etcd
        self._lease = lease
        last = _persist(lambda timeout: etcd.get(_TERM_KEY, timeout))
        self.term = next_term(int(last.value) if last else 0)
        self._transactions = last.version if last else 0
        self._transact([write(FORMAT_KEY, b"%d" % FORMAT_VERSION)])
        if any(self.scan(_STAGED_WHOLE)):
            for _, part in self.scan(_STAGED_PARTS):
                self._apply(msgpack.decode(part))
        self._transact([delete_prefix(_STAGED)])

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return iter(_persist(lambda _: list(self._etcd.scan(prefix))))

    def commit(self, changes: Changes) -> None:
        parts = list(_parts(changes))
        if len(parts) == 1:
            self._apply(parts[0])
            return
        # Too much for one transaction. Once all of it is staged, the next leader would finish it.
        for index, part in enumerate(parts):
            self._apply({_STAGED_PARTS + index.to_bytes(4): msgpack.encode(part)})
        self._apply({_STAGED_WHOLE: b""})
        for part in parts:
            self._apply(part)
        self._transact([delete_prefix(_STAGED)])

    def _apply(self, changes: Changes) -> None:
        self._transact([write(key, value) for key, value in changes.items()])

    def _transact(self, writes: list[Operation]) -> None:
        """etcd drops proposals when its own leader changes. The count makes them safe to send again."""
        conditions = [self._lease.fence, has_version(_TERM_KEY, self._transactions)]
        writes = [*writes, write(_TERM_KEY, b"%d" % self.term)]

        def attempt(timeout: float) -> None:
            # If the fence holds and the count has moved, an earlier try went through.
            if self._etcd.transact(conditions, writes, timeout) is None and self._lease.deposed(timeout):
                raise Deposed("This master no longer leads.")

        _persist(attempt)
        self._transactions += 1


def _persist(attempt: Callable[[float], Result]) -> Result:
    """Tries with a time-out that grows, in case etcd is slow and not absent."""
    started = time.monotonic()
    while True:
        waited = time.monotonic() - started
        try:
            return attempt(max(_FIRST_TRY_SECONDS, waited))
        except EtcdError:
            if waited > _PATIENCE_SECONDS:
                raise
            time.sleep(0.1)


def _parts(changes: Changes) -> Iterator[Changes]:
    part: dict[bytes, bytes | None] = {}
    size = 0
    for key, value in changes.items():
        if len(part) >= _PART_KEYS or size >= _PART_BYTES:
            yield part
            part, size = {}, 0
        part[key] = value
        size += len(key) + len(value or b"")
    yield part
