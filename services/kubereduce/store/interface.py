"""The little that the master needs from a database, and the marks that every store carries."""

import time
from collections.abc import Iterator, Mapping
from typing import Protocol

from kubereduce.errors import KubereduceError

FORMAT_VERSION = 1
MAX_VALUE_BYTES = 4 << 20

Changes = Mapping[bytes, bytes | None]  # None deletes the key


class StoreError(KubereduceError):
    """The store cannot be used, or a commit's outcome is unknown."""


class Deposed(StoreError):
    """Another master may lead."""


class Store(Protocol):
    """Ordered keys, with one writer at a time. A key starts with a letter."""

    @property
    def term(self) -> int:
        """Higher than that of every earlier writer."""

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        """In key order."""

    def commit(self, changes: Changes) -> None:
        """Makes all the changes durable or none, however many. Fails once there is a later writer."""


def next_term(last: int) -> int:
    """Follows the clock, so that terms still rise when a lost store is replaced from a backup."""
    return max(last + 1, int(time.time()))


def prefix_end(prefix: bytes) -> bytes:
    """The first key after all that start with `prefix`."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1]) if stem else b"\xff"


def check_version(found: int, where: object) -> None:
    if found != FORMAT_VERSION:
        raise StoreError(
            f"{where} has format version {found}, and this kubereduce reads version {FORMAT_VERSION}. "
            "It is left as it is. Run the release that wrote it, or a later one."
        )
