"""The rule for keys, in one place.

Each key has a code: bytes that are equal exactly when the keys would be one key in a dict (with all NaNs
equal), and that sort as the keys do. Grouping, partitioning and sorting look at nothing else. A string's
code is its UTF-8, which costs nothing. Every other code starts with a byte that UTF-8 never uses, and
ends itself, so that a tuple's code is its items' codes in a row. Codes are never decoded.
"""

import math
import pickle
import reprlib
import struct
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from types import NoneType
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kubereduce import columns
from kubereduce.columns import PICKLED, Column
from kubereduce.formats import arrays
from kubereduce.jobs.model import InvalidJob

Codes: TypeAlias = pa.LargeBinaryArray

# The first byte of a code, and so the order of unlike types.
_STR, _NONE, _NEGATIVE, _NUMBER, _BYTES, _DATE, _DATETIME, _TUPLE = (bytes([i]) for i in range(0xF7, 0xFF))
_NAIVE, _AWARE = _DATETIME + b"\0", _DATETIME + b"\1"
_TIME_TAGS = {pa.date32(): _DATE, pa.timestamp("us"): _NAIVE}
_END, _ESCAPED_ZERO = b"\0", b"\0\xff"

# A number is the largest float within its magnitude, then the integer that is left over.
_NUMBER_CODE = np.dtype([("tag", "u1"), ("floor", ">u8"), ("rest", ">u2")])
_LONG_REST = 0xFFFF

_KEY_TYPES = (NoneType, bool, int, float, str, bytes, datetime, date, tuple)
_NO_DATETIME = "timestamp with nanoseconds (round it), or outside the years 1 to 9999"
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = _SHORT.maxlong = 120


class BadKey(InvalidJob):
    def __init__(self, kind: object) -> None:
        super().__init__(
            f"A key cannot be of type {kind}. Use None, bool, int, float, str, bytes, date, datetime, "
            "or a tuple of those."
        )


def show_key(keys: Column, row: int) -> str:
    key = keys[row : row + 1]
    if key.type == pa.large_string() and not key.null_count:  # a Streaming job's may hold any bytes
        return _SHORT.repr(key.view(pa.large_binary())[0].as_py().decode(errors="surrogateescape"))
    return _SHORT.repr(columns.to_python(key)[0])


def from_python(keys: Sequence[Any]) -> Column:
    if type(keys[0]) is str:
        with suppress(TypeError, ValueError):
            return _from_strings(keys)
    types = set(map(type, keys))
    if types == {tuple} and (items := columns.transposed(keys)):
        return columns.tuples([from_python(item) for item in items])
    if tuple in types or not types.issubset(_KEY_TYPES):
        return columns.from_python([_plain(key) for key in keys])
    return columns.from_python(keys, types.pop() if len(types) == 1 else None)


def _from_strings(keys: Sequence[str]) -> Column:
    """Raises unless all are strings, with no zero in them. Joining them is the cheapest proof of that."""
    marks = np.flatnonzero(np.frombuffer("\0".join(keys).encode(), np.uint8) == 0)
    if len(marks) >= len(keys):
        raise ValueError
    data = "".join(keys).encode()
    bounds = np.full(len(keys) + 1, len(data))
    bounds[0], bounds[1:-1] = 0, marks - np.arange(len(keys) - 1)
    return arrays.strings(data, bounds)


def from_arrow(keys: Column) -> Column:
    """Keys that a `@batch` function made. A struct stands for a tuple."""
    kind = keys.type
    if kind in (pa.large_string(), pa.large_binary(), pa.bool_(), pa.date32(), pa.null(), PICKLED):
        return keys
    if pa.types.is_floating(kind):
        return keys.cast(pa.float64())
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return keys.cast(pa.int64())
    if pa.types.is_struct(kind) and kind.num_fields:
        items = columns.tuples([from_arrow(item) for item in keys.flatten()])
        if not keys.null_count:
            return items
        valid = keys.is_valid().to_pylist()
        return from_python([k if v else None for k, v in zip(columns.to_python(items), valid, strict=True)])
    if pa.types.is_timestamp(kind):
        try:
            keys = keys.cast(pa.timestamp("us", kind.tz))
        except pa.ArrowInvalid:
            raise BadKey(_NO_DATETIME) from None
        if kind.tz is None:
            return keys
    return from_python(keys.to_pylist())


def _plain(key: Any) -> Any:
    """The key with NumPy and pandas scalars and str subclasses made plain. Raises if it is no key."""
    if isinstance(key, np.datetime64):
        key = _plain_time(key)
    elif isinstance(key, np.generic) and not isinstance(key, np.timedelta64):
        key = key.item()
    elif isinstance(key, str) and _base_type(type(key)) is str:
        key = str.__str__(key)  # as in `_from_strings`, so that its type does not depend on its neighbours
    elif isinstance(key, datetime) and hasattr(key, "nanosecond") and key == key:  # pandas' Timestamp
        if key.nanosecond:
            raise BadKey(_NO_DATETIME)
        key = key.to_pydatetime()  # type: ignore[attr-defined]
    if _base_type(type(key)) is not tuple:
        return key
    return tuple.__new__(type(key), map(_plain, key))


def _plain_time(time: np.datetime64) -> date | None:
    """NumPy gives an integer for a time that Python has no type for."""
    if isinstance(plain := time.item(), int):
        rounded = time.astype("datetime64[us]")
        if rounded != time or isinstance(plain := rounded.item(), int):
            raise BadKey(_NO_DATETIME)
    return cast(date | None, plain)


