"""What the engine needs from a reader and a writer."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from kubereduce.errors import KubereduceError


class InputError(KubereduceError):
    """The input or the output path is at fault, so no retry can help."""


class BadRecord(NamedTuple):
    path: str
    position: int
    reason: str
    record: str  # as much of it as can be shown


# Told of each record that does not parse. It raises if the job may not skip the record.
OnBadRecord = Callable[[BadRecord], None]


class Block(Protocol):
    """Consecutive records of one file."""

    @property
    def path(self) -> str: ...

    @property
    def size(self) -> int:
        """The bytes of its split that this block accounts for, for progress."""

    def records(self) -> tuple[Sequence[Any], Iterable[Any]]:
        """The keys and the values that a mapper gets."""

    def table(self) -> pa.Table:
        """The same records, as a `@batch` mapper gets them."""

    def locate(self, index: int) -> str:
        """Where a record is, in words for a message: "books/a.txt at offset 1204"."""
