"""Python values as Arrow columns, and back with their types intact.

Values of one plain type become the matching Arrow type, with None as null. Tuples of one length become
a struct of columns. Anything else, and any mixture, is pickled value by value. A column that a `@batch`
function made may have any Arrow type, and reads back as Arrow reads it.
"""

import pickle
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import chain, islice
from operator import itemgetter
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from kubereduce.errors import KubereduceError

Column: TypeAlias = pa.Array

PICKLED = pa.struct([("kubereduce.pickle", pa.large_binary())])
_TUPLE_FIELD = "kubereduce.item.{}"
_TICKS = {"D": timedelta(1), "s": timedelta(0, 1), "ms": timedelta(0, 0, 1000), "us": timedelta(0, 0, 1)}
_OBJECTS_AT_ONCE = 8192  # as Python objects, a whole column would take many times its memory
_ARROW_TYPES = {
    str: pa.large_string(),
    bytes: pa.large_binary(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    date: pa.date32(),
}


class NeedsPandas(KubereduceError, ValueError):
    pass


def from_python(values: Sequence[Any], known_type: type | None = None) -> Column:
    types = {known_type} if known_type else set(map(type, values))
    if types == {tuple} and (items := transposed(values)):
        return tuples([from_python(item) for item in items])
    if types == {int}:
        with suppress(struct.error):  # past 64 bits
            packed = struct.pack(f"{len(values)}q", *values)  # three times as fast as Arrow's conversion
            return pa.array(np.frombuffer(packed, np.int64))
    types.discard(NoneType)
    if not types:
        return pa.nulls(len(values))
    if types == {datetime} and not any(value and (value.tzinfo or value.fold) for value in values):
        return pa.array(values, pa.timestamp("us"))
    if len(types) == 1 and (arrow_type := _ARROW_TYPES.get(types.pop())):
        try:
            return pa.array(values, arrow_type)
        except (OverflowError, UnicodeEncodeError):  # past 64 bits, or a lone surrogate
            pass
    return from_pickles(list(map(pickle.dumps, values)))


def from_iterable(values: Iterable[Any]) -> Column:
    """There must be one value or more."""
    values = iter(values)
    return concat(list(map(from_python, iter(lambda: list(islice(values, _OBJECTS_AT_ONCE)), []))))


def transposed(rows: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    """The tuples' first items, second items and so on; nothing if their lengths differ."""
    lengths = set(map(len, rows))
    return [list(map(itemgetter(i), rows)) for i in range(lengths.pop())] if len(lengths) == 1 else []


def from_pickles(pickles: Sequence[bytes]) -> Column:
    return pa.StructArray.from_arrays([pa.array(pickles, pa.large_binary())], fields=list(PICKLED))


def tuples(items: Sequence[Column]) -> Column:
    return pa.StructArray.from_arrays(items, [_TUPLE_FIELD.format(i) for i in range(len(items))])


def holds_tuples(column: Column) -> bool:
    kind = column.type
    return bool(pa.types.is_struct(kind) and kind.num_fields and kind[0].name == _TUPLE_FIELD.format(0))


def all_alike(column: Column) -> bool:
    """Whether it is all None or all one integer, as the values of a count are."""
    if column.type != pa.int64() or column.null_count or not len(column):
        return bool(column.null_count == len(column))
    numbers = np.frombuffer(column.buffers()[1], np.int64, len(column), 8 * column.offset)
    return bool(numbers[0] == numbers[-1] and (numbers == numbers[0]).all())


def to_python(column: Column) -> list[Any]:
    if len(column) and all_alike(column):
        return [column[0].as_py()] * len(column)
    if column.type == PICKLED:
        return list(map(pickle.loads, to_python(column.field(0))))
    if holds_tuples(column):
        return list(zip(*map(to_python, column.flatten()), strict=True))
    return listed(column)


def pieces(column: Column) -> Iterator[Column]:
    """Slices that are small enough to turn into Python objects."""
    return (column[start : start + _OBJECTS_AT_ONCE] for start in range(0, len(column), _OBJECTS_AT_ONCE))


def objects(column: Column) -> Iterator[Any]:
    return chain.from_iterable(map(to_python, pieces(column)))


def listed(column: Column, **options: Any) -> list[Any]:
    """Arrow's `to_pylist`. Only pandas has types for nanoseconds, and tasks keep it unloaded until then."""
    if pa.types.is_dictionary(column.type):  # Arrow would take its items one by one
        column = column.dictionary_decode()
    if column.type == pa.date32() or (pa.types.is_timestamp(column.type) and column.type.unit != "ns"):
        return _times(column)
    values: list[Any]
    try:
        values = column.to_pylist(**options)
    except ValueError:
        if "[ns" not in str(column.type):
            raise
        try:
            pa.nulls(0).to_pandas()
        except ImportError:
            raise NeedsPandas(
                "A time has nanoseconds, which Python's datetime cannot hold. "
                "Install pandas, or round it in a @batch mapper."
            ) from None
        values = column.to_pylist(**options)
    return values


def _times(column: Column) -> list[Any]:
    """Arrow takes a microsecond for each, and four with a time zone."""
    is_date = column.type == pa.date32()
    counts = column.view(pa.int32() if is_date else pa.int64()).to_pylist()
    tick = _TICKS["D" if is_date else column.type.unit]
    epoch = pa.Array.from_buffers(column.type, 1, [None, pa.py_buffer(bytes(8))])[0].as_py()
    if is_date or not (zone := epoch.tzinfo):
        return [None if count is None else epoch + count * tick for count in counts]
    epoch = epoch.astimezone(UTC)
    return [None if count is None else (epoch + count * tick).astimezone(zone) for count in counts]


def concat(columns: Sequence[Column]) -> Column:
    types = {column.type for column in columns}
    if len(types) == 1:
        return pa.concat_arrays(columns)
    types.discard(pa.null())
    if len(types) == 1 and not pa.types.is_struct(kind := types.pop()):
        return pa.concat_arrays([column.cast(kind) for column in columns])
    if all(map(holds_tuples, columns)) and len({column.type.num_fields for column in columns}) == 1:
        return tuples(
            [concat(items) for items in zip(*(column.flatten() for column in columns), strict=True)]
        )
    return pa.concat_arrays([_pickled(piece) for column in columns for piece in pieces(column)])


def _pickled(column: Column) -> Column:
    return column if column.type == PICKLED else from_pickles(list(map(pickle.dumps, to_python(column))))
