"""CSV rows from any range of a file. csv_rows finds the rows, and csv_cells cuts them."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from kubereduce.formats.arrays import Offsets
from kubereduce.formats.csv_cells import Cells
from kubereduce.formats.csv_header import TITLE_REMEDY, Header, read_header
from kubereduce.formats.csv_rows import group_lines, proven_row_start
from kubereduce.formats.interface import Block, OnBadRecord
from kubereduce.formats.line_input import read_lines
from kubereduce.formats.lines import Faults, Lines, concat
from kubereduce.formats.names import codec_of
from kubereduce.formats.row_dicts import Rows, row_dicts
from kubereduce.sizes import KIB, MIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece

_MAX_BLOCK_BYTES = MIB  # working out quotes takes tens of bytes for each
_Supply = Iterator[tuple[Lines, Faults]]


@dataclass(slots=True)
class CsvBlock:
    path: str
    size: int
    offsets: Offsets
    names: list[str]
    cells: Cells

    def records(self) -> tuple[Sequence[int], Rows]:
        return self.offsets.tolist(), row_dicts(self.names, self.cells.by_row(len(self.names)))

    def table(self) -> pa.Table:
        return pa.Table.from_arrays(self.cells.by_column(len(self.names)), self.names)

    def locate(self, index: int) -> str:
        return f"{self.path} at offset {self.offsets[index]}"


def read_csv(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    end = sys.maxsize if codec_of(piece.path) else piece.end
    header = read_header(piece, spec)
    if header is None or end <= header.end:
        return
    start, supply = _from_a_row_start(piece, spec.encoding, min(block_bytes, _MAX_BLOCK_BYTES), header)
    for rows, faults in _whole_rows(supply, header.delimiter, start, end):
        good = (rows.offsets >= piece.start) & (rows.offsets < end) & ~rows.blank(header.delimiter)
        reasons = {row: why for row, why in faults.items() if good[row]}
        good[list(reasons)] = False
        cells = Cells(rows.only(good), header.delimiter)
        if (unfit := cells.in_each_row != len(header.names)).any():
            for row, count in zip(np.flatnonzero(good)[unfit], cells.in_each_row[unfit], strict=True):
                reasons[row], good[row] = _misfit(count, header), False
            cells = Cells(rows.only(good), header.delimiter)
        for row in sorted(reasons):
            on_bad(rows.bad_record(piece.path, row, reasons[row]))
        if good.any():
            yield CsvBlock(piece.path, rows.size, rows.offsets[good], header.names, cells)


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


def _whole_rows(supply: _Supply, delimiter: str, start: int, end: int) -> _Supply:
    """From the row at `start` to the row at `end`, with the lines of a row joined into one."""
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
            row_of_line = np.cumsum(starts) - 1
            yield lines.only(settled).joined(starts), {int(row_of_line[i]): why for i, why in faults.items()}
        if following >= end:
            return
        held = [] if len(starts) == len(lines) else [lines.only(~settled)]
        if held and len(starts):
            held[0].size = 0


def _misfit(fields: int, header: Header) -> str:
    return (
        f"the row has {fields} fields and the header has {len(header.names)}; "
        f"quote fields that hold {header.delimiter!r}, or name another --delimiter; {TITLE_REMEDY}"
    )
