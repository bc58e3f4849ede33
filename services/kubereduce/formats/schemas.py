"""Arrow types for Python values, and the one type that holds two others, with no value changed. Pure.

In a mixed column, Arrow's own inference turns True into 1.0, a datetime into a date and a str into bytes.
"""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from kubereduce.formats import arrays

# Parquet cannot hold a struct with no fields, so this stands in until a real field turns up.
_NO_FIELDS = pa.struct([("_empty", pa.null())])
_KINDS = (bool, int, float, str, bytes, datetime, date, time, timedelta, Decimal, list, tuple, dict)
_PLAIN = {bool: pa.bool_(), str: pa.large_string(), bytes: pa.large_binary(), date: pa.date32()}
_WHOLE_NUMBERS = (pa.int64(), pa.decimal128(38, 0), pa.decimal256(76, 0))
_UNEVEN_TUPLES = "holds tuples of different lengths"


class Unfit(Exception):
    """Values that no one column can hold. The message ends a sentence that starts with the column's name."""


def typed(values: Sequence[Any]) -> pa.Array:
    types = set(map(type, values)) - {NoneType}
    if any(issubclass(kind, np.generic | np.ndarray) for kind in types):
        return typed(list(map(_from_numpy, values)))
    kinds = {next((kind for kind in _KINDS if issubclass(found, kind)), found) for found in types}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float} or kinds == {int, Decimal}:
        kinds.remove(int)
    if len(kinds) > 1:
        raise Unfit("holds both " + " and ".join(sorted(kind.__name__ for kind in kinds)))
    try:
        return _of_one_kind(kinds.pop(), values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError, UnicodeError) as error:
        raise Unfit(f"holds a value that its type cannot hold exactly ({error})") from None


def _of_one_kind(kind: type, values: Sequence[Any]) -> pa.Array:
    if kind in _PLAIN:
        return pa.array(values, _PLAIN[kind])
    if kind is float:
        return pa.array(values, pa.float64())
    if kind is int:
        return _integers(values)
    if kind is list:
        return _lists(values)
    if kind is tuple:
        if len({len(value) for value in values if value is not None}) > 1:
            raise Unfit(_UNEVEN_TUPLES)
        return _dicts([value and {tuple_field(i): item for i, item in enumerate(value)} for value in values])
    if kind is dict:
        return _dicts(values)
    if kind in (datetime, time):
        zoned = {value.utcoffset() is not None for value in values if value is not None}
        if len(zoned) > 1 or (kind is time and True in zoned):
            raise Unfit("holds times with a time zone, where its type has none")
        return pa.array(values, pa.timestamp("us", "UTC") if True in zoned else None)
    if kind in (timedelta, Decimal):
        return pa.array(values)
    raise Unfit(f"holds a value of type {kind.__name__}")


def tuple_field(index: int) -> str:
    return f"_{index + 1}"


def _is_tuple(struct: pa.StructType) -> bool:
    return all(field.name == tuple_field(index) for index, field in enumerate(struct))


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64) and isinstance(value.item(), int):
        raise Unfit("holds a NumPy time finer than a microsecond")
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _integers(values: Sequence[int | None]) -> pa.Array:
    for kind in _WHOLE_NUMBERS:
        try:
            return pa.array(values, kind)
        except (OverflowError, pa.ArrowInvalid):
            continue
    raise Unfit("holds an integer of more than 76 digits")


def _nulls(values: Sequence[Any]) -> pa.Array:
    return arrays.flags(np.array([value is None for value in values]))


def _lists(values: Sequence[list[Any] | None]) -> pa.Array:
    lists = [value or () for value in values]
    bounds = arrays.integers(arrays.bounds_of(np.array(list(map(len, lists)))))
    return pa.LargeListArray.from_arrays(bounds, typed(list(chain.from_iterable(lists))), mask=_nulls(values))


def _dicts(values: Sequence[Any]) -> pa.Array:
    rows = [value or {} for value in values]
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if not all(isinstance(name, str) for name in names):
        raise Unfit("holds a dict with keys that are not strings")
    names = names or _NO_FIELDS.names
    fields = [typed(list(map(dict.get, rows, repeat(name)))) for name in names]
    return pa.StructArray.from_arrays(fields, names, mask=_nulls(values))


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    types = pa.types
    if one == other or types.is_null(other) or (other == _NO_FIELDS and types.is_struct(one)):
        return one
    if types.is_null(one) or (one == _NO_FIELDS and types.is_struct(other)):
        return other
    if types.is_dictionary(one) or types.is_dictionary(other):
        return common_type(*(kind.value_type if types.is_dictionary(kind) else kind for kind in (one, other)))
    if types.is_struct(one) and types.is_struct(other):
        if one.num_fields != other.num_fields and _is_tuple(one) and _is_tuple(other):
            raise Unfit(_UNEVEN_TUPLES)
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = common_type(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)
    if _family(one) == _family(other) == "list":
        return pa.large_list(common_type(one.value_type, other.value_type))
    families = {_family(one), _family(other)}
    if families == {"int", "float"}:
        return pa.float64()
    if families == {"int", "decimal"} or (families == {"int"} and pa.uint64() in (one, other)):
        one, other = (pa.decimal128(20, 0) if types.is_integer(kind) else kind for kind in (one, other))
    elif len(families) > 1:
        raise Unfit("holds both " + " and ".join(sorted(families)))
    try:
        both = [pa.schema([("", one)]), pa.schema([("", other)])]
        return pa.unify_schemas(both, promote_options="permissive")[0].type
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise Unfit(f"holds both {one} and {other}") from None


def widened(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """The column in a type that `common_type` made from its own."""
    if column.type == kind:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), kind)
    try:
        return column.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise Unfit(f"holds a value that its type, {kind}, cannot hold exactly ({error})") from None


def _family(kind: pa.DataType) -> str:
    types = pa.types
    tests = {
        "int": [types.is_integer],
        "float": [types.is_floating],
        "decimal": [types.is_decimal],
        "str": [types.is_string, types.is_large_string, types.is_string_view],
        "bytes": [types.is_binary, types.is_large_binary, types.is_binary_view],
        "list": [types.is_list, types.is_large_list, types.is_fixed_size_list],
        "datetime": [types.is_timestamp],
        "dict": [types.is_struct],
    }
    return next((name for name, family in tests.items() if any(test(kind) for test in family)), str(kind))
