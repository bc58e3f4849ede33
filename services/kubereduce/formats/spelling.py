"""Columns as text, in bulk, spelt exactly as `json.dumps(ensure_ascii=False)` spells their values.

Every result is a large binary array of UTF-8.
"""

import json
from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.formats import arrays
from kubereduce.formats.arrays import literal
from kubereduce.formats.interface import InputError

_TEXT = pa.large_binary()
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_SEPARATOR = "\0kubereduce\0"
_SPELT_SEPARATOR = json.dumps(_SEPARATOR).encode()


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Row by row; null where any part is."""
    arguments = [literal(part) if isinstance(part, bytes) else part for part in parts]
    return pc.binary_join_element_wise(*arguments, literal(b""))


def filled(text: pa.Array, filler: bytes) -> pa.Array:
    return pc.coalesce(text, literal(filler)) if text.null_count else text


def holding(text: pa.Array, characters: bytes) -> pa.Array | None:
    """Which rows hold any of the characters, or None if none does."""
    data = arrays.contents(text).to_pybytes()
    if not (found := [f"\\x{character:02x}" for character in characters if character in data]):
        return None
    return pc.and_kleene(pc.match_substring_regex(text, f"[{''.join(found)}]"), text.is_valid())


def plain_text(column: Column, breakers: bytes = b"", bare_dates: bool = False) -> pa.Array:
    """Strings and bytes as they are, unless they hold a breaker; None as null; the rest as JSON."""
    column = _unpacked(column)
    if column.type in _STRINGS or column.type in _BYTES:
        text = column.cast(_TEXT)
        if (broken := holding(text, breakers)) is None:
            return text
        whole = column.cast(pa.large_string() if column.type in _STRINGS else _TEXT)
        return pc.replace_with_mask(text, broken, json_text(whole.filter(broken)))
    if _is_spelt_in_bulk(column.type) and not (bare_dates and column.type == pa.date32()):
        return json_text(column)
    values = columns.to_python(column)
    bare = (str, bytes, np.datetime64, date, time, Decimal) if bare_dates else (str, bytes, Decimal)
    spelt: list[bytes | None] = list(_dump_each(values))
    if any(issubclass(kind, (*bare, type(None))) for kind in set(map(type, values))):
        for index, value in enumerate(values):
            if value is None:
                spelt[index] = None
            elif isinstance(value, bare) and (raw := _bare(value, breakers)) is not None:
                spelt[index] = raw
    return pa.array(spelt, _TEXT)


def json_text(column: Column) -> pa.Array:
    """None stays null, so that the caller can tell it."""
    column = _unpacked(column)
    kind = column.type
    if not _is_spelt_in_bulk(kind):
        values = columns.to_python(column)
        spelt = zip(values, _dump_each(values), strict=True)
        return pa.array([None if value is None else text for value, text in spelt], _TEXT)
    if kind in _STRINGS:
        return _strings(column.cast(pa.large_string()))
    if pa.types.is_floating(kind):
        return _floats(column.cast(pa.float64()))
    if pa.types.is_struct(kind):
        return _structs(column)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return _lists(column)
    text = column.cast(pa.large_string()).view(_TEXT)
    return joined(b'"', text, b'"') if kind == pa.date32() else text


def _unpacked(column: Column) -> Column:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _is_spelt_in_bulk(kind: pa.DataType) -> bool:
    types = pa.types
    if types.is_struct(kind):
        return bool(kind != columns.PICKLED and kind.num_fields)
    simple = (types.is_integer, types.is_floating, types.is_boolean, types.is_null, types.is_date32)
    return kind in _STRINGS or any(test(kind) for test in (*simple, types.is_list, types.is_large_list))


def _strings(column: Column) -> pa.Array:
    text = column.view(_TEXT)
    quoted = joined(b'"', text, b'"')
    if (special := holding(text, b'"\\' + bytes(range(32)))) is None:
        return quoted
    return _respelt(quoted, special, column)


def _floats(column: Column) -> pa.Array:
    """Arrow finds the same digits as Python, and in this range lays them out alike, but for ".0"."""
    text = column.cast(pa.large_string()).view(_TEXT)
    if not len(column):
        return text
    numbers = np.abs(np.frombuffer(column.buffers()[1], np.float64, len(column), 8 * column.offset))
    with np.errstate(invalid="ignore"):
        whole = numbers == np.floor(numbers)
        unlike = ~((numbers >= 1e-4) & (numbers < 1e10) | (numbers == 0))
    if whole.any():
        text = joined(text, pc.if_else(arrays.flags(whole), literal(b".0"), literal(b"")))
    return _respelt(text, pc.and_(arrays.flags(unlike), column.is_valid()), column) if unlike.any() else text


def _structs(column: Column) -> pa.Array:
    is_tuple = columns.holds_tuples(column)
    parts: list[pa.Array | bytes] = []
    for field, item in zip(column.type, column.flatten(), strict=True):
        label = b"" if is_tuple else _dump(field.name) + b": "
        opening = b", " if parts else b"[" if is_tuple else b"{"
        parts += [opening + label, filled(json_text(item), b"null")]
    return _null_where_null(column, joined(*parts, b"]" if is_tuple else b"}"))


def _lists(column: Column) -> pa.Array:
    offsets = column.offsets.cast(pa.int64())
    first, last = offsets[0], offsets[-1]
    items = filled(json_text(column.values[first.as_py() : last.as_py()]), b"null")
    lists = pa.LargeListArray.from_arrays(pc.subtract(offsets, first), items)
    return _null_where_null(column, joined(b"[", pc.binary_join(lists, literal(b", ")), b"]"))


def _null_where_null(column: Column, text: pa.Array) -> pa.Array:
    return pc.if_else(column.is_valid(), text, pa.nulls(1, _TEXT)[0]) if column.null_count else text


def _respelt(text: pa.Array, where: pa.Array, column: Column) -> pa.Array:
    return pc.replace_with_mask(text, where, pa.array(_dump_each(column.filter(where).to_pylist()), _TEXT))


def _bare(value: Any, breakers: bytes) -> bytes | None:
    try:
        raw = (
            value
            if isinstance(value, bytes)
            else str.encode(value if isinstance(value, str) else _plain(value))
        )
    except (UnicodeEncodeError, TypeError):  # a lone surrogate, which only JSON can spell; or not a time
        return None
    return None if any(breaker in raw for breaker in breakers) else raw


def _dump_each(values: Sequence[Any]) -> list[bytes]:
    """One call for all, with a separator between them: most of a call's cost is its set-up."""
    separated = [_SEPARATOR] * (2 * len(values) - 1)
    separated[::2] = values
    text = _dump(separated)
    if text.count(_SPELT_SEPARATOR) == len(values) - 1:  # no value holds one
        return text[1:-1].split(b", %b, " % _SPELT_SEPARATOR)
    return list(map(_dump, values))


def _dump(value: Any) -> bytes:
    try:
        try:
            text = _encode(value)
        except TypeError:  # `default` is not asked about a dict's keys
            text = _encode(_with_plain_keys(value))
        return text.encode(errors="backslashreplace")
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"cannot write the output as text: {error}; "
            "yield strings, numbers, dates, lists and dicts, or use --output-format pairs"
        ) from None


def _encode(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, check_circular=False, default=_plain)


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_with_plain_keys, value))
    if not isinstance(value, dict):
        return value
    plain = {
        _plain(key) if isinstance(key, date | time | np.generic) else key: _with_plain_keys(item)
        for key, item in value.items()
    }
    if len(plain) < len(value):
        raise ValueError(f"two keys of a dict would be spelt alike: {list(value)!r:.200}")
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="surrogateescape")
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")