def _base_type(kind: type) -> type:
    """A subclass, such as a named tuple, is a key if it compares as its base does."""
    if kind in _KEY_TYPES:
        return kind
    for base in _KEY_TYPES:
        if issubclass(kind, base) and kind.__eq__ is base.__eq__:
            return base
    raise BadKey(kind.__name__)


def encode(keys: Column) -> Codes:
    return _encode(keys, nested=False)


def _encode(keys: Column, nested: bool) -> Codes:
    kind = keys.type
    if kind == PICKLED:
        return pa.concat_arrays([_encode_mixture(piece, nested) for piece in columns.pieces(keys)])
    if columns.holds_tuples(keys):
        return _join(_TUPLE, *(_encode(item, nested=True) for item in keys.flatten()), _END)
    if kind == pa.null():
        return pa.repeat(_binary(_NONE), len(keys))
    if kind == pa.large_string():
        codes = _strings(keys.view(pa.large_binary()), nested)
    elif kind == pa.large_binary():
        codes = _delimited(_BYTES, keys)
    else:
        numbers = keys.view(pa.int32()) if kind == pa.date32() else keys
        numbers = numbers if kind == pa.float64() else numbers.cast(pa.int64())
        codes = _numbers((numbers.fill_null(0) if keys.null_count else numbers).to_numpy())
        codes = _join(_TIME_TAGS[kind], codes) if kind in _TIME_TAGS else codes
    return pc.if_else(keys.is_null(), _binary(_NONE), codes) if keys.null_count else codes


def _encode_mixture(column: Column, nested: bool) -> Codes:
    """Sort the keys into kinds that are alike, encode each kind in bulk, and put the codes back in place."""
    pickles = column.field(0).dictionary_encode()  # a key that repeats is worked on once
    keys = list(map(pickle.loads, pickles.dictionary.to_pylist()))
    rows: defaultdict[tuple[type, int], list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        rows[type(key), len(key) if isinstance(key, tuple) else 0].append(row)
    codes = [
        _encode_alike(_base_type(kind), [keys[row] for row in alike], nested)
        for (kind, _), alike in rows.items()
    ]
    return pa.concat_arrays(codes).take(np.argsort(np.concatenate(list(rows.values())))).take(pickles.indices)


def _encode_alike(base: type, keys: list[Any], nested: bool) -> Codes:
    if base is tuple:
        items = (_encode(columns.from_python(item), nested=True) for item in zip(*keys, strict=True))
        return _join(pa.repeat(_binary(_TUPLE), len(keys)), *items, _END)
    if base is str:
        utf8 = pa.array([key.encode(errors="surrogatepass") for key in keys], pa.large_binary())
        return _strings(utf8, nested)
    if base is int and not -(2**63) <= min(keys) <= max(keys) < 2**63:
        return pa.array(list(map(_any_integer, keys)), pa.large_binary())
    if base is datetime:
        tags = [_NAIVE if key.utcoffset() is None else _AWARE for key in keys]
        moments = _numbers(np.array(list(map(_microseconds, keys)), np.int64))
        return _join(pa.array(tags, pa.large_binary()), moments)
    return _encode(columns.from_python(keys, base), nested)


def _microseconds(moment: datetime) -> int:
    epoch = datetime(1970, 1, 1, tzinfo=None if moment.utcoffset() is None else UTC)
    return (moment - epoch) // timedelta(microseconds=1)


def _strings(utf8: Codes, nested: bool) -> Codes:
    return _delimited(_STR, utf8) if nested else utf8


def _delimited(tag: bytes, content: Codes) -> Codes:
    data = content.buffers()[2]
    if data is not None and not np.frombuffer(data, np.uint8).all():
        content = pc.replace_substring(content, _END, _ESCAPED_ZERO)
    return _join(tag, content, _END)


def _numbers(numbers: NDArray[Any]) -> Codes:
    negative = numbers < 0
    if numbers.dtype == np.float64:
        floor = np.where(np.isnan(numbers), math.nan, np.abs(numbers)).view(np.uint64)
        rest = np.zeros(len(numbers), np.uint64)
    else:
        magnitude = np.abs(numbers).view(np.uint64)
        nearest = magnitude.astype(np.float64)
        floor = nearest.view(np.uint64) - (nearest.astype(np.uint64) > magnitude)
        rest = magnitude - floor.view(np.float64).astype(np.uint64)
    flip = -negative.astype(np.uint64)  # all ones: among negatives, the larger magnitude comes first
    codes = np.empty(len(numbers), _NUMBER_CODE)
    codes["tag"], codes["floor"], codes["rest"] = (
        _NUMBER[0] - negative.view(np.uint8),
        floor ^ flip,
        rest ^ flip,
    )
    return arrays.binaries(codes.view(np.uint8).data, np.arange(len(codes) + 1) * _NUMBER_CODE.itemsize)


def _any_integer(number: int) -> bytes:
    """As `_numbers`, for integers that may not fit in 64 bits."""
    magnitude = abs(number)
    spare_bits = max(magnitude.bit_length() - sys.float_info.mant_dig, 0)
    floor = min(magnitude >> spare_bits << spare_bits, int(sys.float_info.max))
    rest = magnitude - floor
    code = struct.pack(">dH", floor, min(rest, _LONG_REST))
    if rest >= _LONG_REST:
        size = (rest.bit_length() + 7) // 8
        code += size.to_bytes(4) + rest.to_bytes(size)
    return _NEGATIVE + bytes(255 - byte for byte in code) if number < 0 else _NUMBER + code


def _binary(value: bytes) -> pa.Scalar:
    return pa.scalar(value, pa.large_binary())


def _join(*parts: Codes | bytes) -> Codes:
    return pc.binary_join_element_wise(*(_binary(p) if isinstance(p, bytes) else p for p in (*parts, b"")))
