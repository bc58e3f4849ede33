"""Finding the rows that share a key: by hashing where keys repeat, by sorting where order is wanted."""

import math
from dataclasses import dataclass

import numpy as np

from kubereduce.columns import Column, all_alike
from kubereduce.engine import hashing, keys, ordering
from kubereduce.engine.groups import Groups
from kubereduce.engine.keys import Codes
from kubereduce.engine.words import Rows
from kubereduce.formats.arrays import bounds_of

_HASH_BEFORE_SORTING = 1.6  # rows a key, from which it pays to sort only the distinct keys


@dataclass(frozen=True)
class Grouping:
    """Groups are numbered in the order in which they come out. Within one, rows keep their order."""

    examples: Rows  # a row of each group
    _labels: Rows | None = None  # each row's group, or else:
    _arrangement: tuple[Rows, Rows] | None = None

    def __len__(self) -> int:
        return len(self.examples)

    def labels(self) -> Rows:
        """Each row's group."""
        if self._labels is not None:
            return self._labels
        order, bounds = self.arrangement()
        labels = np.empty_like(order)
        labels[order] = np.repeat(np.arange(len(self)), np.diff(bounds))
        return labels

    def arrangement(self) -> tuple[Rows, Rows]:
        """The rows in order of their groups, and the bounds of each group in that order."""
        if self._arrangement is not None:
            return self._arrangement
        return ordering.by_label(self.labels(), len(self)), self._bounds()

    def _bounds(self) -> Rows:
        return bounds_of(np.bincount(self.labels(), minlength=len(self)))

    def gather(self, batch: Groups) -> Groups:
        """One row for each key, with all its values."""
        if self._labels is not None and batch.bounds is None and all_alike(batch.values):  # none need move
            return Groups(batch.keys.take(self.examples), batch.values, self._bounds())
        order, bounds = self.arrangement()
        values, offsets = batch.take_values(order)
        if len(values) == len(self):
            return Groups(batch.keys.take(self.examples), values)
        return Groups(batch.keys.take(self.examples), values, bounds if offsets is None else offsets[bounds])


def unordered(codes: Codes) -> Grouping:
    labels, examples = hashing.label(codes)
    return Grouping(examples, labels)


def ordered(codes: Codes) -> Grouping:
    if rows_a_key(codes) < _HASH_BEFORE_SORTING:
        order, starts = ordering.sort(codes)
        bounds = np.flatnonzero(np.append(starts, True))
        return Grouping(order[starts], None, (order, bounds))
    distinct = unordered(codes)
    order, _ = ordering.sort(codes.take(distinct.examples))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return Grouping(distinct.examples[order], ranks[distinct.labels()])


def sort(batch: Groups) -> Groups:
    """One row for each key, in order."""
    return ordered(keys.encode(batch.keys)).gather(batch)


def rows_a_key(column: Column) -> float:
    """An estimate from a sample of keys, or of their codes. It steers effort and never the result."""
    count = len(column)
    sample = hashing.scattered(8 * math.isqrt(count), count)
    size = len(sample)
    seen = np.bincount(keys.encode(column.take(sample)).dictionary_encode().indices.to_numpy())
    # Keys that are rare in the whole show in the sample as chance meetings of two rows.
    meetings = int(np.count_nonzero(seen == 2))
    return max(size / len(seen), 1 + 2 * meetings * count / size**2)
