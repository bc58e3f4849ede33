"""CSV rows from any range of a file. csv_quotes finds the rows, and Arrow cuts them into fields."""

import codecs
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv
from msgspec.structs import replace

from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.formats.csv_header import TITLE_REMEDY, Header, read_header
from kubereduce.formats.csv_quotes import group_lines, proven_row_start
from kubereduce.formats.interface import BadRecord, Block, OnBadRecord
from kubereduce.formats.line_input import read_lines
from kubereduce.formats.lines import Faults, Lines, concat
from kubereduce.formats.names import codec_of
from kubereduce.formats.row_dicts import Rows, row_dicts
from kubereduce.sizes import KIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece

_Supply = Iterator[tuple[Lines, Faults]]


@dataclass(slots=True)
class CsvBlock:
    path: str
    size: int
    offsets: Offsets
    rows: pa.Table

    def records(self) -> tuple[Sequence[int], Rows]:
        cells = [column.to_pylist() for column in self.rows.columns]
        return self.offsets.tolist(), row_dicts(self.rows.column_names, cells, len(self.offsets))

    def table(self) -> pa.Table:
        return self.rows

    def locate(self, index: int) -> str:
        return f"{self.path} at offset {self.offsets[index]}"


def read_csv(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    end = sys.maxsize if codec_of(piece.path) else piece.end
    header = read_header(piece, spec)
    if header is None or end <= header.end:
        return
    start, supply = _from_a_row_start(piece, spec.encoding, block_bytes, header)
    for lines, starts, faults in _whole_rows(supply, header.delimiter, start, end):
        row_of_line = np.cumsum(starts) - 1
        firsts = np.flatnonzero(starts)
        offsets = lines.offsets[firsts]
        good = (offsets >= piece.start) & (offsets < end) & ~lines.blank(header.delimiter)[firsts]
        reasons = {int(row_of_line[line]): why for line, why in faults.items() if good[row_of_line[line]]}
        good[list(reasons)] = False
        table, misfits = _parse(lines.only(good[row_of_line]).data, header)
        parsed = np.flatnonzero(good)
        good[parsed[list(misfits)]] = False
        reasons |= {int(parsed[index]): why for index, why in misfits.items()}
        for bad in _bad_records(piece.path, lines, firsts, reasons):
            on_bad(bad)
        if table.num_rows:
            yield CsvBlock(piece.path, lines.size, offsets[good], table)


def _from_a_row_start(piece: Piece, encoding: str, block_bytes: int, header: Header) -> tuple[int, _Supply]:
    """Where a row is known to start, and lines from there or before. Where the piece may start inside
    quotes, that is further back."""
    start, step = piece.start, 4 * KIB
    while True:
        supply = read_lines(replace(piece, start=start), encoding, block_bytes, beyond=True)
        if start <= header.end:
            return header.end, supply
        seen: deque[tuple[Lines, Faults]] = deque()
        proven = proven_row_start(_keeping(supply, seen), header.delimiter, piece.start)
        if proven is not None:
            return proven, chain((seen.popleft() for _ in range(len(seen))), supply)
        start, step = max(header.end, start - step), step * 4


def _keeping(supply: _Supply, seen: deque[tuple[Lines, Faults]]) -> Iterator[Lines]:
    for lines, faults in supply:
        seen.append((lines, faults))
        yield lines


def _whole_rows(
    supply: _Supply, delimiter: str, start: int, end: int
) -> Iterator[tuple[Lines, Mask, Faults]]:
    """Runs of lines from the row at `start` to the row at `end`, which start rows, and their faults."""
    held: list[Lines] = []
    undecoded: dict[int, str] = {}  # by offset
    while True:
        wanted = max(1, sum(len(lines.data) for lines in held))  # doubling keeps a long row linear
        for lines, faults in supply:
            undecoded |= {int(lines.offsets[index]): why for index, why in faults.items()}
            held.append(lines.only(lines.offsets >= start))
            if (wanted := wanted - len(lines.data)) <= 0:
                break
        if not held:
            return
        lines = concat(held)
        starts, faults = group_lines(lines, delimiter, is_last=wanted > 0)
        settled = np.arange(len(lines)) < len(starts)
        following = lines.end if len(starts) == len(lines) else int(lines.offsets[len(starts)])
        for offset in [offset for offset in undecoded if start <= offset < following]:
            faults[int(np.searchsorted(lines.offsets, offset))] = undecoded.pop(offset)
        if len(starts):
            yield lines.only(settled), starts, faults
        if following >= end:
            return
        held = [] if len(starts) == len(lines) else [lines.only(~settled)]
        if held and len(starts):
            held[0].size = 0


def _parse(data: bytes, header: Header) -> tuple[pa.Table, dict[int, str]]:
    """The rows that fit the header, and why the others do not, by index."""
    misfits: dict[int, str] = {}
    guard = int(not data or data.startswith(codecs.BOM_UTF8))  # Arrow would refuse the one and drop the other

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        misfits[row.number - 1 - guard] = (
            f"the row has {row.actual_columns} fields and the header has {row.expected_columns}; "
            f"quote fields that hold {header.delimiter!r}, or name another --delimiter; {TITLE_REMEDY}"
        )
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" * guard + data),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 2, column_names=header.names, skip_rows=guard
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            quote_char='"' if b'"' in data else False,
            newlines_in_values=True,
            invalid_row_handler=skip,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(header.names, pa.large_string()), null_values=[]
        ),
    )
    return table, misfits


def _bad_records(path: str, lines: Lines, firsts: Offsets, reasons: dict[int, str]) -> Iterator[BadRecord]:
    for row in sorted(reasons):
        following = firsts[row + 1] if row + 1 < len(firsts) else len(lines)
        yield lines.bad_record(path, firsts[row], reasons[row], following - firsts[row])
