"""The pairs that a function yields, as columns. The one loop that runs for every pair is here."""

import pickle
import reprlib
import sys
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine import keys as key_rule
from kubereduce.engine.groups import Groups

IMMUTABLE = frozenset({str, bytes, int, float, bool, date, datetime, NoneType})
_OFTEN_REPEATED = (int, float, bool, NoneType)
_NO_VALUE = object()
_PICKLED = object()  # stands among the values for the next of the pickles
_FIRST_PAIRS, _MAX_PAIRS = 16, 16_384
_FEW_ITEMS = 8  # each item of a tuple becomes a column
_PAIRS_A_GLANCE, _OVERSHOOT = 512, 4


class Collector:
    """Learns, over a task, which type the values have and how many pairs fit in a batch."""

    def __init__(self, batch_bytes: int) -> None:
        self._batch_bytes = batch_bytes
        self._limit = _FIRST_PAIRS
        self._usual_type: type | None = None

    def collect(self, pairs: Iterable[Any]) -> Iterator[Groups]:
        pairs = iter(pairs)
        while batch := self._next_batch(pairs):
            fitting = len(batch) * self._batch_bytes // batch.memory_bytes
            self._limit = max(1, min(fitting, self._limit * 4, _MAX_PAIRS))
            yield batch

    def _next_batch(self, pairs: Iterator[Any]) -> Groups | None:
        keys: list[Any] = []
        values: list[Any] = []  # one for each run of pairs that have the very same value
        run_starts: list[int] = []
        pickles: list[bytes] = []
        usual_type, type_of, dumps = self._usual_type, type, pickle.dumps
        may_repeat, repeated = usual_type in _OFTEN_REPEATED, _NO_VALUE
        while len(keys) < self._limit:
            due = min(len(keys) + _PAIRS_A_GLANCE, self._limit)
            for pair in islice(pairs, due - len(keys)):
                try:
                    key, value = pair
                except (TypeError, ValueError):
                    raise not_a_pair(pair) from None
                if value is not repeated:
                    if type_of(pair) is not tuple and not isinstance(pair, tuple | list):
                        raise not_a_pair(pair)  # such as a string of two letters
                    run_starts.append(len(keys))
                    if (kind := type_of(value)) is usual_type:
                        values.append(value)
                        repeated = value if may_repeat else _NO_VALUE
                    elif kind in IMMUTABLE or (
                        kind is tuple and len(value) <= _FEW_ITEMS and IMMUTABLE.issuperset(map(type, value))
                    ):
                        values.append(value)
                        usual_type, repeated = None, _NO_VALUE
                    else:  # it may be mutable, so capture it now
                        pickles.append(dumps(value, 5))
                        values.append(_PICKLED)
                        repeated = _NO_VALUE
                keys.append(key)
            if len(keys) < due:
                break
            # The limit comes from earlier pairs, and these may be far larger.
            last_bytes = _size_of(key) + _size_of(pickles[-1] if values[-1] is _PICKLED else value)
            if last_bytes * len(keys) > _OVERSHOOT * self._batch_bytes:
                break
        if not keys:
            return None
        self._usual_type = type(value) if type(value) in IMMUTABLE else None
        column = _with_pickles(values, pickles) if pickles else columns.from_python(values, usual_type)
        return Groups(key_rule.from_python(keys), _repeated(column, run_starts, len(keys)))


def _size_of(thing: Any) -> int:
    return sum(map(_size_of, thing)) if isinstance(thing, tuple) else sys.getsizeof(thing)


def _with_pickles(values: list[Any], pickles: list[bytes]) -> Column:
    captured = iter(pickles)
    if len(pickles) < len(values):
        pickles = [next(captured) if value is _PICKLED else pickle.dumps(value) for value in values]
    return columns.from_pickles(pickles)


def _repeated(values: Column, run_starts: list[int], count: int) -> Column:
    if len(values) == count:
        return values
    if len(values) == 1:
        return pa.repeat(values[0], count)
    return values.take(np.repeat(np.arange(len(values)), np.diff([*run_starts, count])))


def not_a_pair(thing: object) -> TypeError:
    return TypeError(
        f"expected a (key, value) pair, but got the {type(thing).__name__} {reprlib.repr(thing)}"
    )
