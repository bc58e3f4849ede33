"""Pairs in bulk: a column of keys, and a column with the values of each key in turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine.keys import encode
from kubereduce.engine.words import Rows
from kubereduce.formats import arrays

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

    @cached_property
    def memory_bytes(self) -> int:
        data: int = self.keys.nbytes + self.values.nbytes
        return data + len(self) * _KEY_BYTES + len(self.values) * _VALUE_BYTES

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
        starts = self.bounds.take(rows)
        counts = self.bounds[1:].take(rows) - starts
        bounds = arrays.bounds_of(counts)
        if columns.all_alike(self.values):
            return self.values[: bounds[-1]], bounds
        places = np.repeat(starts - bounds[:-1], counts)  # faster than Arrow's `take` of lists
        places += np.arange(len(places))
        return self.values.take(places), bounds

    def pairs(self, limit_bytes: int) -> Iterator["Groups"]:
        """One row for each value, in pieces whose repeated keys take about this size at most."""
        if len(self.values) == len(self):
            yield Groups(self.keys, self.values)
            return
        rows = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        sizes = pc.binary_length(encode(self.keys)).to_numpy() + _KEY_BYTES
        pieces = np.cumsum(sizes[rows]) // limit_bytes
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(pieces)) + 1).tolist(), len(rows)]):
            yield Groups(self.keys.take(rows[start:stop]), self.values[start:stop])

    def cut(self, limit_bytes: int) -> Iterator["Groups"]:
        """Consecutive pieces of about this size at most."""
        count = len(self.values)
        size = self.memory_bytes
        if size <= limit_bytes * 1.5 or count == 1:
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
            yield from self.rows(start, stop).cut(limit_bytes)

    def to_frame(self) -> list[Column]:
        """A third column says that the second holds lists."""
        if self.bounds is None:
            return [self.keys, self.values]
        return [self.keys, pa.LargeListArray.from_arrays(self.bounds, self.values), pa.nulls(len(self))]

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
    counts = np.concatenate([np.diff(batch.offsets) for batch in batches])
    return Groups(keys, values, arrays.bounds_of(counts))


def working_bytes(batch: Groups) -> int:
    """What it takes to group a batch. Only a string is its own code; other codes are more copies."""
    codes_bytes = 0 if batch.keys.type == pa.large_string() else 3 * batch.keys.nbytes
    return batch.memory_bytes + codes_bytes + _BATCH_BYTES


class Buffer:
    """Gathers batches until they fill the memory that it was given."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._batches: list[Groups] = []
        self._bytes = 0
        self._mixed = False

    def __bool__(self) -> bool:
        return bool(self._batches)

    def has_room_for(self, batch: Groups) -> bool:
        """Batches of unlike types grow when they are joined, since all their pairs are pickled."""
        needed = (self._bytes + working_bytes(batch)) * (2 if self._mixes_with(batch) else 1)
        return not self._batches or needed <= self._limit_bytes

    def _mixes_with(self, batch: Groups) -> bool:
        first = self._batches[0] if self._batches else batch
        return self._mixed or (first.keys.type, first.values.type) != (batch.keys.type, batch.values.type)

    def add(self, batch: Groups) -> None:
        self._mixed = self._mixes_with(batch)
        self._batches.append(batch)
        self._bytes += working_bytes(batch)

    def drain(self) -> Groups:
        batches, self._batches, self._bytes, self._mixed = self._batches, [], 0, False
        return concat(batches)


def gathered(batches: Iterable[Groups], limit_bytes: int) -> Iterator[Groups]:
    """The same pairs in batches of this size at most, unless one is larger by itself."""
    buffer = Buffer(limit_bytes)
    for batch in batches:
        if not buffer.has_room_for(batch):
            yield buffer.drain()
        buffer.add(batch)
    if buffer:
        yield buffer.drain()
