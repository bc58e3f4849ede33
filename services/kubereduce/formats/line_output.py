"""The output formats with one line for each pair: text, JSONL, and lines that a job made itself."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.columns import Column
from kubereduce.formats import arrays
from kubereduce.formats.spelling import filled, joined, json_text, plain_text
from kubereduce.formats.staged import StagedFile
from kubereduce.tasks import Part

Layout = Callable[[Column, Column], pa.Array]
_ROWS_AT_ONCE = 32_768  # the copies stay in the processor's cache


def text_lines(keys: Column, values: Column) -> pa.Array:
    if pa.types.is_null(keys.type) or pa.types.is_null(values.type):
        alone = values if pa.types.is_null(keys.type) else keys
        return joined(filled(plain_text(alone, b"\r\n"), b"null"), b"\n")
    value_text = plain_text(values, b"\r\n")
    lines = joined(plain_text(keys, b"\t\r\n"), b"\t", value_text, b"\n")
    if not lines.null_count:
        return lines
    return pc.coalesce(
        lines, joined(filled(pc.coalesce(value_text, plain_text(keys, b"\r\n")), b"null"), b"\n")
    )


def json_lines(keys: Column, values: Column) -> pa.Array:
    value_text = filled(json_text(values), b"null")
    lines = joined(b'{"key": ', json_text(keys), b', "value": ', value_text, b"}\n")
    return pc.coalesce(lines, joined(value_text, b"\n")) if lines.null_count else lines


def raw_lines(keys: Column, values: Column) -> pa.Array:
    return values.cast(pa.large_binary())


class LineWriter:
    def __init__(self, layout: Layout, path: str, name: str) -> None:
        self._layout = layout
        self._file = StagedFile(path, name)

    def write(self, keys: Column, values: Column) -> None:
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            lines = self._layout(keys.slice(start, _ROWS_AT_ONCE), values.slice(start, _ROWS_AT_ONCE))
            self._file.write(arrays.contents(lines))

    def finish(self) -> list[Part]:
        return [self._file.finish()]

    def abort(self) -> None:
        self._file.abort()
