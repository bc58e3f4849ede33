"""Commands as the batch functions of an ordinary Step."""

import os
import shlex
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.columns import Column
from kubereduce.formats import arrays
from kubereduce.formats.names import codec_of
from kubereduce.formats.spelling import joined
from kubereduce.jobs.context import task
from kubereduce.jobs.model import Function, InvalidJob, Job, Step, Style, batch, styled
from kubereduce.jobs.streaming import key_fields
from kubereduce.jobs.streaming.fields import lines_of, split, text_of
from kubereduce.jobs.streaming.pipes import Command, pipe
from kubereduce.jobs.streaming.settings import Cut, Settings, environment
from kubereduce.spec import JobSpec

Arrays = tuple[Any, Any]
Parser = Callable[[bytes], tuple[Any, Any]]


@dataclass(frozen=True)
class Stage:
    """One Hadoop Streaming job. Each role is a pipeline of commands; with none, lines pass as they are."""

    settings: Settings
    mapper: Sequence[Command]
    combiner: Sequence[Command]
    reducer: Sequence[Command]
    reducers: int | None  # 0 is map-only
    sort_values: bool = False
    whole_files: bool = False  # the mapper is given a file's path and URI, in place of its lines


def job_of(stages: Sequence[Stage], spec: JobSpec, parse: Parser) -> Job:
    """`parse` makes a pair of an output line, for the output formats other than text."""
    if spec.input.format not in ("text", "bytes"):
        raise InvalidJob(f"Streaming and mrjob jobs read lines, so --format cannot be {spec.input.format}.")
    as_text = spec.output.format == "text"
    if as_text and spec.partition_by:
        raise InvalidJob(
            "With --partition-by, a Streaming or mrjob job needs an --output-format with columns."
        )
    steps = [
        _Functions(stage, number, spec, None if as_text or number < len(stages) else parse).step()
        for number, stage in enumerate(stages, 1)
    ]
    if stages[0].whole_files:
        return Job(steps, as_text, "file")
    return Job(steps, as_text, "bytes" if spec.encoding == "utf-8" else None)


