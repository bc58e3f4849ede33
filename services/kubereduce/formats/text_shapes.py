"""Text output keeps no types, so tasks note the shape of their pairs. One plain shape reads back exactly."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import pyarrow as pa

from kubereduce.columns import Column

LineParser = Callable[[str], tuple[Any, Any]]


def pair_of_line(line: str) -> tuple[str, str | None]:
    key, tab, value = line.partition("\t")
    return key, value if tab else None


def shape_of(keys: Column, values: Column) -> str:
    return f"{_kind(keys)} {_kind(values)}"


def parser_for(shapes: Collection[str]) -> LineParser | None:
    """None where a line could stand for several pairs."""
    shape, *others = shapes or ["none none"]
    key_kind, value_kind = shape.split()
    if others or "other" in (key_kind, value_kind):
        return None
    key, value = _PARSERS[key_kind], _PARSERS[value_kind]
    if "none" in (key_kind, value_kind):
        return lambda line: (key(line), value(line))

    def parse(line: str) -> tuple[Any, Any]:
        before, _, after = line.partition("\t")
        return key(before), value(after)

    return parse


def _kind(column: Column) -> str:
    kind = column.type
    if column.null_count:
        return "none" if column.null_count == len(column) else "other"
    if kind in (pa.string(), pa.large_string()):
        return "string"
    return "number" if pa.types.is_integer(kind) or kind in (pa.float64(), pa.bool_()) else "other"


def _string(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"') and not set(json.loads(text)).isdisjoint("\t\r\n"):
            raise TypeError(
                f"{text} may be a string with a line break or a tab, or its JSON: text output spells both "
                'alike. Run with output_format="pairs".'
            )
    return text


_PARSERS: dict[str, Callable[[str], Any]] = {"string": _string, "number": json.loads, "none": lambda _: None}
