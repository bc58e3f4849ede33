"""A CSV file's header: its names, its delimiter, and where the rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from copy import copy
from itertools import chain, dropwhile, islice, pairwise, takewhile, tee
from typing import NamedTuple

from msgspec.structs import replace

from kubereduce.formats.interface import InputError
from kubereduce.formats.line_input import read_lines
from kubereduce.sizes import KIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece

TITLE_REMEDY = "if a title is above the header, drop it with --skip-rows"
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_DECLARATION = re.compile(r"sep=([ -~\t])\r?\n?")  # a first line that Excel understands
_LONGEST_TITLE = 4 * KIB


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    end: int


class _Line(NamedTuple):
    text: str
    offset: int
    end: int
    fault: str | None


def check_delimiter(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter must be one ASCII character other than a quote, not {delimiter!r}")
    return delimiter


def read_header(piece: Piece, spec: JobSpec) -> Header | None:
    """None if the file has no rows at all."""
    lines = dropwhile(_is_blank, islice(_lines(piece, spec.encoding), spec.skip_rows, None))
    first = next(lines, None)
    delimiter = spec.delimiter
    if first and (declared := _DECLARATION.fullmatch(first.text)):
        delimiter = delimiter or declared[1]
        first = next(dropwhile(_is_blank, lines), None)
    if first is None:
        return None
    where = f"{piece.path} at offset {first.offset}"
    (ahead,) = tee(chain([first], lines), 1)
    candidates = [check_delimiter(delimiter)] if delimiter else list(_DELIMITERS)
    readings = [header for candidate in candidates if (header := _parse(copy(ahead), candidate))]
    header = _choose(readings, where)
    for line in takewhile(lambda line: line.offset < header.end, copy(ahead)):
        if line.fault:
            raise InputError(f"{piece.path} at offset {line.offset}: {line.fault}")
    if not delimiter and len(header.names) == 1:
        near = takewhile(lambda line: line.offset < header.end + _LONGEST_TITLE, ahead)
        _check_one_column(
            [line.text for line in near if line.offset >= header.end and not _is_blank(line)], where
        )
    _check_names(header.names, where)
    return header


def _lines(piece: Piece, encoding: str) -> Iterator[_Line]:
    for lines, faults in read_lines(replace(piece, start=0, end=1), encoding, 64 * KIB, beyond=True):
        for index in range(len(lines)):
            text = lines.data[lines.bounds[index] : lines.bounds[index + 1]].decode()
            end = lines.offsets[index + 1] if index + 1 < len(lines) else lines.end
            yield _Line(text, int(lines.offsets[index]), int(end), faults.get(index))


def _is_blank(line: _Line) -> bool:
    return not line.text.strip(" \t\r\n,;")


def _parse(lines: Iterator[_Line], delimiter: str) -> Header | None:
    again = copy(lines)
    reader = csv.reader((line.text for line in lines), delimiter=delimiter, strict=True)
    try:
        names = next(reader)
    except csv.Error:
        return None
    return Header(names, delimiter, next(islice(again, reader.line_num - 1, None)).end)


def _choose(readings: list[Header], where: str) -> Header:
    if not readings:
        raise InputError(f"{where}: the header's quotes are broken, or it is not a header; {TITLE_REMEDY}")
    likely = [header for header in readings if len(header.names) > 1] or readings[:1]
    likely = [header for header in likely if '"' not in "".join(header.names)] or likely
    if len(likely) > 1:
        found = " and ".join(_DELIMITERS[header.delimiter] for header in likely)
        raise InputError(f"{where}: the header has both {found}; choose with --delimiter, or, {TITLE_REMEDY}")
    return likely[0]


def _check_one_column(rows: list[str], where: str) -> None:
    """The first row, or two rows together, may show a table below. A comma makes a row too long anyway."""
    rows = list(takewhile(lambda row: row.count('"') % 2 == 0, rows))  # up to a cell of several lines
    for delimiter in ";\t":
        cut = [(delimiter in row and not row.startswith('"')) or f'"{delimiter}"' in row for row in rows]
        if any(map(all, pairwise([True, *cut]))):
            raise InputError(
                f"{where}: the header has one column, but rows below have {_DELIMITERS[delimiter]}; "
                f"{TITLE_REMEDY}; if there is one column, pass --delimiter ,"
            )


def _check_names(names: list[str], where: str) -> None:
    if len(names) > 1 and not any(names[1:]):
        raise InputError(f"{where}: only the first column of the header has a name; {TITLE_REMEDY}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1 and not name:
        raise InputError(
            f"{where}: {count} columns of the header have no name; name them, or, {TITLE_REMEDY}"
        )
    if count > 1:
        raise InputError(f"{where}: the column name {name!r} is repeated in the header; rename one of them")
