"""What a job's function gives back, turned into columns. The one loop that runs for every pair is here."""

import pickle
import reprlib
import sys
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from types import ModuleType, NoneType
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
_FIRST_PAIRS, _MAX_PAIRS = 16, 8192
_PAIRS_A_GLANCE, _OVERSHOOT = 512, 32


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
        usual_type, type_of, dumps, size_of = self._usual_type, type, pickle.dumps, sys.getsizeof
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
                    if type_of(value) is usual_type:
                        values.append(value)
                        repeated = value if may_repeat else _NO_VALUE
                    else:  # it may be mutable, so capture it now
                        pickles.append(dumps(value, 5))
                        values.append(_PICKLED)
                        repeated = _NO_VALUE
                keys.append(key)
            if len(keys) < due:
                break
            # The limit comes from earlier pairs, and these may be far larger.
            last_bytes = size_of(key) + size_of(pickles[-1] if values[-1] is _PICKLED else value)
            if last_bytes * len(keys) > _OVERSHOOT * self._batch_bytes:
                break
        if not keys:
            return None
        self._usual_type = type(value) if type(value) in IMMUTABLE else None
        column = self._column(values, pickles, usual_type)
        if len(column) < len(keys):
            column = column.take(np.repeat(np.arange(len(column)), np.diff([*run_starts, len(keys)])))
        return Groups(key_rule.from_python(keys), column)

    def _column(self, values: list[Any], pickles: list[bytes], usual_type: type | None) -> Column:
        if not pickles:
            return columns.from_python(values, usual_type)
        if len(pickles) == len(values) and self._usual_type is None:
            return columns.from_pickles(pickles)
        restored = map(pickle.loads, pickles)
        return columns.from_python([next(restored) if value is _PICKLED else value for value in values])


def not_a_pair(thing: object) -> TypeError:
    return TypeError(
        f"expected a (key, value) pair, but got the {type(thing).__name__} {reprlib.repr(thing)}"
    )


def from_arrays(result: Any) -> Groups | None:
    """What a `@batch` function returned."""
    match result:
        case None:
            return None
        case (keys, values):
            keys, values = _arrow_or_list(keys), _arrow_or_list(values)
        case _:
            raise TypeError(f"expected two arrays, (keys, values), but got a {type(result).__name__}")
    if len(keys) != len(values):
        raise ValueError(f"got {len(keys)} keys but {len(values)} values")
    if not len(keys):
        return None
    return Groups(
        key_rule.from_python(keys) if isinstance(keys, list) else key_rule.from_arrow(keys),
        columns.from_python(values) if isinstance(values, list) else values,
    )


def _arrow_or_list(array: Any) -> Any:
    if hasattr(array, "to_arrow"):  # Polars
        array = array.to_arrow()
    elif pandas := sys.modules.get("pandas"):
        array = _from_pandas(array, pandas)
    if isinstance(array, pa.Table | pa.RecordBatch):
        array = array.to_struct_array() if len(array) else []
    if isinstance(array, pa.ChunkedArray):
        chunks = [_widened(chunk) for chunk in array.chunks] or [pa.nulls(0)]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(array, pa.Array):
        return _widened(array)
    if isinstance(array, list | tuple | range):
        if any(issubclass(kind, pa.Scalar) for kind in set(map(type, array))):  # such as `pc.sum` gives
            return [item.as_py() if isinstance(item, pa.Scalar) else item for item in array]
        return list(array)
    if not hasattr(array, "__array__") or isinstance(array, np.generic):
        raise TypeError(
            f"expected an Arrow, NumPy, pandas or Polars array or a list, not a {type(array).__name__}"
        )
    copy = np.array(array, subok=True)  # the function may use its array again
    return _widened(pa.array(copy)) if copy.ndim == 1 and copy.dtype.kind in "biufM" else copy.tolist()


def _from_pandas(array: Any, pandas: ModuleType) -> Any:
    """Through NumPy, a missing value or another column would turn integers into floats."""
    if isinstance(array, pandas.DataFrame):
        return pa.Table.from_pandas(array.copy(), preserve_index=False, nthreads=1)
    if isinstance(getattr(array, "dtype", None), pandas.api.extensions.ExtensionDtype):
        inner = getattr(array, "array", array)
        if hasattr(inner, "__arrow_array__"):
            return pa.array(inner.copy())
        return [None if missing else value for value, missing in zip(inner, inner.isna(), strict=True)]
    return array


def _widened(array: Column) -> Column:
    """One type for all strings, with no limit of 2 GiB."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.string(), pa.string_view()):
        return array.cast(pa.large_string())
    if array.type in (pa.binary(), pa.binary_view()):
        return array.cast(pa.large_binary())
    return array
