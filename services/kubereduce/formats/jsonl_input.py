"""JSON Lines: one value on each line, as Python's `json` reads it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.formats import arrays
from kubereduce.formats.interface import Block, InputError, OnBadRecord
from kubereduce.formats.limits import MAX_JSON_DEPTH
from kubereduce.formats.line_input import read_good_lines
from kubereduce.formats.lines import Faults, Lines
from kubereduce.formats.schemas import Unfit, typed
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece

_decode = msgspec.json.Decoder().decode
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_DEPTH_STEPS = np.zeros(256, np.int8)
_DEPTH_STEPS[list(b"[{")], _DEPTH_STEPS[list(b"]}")] = 1, -1
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class JsonBlock:
    def __init__(self, path: str, lines: Lines, on_bad: OnBadRecord, seen: dict[str, pa.DataType]) -> None:
        self.path = path
        self.size = lines.size
        self._lines = lines
        self._on_bad = on_bad
        self._seen = seen  # the columns of this piece's earlier tables

    def records(self) -> tuple[Sequence[int], Sequence[Any]]:
        texts = self._lines.with_ends().to_pylist()
        values: list[Any] = []
        faults: Faults = {}
        decoding = map(_decode, texts)
        while len(values) + len(faults) < len(texts):
            try:
                values.extend(decoding)
            except (msgspec.DecodeError, RecursionError):
                index = len(values) + len(faults)
                try:  # also takes NaN, Infinity and lone surrogates, as json.dumps writes them
                    values.append(json.loads(texts[index].decode()))
                except (ValueError, RecursionError) as error:
                    faults[index] = _reason(error)
        self._lines = self._lines.less_faults(self.path, faults, self._on_bad)
        return self._lines.offsets.tolist(), values

    def table(self) -> pa.Table:
        columns = self._parsed_by_arrow() or self._parsed_by_python()
        for name, column in columns.items():
            if name not in self._seen or not pa.types.is_null(column.type):
                self._seen[name] = column.type
        absent = {name: pa.nulls(len(self._lines), kind) for name, kind in self._seen.items()}
        table = absent | {
            name: column for name, column in columns.items() if not pa.types.is_null(column.type)
        }
        if not table:  # empty objects are rows all the same
            return pa.Table.from_arrays([pa.nulls(len(self._lines))], [""]).select([])
        return pa.Table.from_arrays(list(table.values()), list(table))

    def locate(self, index: int) -> str:
        return f"{self.path} at offset {self._lines.offsets[index]}"

    def _parsed_by_arrow(self) -> dict[str, pa.Array] | None:
        """None unless each line is one object, and Arrow keeps every value as it is."""
        text = pc.ascii_trim(arrays.strings(self._lines.data, self._lines.bounds), " \t\r\n")
        if not pc.all(pc.and_(pc.starts_with(text, "{"), pc.ends_with(text, "}"))).as_py():
            return None
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            strings = [(name, kind) for name, kind in self._seen.items() if kind == pa.string()]
            table = _read_json(self._lines.data, pa.schema(strings))
            unguessed = pa.schema(list(_with_strings(pa.struct(table.schema))))
            if unguessed != table.schema:
                table = _read_json(self._lines.data, unguessed)
            table.validate(full=True)
            columns = {name: table[name].combine_chunks() for name in table.column_names}
            if table.num_rows == len(self._lines) and not any(map(_may_be_rounded, columns.values())):
                return columns
        return None

    def _parsed_by_python(self) -> dict[str, pa.Array]:
        rows = [value if isinstance(value, dict) else {"value": value} for value in self.records()[1]]
        columns = {}
        for name in dict.fromkeys(chain.from_iterable(rows)):
            try:
                columns[name] = typed(list(map(dict.get, rows, repeat(name))))
            except Unfit as problem:
                raise InputError(
                    f"{self.locate(0)} and after: the field {name!r} {problem}, so it cannot be a column "
                    "of a @batch table; use a mapper that takes one record at a time"
                ) from None
        return columns


def read_jsonl(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    seen: dict[str, pa.DataType] = {}
    for lines in read_good_lines(piece, spec.encoding, block_bytes, on_bad):
        lines = lines.only(~lines.blank(""))
        lines = lines.less_faults(piece.path, _too_deep(lines), on_bad)
        if len(lines):
            yield JsonBlock(piece.path, lines, on_bad, seen)


def _too_deep(lines: Lines) -> Faults:
    faults = {}
    for index in np.flatnonzero(np.diff(lines.bounds) > 2 * MAX_JSON_DEPTH).tolist():
        line = lines.data[lines.bounds[index] : lines.bounds[index + 1]]
        if len(line.translate(None, _NOT_BRACKETS)) > MAX_JSON_DEPTH:
            brackets = np.frombuffer(_STRING.sub(b"", line).translate(None, _NOT_BRACKETS), np.uint8)
            if np.cumsum(_DEPTH_STEPS[brackets], dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH:
                faults[index] = f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
    return faults


def _reason(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return f"the JSON cannot be read: {str(error).partition(';')[0]}"
    where = f"{error.msg}, character {error.pos + 1}"
    return f"the line is not JSON ({where}); JSONL has one whole value on each line"


def _read_json(data: bytes, known: pa.Schema) -> pa.Table:
    import pyarrow.json

    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pyarrow.json.read_json(pa.BufferReader(data), reading, pyarrow.json.ParseOptions(known))


def _with_strings(kind: pa.DataType) -> pa.DataType:
    """Arrow takes strings that look like times for times."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _with_strings(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_with_strings(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _may_be_rounded(column: pa.Array) -> bool:
    """Arrow makes floats of integers that pass 64 bits or share a column with floats."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(column.flatten())
    return bool(pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53)
