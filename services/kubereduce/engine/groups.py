"""Pairs in bulk: a column of keys, and a column with the values of each key in turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine.words import Rows

# Working memory besides the data: row numbers, codes and hash table entries, and the arrays' own objects.
_KEY_BYTES, _VALUE_BYTES, _BATCH_BYTES = 24, 8, 512


@dataclass(frozen=True)
class Groups:
    """A key may stand in several rows. Every row has a value or more."""

    keys: Column
    values: Column
    bounds: Rows | None = None  # where each row's values start, and the last one's end; None if one each

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def offsets(self) -> Rows:
        return np.arange(len(self) + 1) if self.bounds is None else self.bounds

    @property
    def memory_bytes(self) -> int:
        data: int = self.keys.nbytes + self.values.nbytes
        return data + len(self) * _KEY_BYTES + len(self.values) * _VALUE_BYTES

    def lists(self) -> pa.LargeListArray:
        return pa.LargeListArray.from_arrays(self.offsets, self.values)

    def rows(self, start: int, stop: int) -> "Groups":
        if self.bounds is None:
            return Groups(self.keys[start:stop], self.values[start:stop])
        bounds = self.bounds[start : stop + 1]
        return Groups(self.keys[start:stop], self.values[bounds[0] : bounds[-1]], bounds - bounds[0])

    def take(self, rows: Rows) -> "Groups":
        return Groups(self.keys.take(rows), *self.take_values(rows))

    def take_values(self, rows: Rows) -> tuple[Column, Rows | None]:
        """No row may be asked for twice."""
        if self.bounds is None:
            return self.values.take(rows), None
        if columns.all_alike(self.values):
            bounds = np.append(0, np.cumsum(np.diff(self.bounds)[rows]))
            return self.values[: bounds[-1]], bounds
        lists = self.lists().take(rows)
        return lists.values, lists.offsets.to_numpy()

    def pairs(self, limit_bytes: int) -> Iterator["Groups"]:
        """One row for each value, in pieces whose repeated keys take about this size at most."""
        if len(self.values) == len(self):
            yield Groups(self.keys, self.values)
            return
        rows = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        count = max(1, limit_bytes * len(self) // max(1, self.keys.nbytes))
        for start in range(0, len(rows), count):
            yield Groups(self.keys.take(rows[start : start + count]), self.values[start : start + count])

    def cut(self, limit_bytes: int, *, within_rows: bool = True) -> Iterator["Groups"]:
        """Consecutive pieces of about this size at most."""
        count = len(self.values)
        size = self.memory_bytes
        if size <= limit_bytes * 1.5 or (count if within_rows else len(self)) == 1:
            yield self
            return
        pieces = min(-(-size // limit_bytes), count if len(self) == 1 else len(self))
        if len(self) == 1:
            edges = (np.arange(pieces + 1) * count // pieces).tolist()
            for start, stop in pairwise(edges):
                piece = Groups(self.keys, self.values[start:stop], np.array([0, stop - start]))
                yield from piece.cut(limit_bytes)
            return
        edges = (np.arange(pieces + 1) * len(self) // pieces).tolist()
        for start, stop in pairwise(edges):
            yield from self.rows(start, stop).cut(limit_bytes, within_rows=within_rows)

    def to_frame(self) -> list[Column]:
        """A third column says that the second holds lists."""
        if self.bounds is None:
            return [self.keys, self.values]
        return [self.keys, self.lists(), pa.nulls(len(self))]

    @staticmethod
    def from_frame(frame: Sequence[Column]) -> "Groups":
        keys, values, *grouped = frame
        return Groups(keys, values.values, values.offsets.to_numpy()) if grouped else Groups(keys, values)


def concat(batches: Sequence[Groups]) -> Groups:
    if len(batches) == 1:
        return batches[0]
    keys = columns.concat([batch.keys for batch in batches])
    values = columns.concat([batch.values for batch in batches])
    if len(values) == len(keys):
        return Groups(keys, values)
    counts = np.concatenate([[0], *(np.diff(batch.offsets) for batch in batches)])
    return Groups(keys, values, np.cumsum(counts))


class Buffer:
    """Gathers batches until they fill the memory that it was given."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._batches: list[Groups] = []
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def full(self) -> bool:
        return self._bytes >= self._limit_bytes

    def add(self, batch: Groups) -> None:
        self._batches.append(batch)
        self._bytes += batch.memory_bytes + _BATCH_BYTES
        if pa.types.is_struct(batch.keys.type):  # the codes of tuples and mixtures are more copies
            self._bytes += 3 * batch.keys.nbytes

    def drain(self) -> Groups:
        batches, self._batches, self._bytes = self._batches, [], 0
        return concat(batches)


def gathered(batches: Iterable[Groups], limit_bytes: int) -> Iterator[Groups]:
    """The same pairs in batches of at least this size, bar the last."""
    buffer = Buffer(limit_bytes)
    for batch in batches:
        buffer.add(batch)
        if buffer.full:
            yield buffer.drain()
    if buffer:
        yield buffer.drain()
