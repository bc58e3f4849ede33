"""One CSV or Parquet file with one schema: writing it, and reading it back to widen it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.formats import arrays, schemas, storage
from kubereduce.formats.spelling import filled, holding, joined
from kubereduce.formats.spreading import Cells, as_list, as_text
from kubereduce.formats.staged import StagedFile
from kubereduce.sizes import MIB
from kubereduce.tasks import Part, Piece

_ROW_GROUP_BYTES = 32 * MIB
_BLANK_ROW = r"^([ \t]*)([ \t,]*\n)"


class CsvFile:
    """As Python's csv module writes it, with LF. Every column is text."""

    def __init__(self, file: StagedFile, schema: pa.Schema, folder_column: str | None) -> None:
        self._file = file
        names = [name.encode() for name in schema.names]
        self._write_rows([arrays.binaries(name, np.array([0, len(name)])) for name in names], b";\t")

    @staticmethod
    def column(cells: Cells) -> pa.Array:
        return as_text(cells)

    @staticmethod
    def read(part: Part, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        import pyarrow.csv

        with storage.open_file(part.path) as file:
            yield from pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=part.row_bytes + 1,  # Arrow needs a whole row in a block
                    column_names=schema.names,
                    skip_rows_after_names=1,
                ),
                pyarrow.csv.ParseOptions(newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=schema, null_values=[]),
            )

    def write(self, rows: pa.RecordBatch) -> None:
        self._write_rows(rows.columns, b"")

    def close(self) -> None:
        pass

    def _write_rows(self, texts: list[pa.Array], doubtful: bytes) -> None:
        parts: list[pa.Array | bytes] = []
        for text in texts:
            parts += [_quoted(filled(text, b""), b',"\r\n' + doubtful), b","]
        lines = joined(*parts[:-1], b"\n")
        if pc.any(pc.match_substring_regex(lines, _BLANK_ROW)).as_py():  # or readers would skip it
            lines = pc.replace_substring_regex(lines, _BLANK_ROW, r'"\1"\2')
        self._file.write(arrays.contents(lines))


class ParquetFile:
    def __init__(self, file: StagedFile, schema: pa.Schema, folder_column: str | None) -> None:
        import pyarrow.parquet as pq

        self._folder_column = folder_column if folder_column in schema.names and len(schema) > 1 else None
        self._names = [name for name in schema.names if name != self._folder_column]
        stored = pa.schema([schema.field(name).remove_metadata() for name in self._names])
        self._writer = pq.ParquetWriter(pa.PythonFile(file, "w"), stored, write_page_checksum=True)
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_bytes = 0

    @staticmethod
    def column(cells: Cells) -> pa.Array:
        if isinstance(cells, list) or cells.type == columns.PICKLED:
            return schemas.typed(as_list(cells))
        if columns.holds_tuples(cells):
            items = list(map(ParquetFile.column, cells.flatten()))
            names = list(map(schemas.tuple_field, range(len(items))))
            return pa.StructArray.from_arrays(items, names, mask=cells.is_null())
        return cells

    @staticmethod
    def read(part: Part, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        from kubereduce.formats.parquet_input import read_parquet

        piece = Piece(part.path, "parquet", 0, part.size, part.size)
        return (block.rows for block in read_parquet(piece, None, 8 * MIB, None))

    def write(self, rows: pa.RecordBatch) -> None:
        if self._folder_column is not None:
            from kubereduce.formats.parquet_input import folder_column_note

            value = rows.column(self._folder_column).slice(0, 1)
            self._writer.add_key_value_metadata(folder_column_note(self._folder_column, value))
            self._folder_column = None
        self._waiting.append(rows.select(self._names))
        self._waiting_bytes += rows.nbytes
        if self._waiting_bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_batches(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def _quoted(text: pa.Array, special: bytes) -> pa.Array:
    if (needed := holding(text, special)) is None:
        return text
    return pc.replace_with_mask(
        text, needed, joined(b'"', pc.replace_substring(text.filter(needed), '"', '""'), b'"')
    )
