"""CSV and Parquet output, in which all parts share one schema.

A part's schema is only known when its last pair is. So a writer starts a new file whenever its schema must
widen, and joins its files when it ends. Publishing rewrites just the parts that differ from the whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from operator import attrgetter

import pyarrow as pa

from kubereduce.columns import Column
from kubereduce.formats import storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.schemas import Unfit, common_type, widened
from kubereduce.formats.spreading import spread
from kubereduce.formats.staged import StagedFile
from kubereduce.formats.table_files import CsvFile, ParquetFile
from kubereduce.sizes import MIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Part

_MEMORY_A_REWRITE = 192 * MIB  # a row group and a DFS writer's two chunks


class TableWriter:
    def __init__(self, spec: JobSpec, path: str, name: str, schema: pa.Schema | None = None) -> None:
        self._spec = spec
        self._path = path
        self._name = name
        self._schema = pa.schema([]) if schema is None else schema
        self._open: tuple[StagedFile, CsvFile | ParquetFile] | None = None
        self._parts: list[Part] = []

    def write(self, keys: Column, values: Column) -> None:
        made = {}
        for name, cells in spread(keys, values).items():
            with _naming(name):
                made[name] = _file_class(self._spec).column(cells)
        self.write_rows(made, len(keys))

    def write_rows(self, made: dict[str, pa.Array], count: int) -> None:
        schema = _common_schema(
            [self._schema, pa.schema({name: column.type for name, column in made.items()})]
        )
        if schema != self._schema:
            self._close()
            self._schema = schema
        stored = _stored_schema(self._spec, schema)
        conformed = []
        for field in stored:
            with _naming(field.name):
                conformed.append(widened(made.get(field.name, pa.nulls(count)), field.type))
        self._file().write(pa.RecordBatch.from_arrays(conformed, schema=stored))

    def finish(self) -> list[Part]:
        self._file()
        self._close()
        if len(self._parts) > 1:
            whole = _rewritten(self._spec, self._parts, self._schema)
            storage.remove_files([part.path for part in self._parts])
            self._parts = [whole]
        return self._parts

    def abort(self) -> None:
        if self._open:
            staged, file = self._open
            with suppress(Exception):  # the error that led here is the one to show
                file.close()
            staged.abort()
        storage.remove_files([part.path for part in self._parts])

    def _file(self) -> CsvFile | ParquetFile:
        if self._open is None:
            staged = StagedFile(f"{self._path}.{len(self._parts)}", self._name)
            stored = _stored_schema(self._spec, self._schema)
            try:
                self._open = staged, _file_class(self._spec)(staged, stored, self._spec.partition_by)
            except pa.ArrowNotImplementedError as error:
                staged.abort()
                raise InputError(f"cannot write the output as Parquet: {error}") from None
        return self._open[1]

    def _close(self) -> None:
        if self._open:
            staged, file = self._open
            file.close()
            self._parts.append(staged.finish(self._schema.serialize().to_pybytes()))
            self._open = None


def conform_parts(spec: JobSpec, parts: Sequence[Part], done: set[str]) -> list[Part]:
    """The parts whose names are not done, all with the same schema."""
    ordered = sorted(parts, key=attrgetter("name"))
    schema = _common_schema(map(_schema_of, dict.fromkeys(part.schema for part in ordered if part.schema)))

    def conformed(part: Part) -> Part:
        fits = not part.schema or _schema_of(part.schema) == schema
        return part if fits else _rewritten(spec, [part], schema)

    with ThreadPoolExecutor(max(1, spec.memory_bytes // _MEMORY_A_REWRITE)) as pool:  # Arrow frees the GIL
        return list(pool.map(conformed, (part for part in ordered if part.name not in done)))


def _rewritten(spec: JobSpec, files: Sequence[Part], schema: pa.Schema) -> Part:
    writer = TableWriter(spec, f"{files[0].path}.whole", files[0].name, schema)
    try:
        for file in files:
            own = _schema_of(file.schema)
            for rows in _file_class(spec).read(file, _stored_schema(spec, own)):
                writer.write_rows({name: rows.column(name) for name in own.names}, rows.num_rows)
        (whole,) = writer.finish()
    except BaseException:
        writer.abort()
        raise
    return whole


def _file_class(spec: JobSpec) -> type[CsvFile] | type[ParquetFile]:
    return CsvFile if spec.output.format == "csv" else ParquetFile


def _schema_of(serialized: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


def _common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            with _naming(field.name):
                types[field.name] = common_type(types.get(field.name, pa.null()), field.type)
    return pa.schema(types)


def _stored_schema(spec: JobSpec, schema: pa.Schema) -> pa.Schema:
    """Where every value is None there is still a `value` column; where there is nothing, a `key` too."""
    if set(schema.names) - {"key"}:
        return schema
    nothing = _file_class(spec).column(pa.nulls(0)).type
    return pa.schema([*(schema or [("key", nothing)]), ("value", nothing)])


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except Unfit as problem:
        raise InputError(
            f"cannot write the output as Parquet: the column {column!r} {problem}; "
            "give it values of one type, or use --output-format jsonl or pairs"
        ) from None
