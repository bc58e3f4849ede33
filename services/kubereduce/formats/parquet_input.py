"""Parquet: a piece holds the row groups whose middle is in its range."""

import base64
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.columns import listed
from kubereduce.formats.interface import InputError, OnBadRecord
from kubereduce.formats.names import codec_of
from kubereduce.formats.opening import open_piece
from kubereduce.formats.row_dicts import Rows, row_dicts
from kubereduce.formats.sources import open_source
from kubereduce.sizes import MIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece

# Under --partition-by, other tools take that column from the folder's name and refuse a second copy.
# We keep its value, with its type, in the file's metadata.
_FOLDER_COLUMN = b"kubereduce.folder_column"
_FIRST_ROWS, _MAX_ROWS = 1024, 65_536


@dataclass(slots=True)
class ParquetBlock:
    path: str
    size: int
    first_row: int
    rows: pa.RecordBatch

    def records(self) -> tuple[Sequence[int], Rows]:
        names, count = self.rows.schema.names, self.rows.num_rows
        rows = zip(*map(self._cells, names), strict=True) if names else [()] * count
        return range(self.first_row, self.first_row + count), row_dicts(names, rows)

    def table(self) -> pa.Table:
        return pa.Table.from_batches([self.rows])

    def locate(self, index: int) -> str:
        return f"{self.path} at row {self.first_row + index}"

    def _cells(self, name: str) -> list[Any]:
        column = self.rows.column(name)
        if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
            with suppress(pa.ArrowInvalid):  # plain datetimes wherever they are exact
                column = column.cast(pa.timestamp("us", column.type.tz))
        try:
            return listed(column, maps_as_pydicts="strict" if "map<" in str(column.type) else None)
        except (ValueError, OverflowError, KeyError) as error:
            raise InputError(
                f"{self.locate(0)} and after: the column {name!r} has a value that Python cannot hold "
                f"({error}); read it with a @batch mapper"
            ) from None


def read_parquet(
    piece: Piece, spec: JobSpec | None, block_bytes: int, on_bad: OnBadRecord | None
) -> Iterator[ParquetBlock]:
    with ExitStack() as stack:
        stored = stack.enter_context(_inflated(piece) if codec_of(piece.path) else open_piece(piece))
        try:
            file = pq.ParquetFile(
                stored,
                buffer_size=MIB,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's 9999-12-31 wraps round to 1816
            )
            yield from _blocks(file, piece, block_bytes)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError, OSError) as error:
            if (type(error) is not OSError and isinstance(error, OSError)) or getattr(error, "errno", None):
                raise  # the disk or the server failed, not the data
            raise InputError(f"{piece.path} is cut short, damaged or not Parquet: {error}") from None


def folder_column_note(name: str, value: pa.Array) -> dict[bytes, bytes]:
    row = pa.RecordBatch.from_arrays([value], [name])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, row.schema) as writer:
        writer.write_batch(row)
    return {_FOLDER_COLUMN: base64.b64encode(sink.getvalue())}


def _blocks(file: pq.ParquetFile, piece: Piece, block_bytes: int) -> Iterator[ParquetBlock]:
    names = file.schema_arrow.names
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{piece.path}: the column name {name!r} is repeated; rename one of them")
    note = (file.metadata.metadata or {}).get(_FOLDER_COLUMN)
    constant = note and pa.ipc.open_stream(base64.b64decode(note)).read_next_batch()
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    all_rows = sum(group.num_rows for group in groups)
    first_row, rows_at_once = 0, _FIRST_ROWS
    for index, group in enumerate(groups):
        # By rows, which track bytes closely enough and need no look at each column's place.
        middle = piece.file_size * (2 * first_row + group.num_rows) // max(1, 2 * all_rows)
        if group.num_rows and piece.start <= middle < piece.end:
            row = first_row
            most = min(_MAX_ROWS, max(1, block_bytes * group.num_rows // max(1, group.total_byte_size)))
            for rows in file.iter_batches(min(most, rows_at_once), [index], use_threads=False):
                # A repeated value is stored once, so only decoded rows show their real size.
                rows_at_once = max(1, block_bytes * rows.num_rows // max(1, rows.nbytes))
                file.reader.set_batch_size(min(most, rows_at_once))
                if constant and constant.schema[0].name not in names:
                    rows = rows.append_column(constant.schema[0], pa.repeat(constant[0][0], rows.num_rows))
                size = piece.file_size * rows.num_rows // all_rows
                yield ParquetBlock(piece.path, size, row, rows)
                row += rows.num_rows
            if row != first_row + group.num_rows:
                raise pa.ArrowInvalid(f"a row group has {row - first_row} of its {group.num_rows} rows")
        first_row += group.num_rows


def _inflated(piece: Piece) -> IO[bytes]:
    """Parquet is read from its end, so a compressed file is first unpacked to the disk."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with open_source(piece) as source:
        while block := source.read(MIB):
            file.write(block)
    return file
