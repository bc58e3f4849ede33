"""Pairs as named columns: `key`, and `value` or the fields of a dict. Pure."""

from itertools import chain, repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.formats.interface import InputError
from kubereduce.formats.spelling import plain_text

Cells = Column | list[Any]

_OWN_KEY = "value.key"  # a dict's field named "key", beside the pair's key


def spread(keys: Column, values: Column) -> dict[str, Cells]:
    """Keys that are all None make no column, and so do values."""
    fields = _fields(values)
    if _all_none(keys):
        return fields
    if "key" not in fields:
        return {"key": keys, **fields}
    if _OWN_KEY in fields:
        raise InputError(f"a dict with the fields 'key' and {_OWN_KEY!r} cannot be written beside a key")
    rows = list(zip(columns.to_python(keys), as_list(fields["key"]), strict=True))
    fields["key"] = [None if key is None else own for key, own in rows]
    renamed = {_OWN_KEY if name == "key" else name: cells for name, cells in fields.items()}
    return {"key": [own if key is None else key for key, own in rows], **renamed}


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else columns.to_python(cells)


def as_text(cells: Cells) -> pa.Array:
    """As in a CSV file or a folder's name; None is null."""
    return plain_text(columns.from_python(cells) if isinstance(cells, list) else cells, bare_dates=True)


def _all_none(column: Column) -> bool:
    if column.type == columns.PICKLED:
        return all(value is None for value in columns.to_python(column))
    return bool(pc.count(column).as_py() == 0)


def _fields(values: Column) -> dict[str, Cells]:
    if values.type == columns.PICKLED:
        return _fields_of_objects(columns.to_python(values))
    if pa.types.is_struct(values.type) and not columns.holds_tuples(values):
        return dict(zip(values.type.names, values.flatten(), strict=True))
    return {} if _all_none(values) else {"value": values}


def _fields_of_objects(values: list[Any]) -> dict[str, Cells]:
    rows = [
        value if isinstance(value, dict) else {} if value is None else {"value": value} for value in values
    ]
    names = dict.fromkeys(chain.from_iterable(rows))
    if set(map(type, names)) - {str}:
        return _fields_of_objects(list(map(_with_names, rows)))
    return {name: list(map(dict.get, rows, repeat(name))) for name in names}


def _with_names(row: dict[Any, Any]) -> dict[str, Any]:
    names = [(name or b"").decode(errors="backslashreplace") for name in as_text(list(row)).to_pylist()]
    named = dict(zip(names, row.values(), strict=True))
    if len(named) < len(row):
        raise InputError(f"two keys of a dict would be one column of the output: {list(row)!r:.200}")
    return named