class _Functions:
    """Between the mapper and the reducer, a pair's value is the rest of its line, with the line feed."""

    def __init__(self, stage: Stage, number: int, spec: JobSpec, parse: Parser | None) -> None:
        self._stage, self._number, self._spec, self._parse = stage, number, spec, parse
        self._settings = settings = stage.settings
        self._always_join = settings.reduce_input_separator is not None
        self._joiner = b"\t" if settings.reduce_input_separator is None else settings.reduce_input_separator
        if not stage.reducer:
            self._joiner = settings.output_separator

    def step(self) -> Step:
        stage, settings = self._stage, self._settings
        if stage.reducers == 0:
            return Step(mapper=_in_bulk(self._map, lambda text: self._output(text, settings.map_output)))
        same_layout = self._joiner == settings.map_output.separator
        combined = settings.map_output if same_layout else settings.reduce_output
        reduced = settings.reduce_output if stage.reducer else None

        @batch
        def partitioner(keys: Column, reducers: int) -> Any:
            return key_fields.partitions(keys, reducers, settings.partition_by, settings.field_separator)

        return Step(
            mapper=_in_bulk(self._map, lambda text: self._pairs(text, settings.map_output)),
            combiner=_in_bulk(self._combine, lambda text: self._pairs(text, combined))
            if stage.combiner
            else None,
            reducer=_in_bulk(self._reduce, lambda text: self._output(text, reduced)),
            partitioner=partitioner if settings.partition_by and stage.reducers != 1 else None,
            sort_values=stage.sort_values,
            reducers=stage.reducers,
        )

    def _map(self, tables: Iterator[pa.Table]) -> Iterator[bytes]:
        if self._number > 1:
            lines = (table["value"].chunk(0) for table in tables)
            yield from self._run("mapper", self._stage.mapper, map(_contents, lines))
            return
        # A command learns its file from its environment, so each file needs a process of its own.
        for path, of_file in groupby(tables, lambda _: str(task.path)):
            first = next(of_file)
            if self._stage.whole_files:
                yield from self._map_file(path, first["content"][0].as_buffer())
            else:
                texts = map(_input_text, chain([first], of_file))  # noqa: B031
                yield from self._run("mapper", self._stage.mapper, texts, path, first["offset"][0].as_py())

    def _map_file(self, path: str, content: pa.Buffer) -> Iterator[bytes]:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, PurePath(path).stem if codec_of(path) else PurePath(path).name)
            copy.write_bytes(content)
            arguments = shlex.join([str(copy), path])
            commands = [replace(each, line=f"{each.line} {arguments}") for each in self._stage.mapper]
            yield from self._run("mapper", commands, (), path)

    def _combine(self, tables: Iterator[pa.Table]) -> Iterator[bytes]:
        runs: Iterable[Column] = map(_grouped_lines, tables)
        if self._stage.sort_values:  # which the engine does for reducers only
            runs = [pa.concat_arrays(list(runs)).sort()]
        return self._run("combiner", self._stage.combiner, map(_contents, runs))

    def _reduce(self, tables: Iterator[pa.Table]) -> Iterator[bytes]:
        """As in Hadoop, a reducer with no input gives no output: many print a last, empty key if run."""
        if (first := next(tables, None)) is not None:
            texts = map(_contents, map(_grouped_lines, chain([first], tables)))
            yield from self._run("reducer", self._stage.reducer, texts)

    def _run(
        self, role: str, commands: Sequence[Command], texts: Iterable[bytes], path: str = "", start: int = 0
    ) -> Iterator[bytes]:
        name = f"The {role} of step {self._number}" + (path and f", on {path},")
        env = self._environment(role != "reducer", path, start)
        for command in commands:
            texts = pipe(command, texts, env, name)
        return iter(texts)

    def _environment(self, is_map: bool, path: str, start: int) -> dict[str, str]:
        job = f"{zlib.crc32(msgspec.msgpack.encode(self._spec))}_{self._number:04}"
        task_id = f"{job}_{'m' if is_map else 'r'}_{task.index:06}"
        facts = {
            "mapreduce.job.id": f"job_{job}",
            "mapreduce.task.id": f"task_{task_id}",
            "mapreduce.task.attempt.id": f"attempt_{task_id}_{int.from_bytes(os.urandom(4)) >> 1}",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(task.index),
        }
        if self._stage.reducers is not None:
            facts["mapreduce.job.reduces"] = str(self._stage.reducers)
        if path:
            facts["mapreduce.map.input.file"] = path if "://" in path else f"file://{path}"
            facts["mapreduce.map.input.start"] = str(start)
        inherited = dict(os.environ)
        inherited.pop("PYTHONUNBUFFERED", None)  # meant for our logs; it would cost a system call a line
        return inherited | environment({**self._settings.given, **facts}) | self._spec.env

    def _pairs(self, text: bytes, cut: Cut) -> Arrays:
        keys, rests = split(text, cut, self._joiner, self._always_join)
        return key_fields.sortable(keys, self._settings.sort_by, self._settings.field_separator), rests

    def _output(self, text: bytes, cut: Cut | None) -> Arrays:
        if cut and cut.separator != self._settings.output_separator:
            text = text_of(*split(text, cut, self._settings.output_separator))
        if self._parse is None:
            lines = lines_of(text)
            return pa.nulls(len(lines)), lines
        keys, values = zip(*map(self._parse, text[:-1].split(b"\n")), strict=True)
        return keys, values


def _in_bulk(
    run: Callable[[Iterator[pa.Table]], Iterator[bytes]], cut: Callable[[bytes], Arrays]
) -> Function:
    return styled(lambda tables: map(cut, run(tables)), Style.STREAM | Style.BATCH | Style.FRAGMENTS)


def _input_text(table: pa.Table) -> bytes:
    return text_of(table["line"].chunk(0).cast(pa.large_binary()), b"\n")


def _grouped_lines(table: pa.Table) -> Column:
    keys, rests = key_fields.key_text(table["key"].chunk(0)), table["values"].chunk(0)
    if len(values := rests.flatten()) > len(keys):
        keys = keys.take(pc.list_parent_indices(rests))
    return joined(keys, values)


def _contents(lines: Column) -> bytes:
    text: bytes = arrays.contents(lines).to_pybytes()
    return text
