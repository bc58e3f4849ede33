"""Sorted groups, as the arguments of a reducer or a combiner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise, repeat, starmap
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from kubereduce import columns
from kubereduce.engine import keys
from kubereduce.engine.budget import Budget
from kubereduce.engine.calls import Feed
from kubereduce.engine.groups import Groups, concat
from kubereduce.engine.keys import show_key
from kubereduce.formats.tables import table_column
from kubereduce.jobs.model import Style


class _Keys:
    """Whole groups; or the first values of one key, with the rest to come."""

    def __init__(self, groups: Groups, rest: Iterable[Groups] | None) -> None:
        self._groups, self._rest = groups, rest
        self.size = groups.memory_bytes

    def records(self) -> tuple[Sequence[Any], Iterable[Any]]:
        keys, column = columns.to_python(self._groups.keys), self._groups.values
        if self._rest is not None:
            later = (fragment.values for fragment in self._rest)
            return keys, [chain.from_iterable(map(columns.objects, chain([column], later)))]
        if columns.all_alike(column):
            return keys, map(repeat, repeat(column[0].as_py()), np.diff(self._groups.offsets).tolist())
        values, bounds = columns.to_python(column), self._groups.offsets.tolist()
        return keys, map(iter, map(values.__getitem__, map(slice, bounds, bounds[1:])))

    def table(self) -> pa.Table:
        groups = self._groups if self._rest is None else joined([self._groups, *self._rest])
        lists = pa.LargeListArray.from_arrays(groups.offsets, table_column(groups.values, "values"))
        return pa.table({"key": table_column(groups.keys, "key"), "values": lists})

    def locate(self, index: int) -> str:
        return f"the key {show_key(self._groups.keys, index)}"


class _Fragments(Iterator[Groups]):
    """The later fragments of one key. Their source can be changed while they are being read."""

    def __init__(self, source: Iterator[Groups]) -> None:
        self.source = source

    def __next__(self) -> Groups:
        return next(self.source)


def joined(fragments: Sequence[Groups]) -> Groups:
    """The fragments of one key as one row."""
    values = concat(fragments).values
    return Groups(fragments[0].keys, values, np.array([0, len(values)]))


def feed_of(
    batches: Iterable[Groups],
    style: Style,
    budget: Budget,
    set_aside: Callable[[Iterable[Groups]], Iterable[Groups]] = list,
) -> Feed:
    """`batches` have one row a key, but a batch's last key may go on in the next.

    A `@stream` function may come back to a key's values after it has taken later keys, so `set_aside`
    keeps those that it has not read.
    """
    pieces = (piece for batch in batches for piece in _pieces(batch, style, budget))

    def arguments() -> Iterator[_Keys]:
        if Style.FRAGMENTS in style:
            yield from (_Keys(piece, None) for piece in pieces)
            return
        for first, rest in whole_keys(pieces):
            later = None if rest is None else _Fragments(feed.guarded(rest))
            yield _Keys(first, later)
            if later is not None and style == Style.STREAM:
                later.source = feed.guarded(set_aside(later.source))

    feed = Feed(arguments())
    return feed


def _pieces(batch: Groups, style: Style, budget: Budget) -> Iterator[Groups]:
    if Style.BATCH in style:
        return batch.cut(budget.table_bytes)
    if columns.all_alike(batch.values):  # one object serves for all values, so only the keys count
        edges = accumulate(map(len, Groups(batch.keys, batch.keys).cut(budget.objects_bytes)), initial=0)
        return starmap(batch.rows, pairwise(edges))
    return batch.cut(budget.objects_bytes)


def whole_keys(batches: Iterable[Groups]) -> Iterator[tuple[Groups, Iterator[Groups] | None]]:
    """Batches of whole groups; and for a key that spans batches, its first fragment and the later ones."""
    for spanning_key, tagged in groupby(_tag_fragments(batches), itemgetter(0)):
        pieces = map(itemgetter(1), tagged)
        if spanning_key is None:
            yield from ((piece, None) for piece in pieces)
        else:
            yield next(pieces), pieces


def _tag_fragments(batches: Iterable[Groups]) -> Iterator[tuple[bytes | None, Groups]]:
    """Cut off each key that spans batches, and tag its fragments with its code."""
    open_code = None
    for batch, following in pairwise(chain(batches, [None])):
        assert batch is not None
        start, stop = 0, len(batch)
        last_code = _code(batch, stop - 1)
        goes_on = following is not None and _code(following, 0) == last_code
        if open_code is not None:
            yield open_code, batch.rows(0, 1)
            start = 1
        if start < stop - goes_on:
            yield None, batch.rows(start, stop - goes_on)
        if goes_on and start < stop:
            yield last_code, batch.rows(stop - 1, stop)
        open_code = last_code if goes_on else None


def _code(batch: Groups, row: int) -> bytes:
    code: bytes = keys.encode(batch.keys[row : row + 1])[0].as_py()
    return code
