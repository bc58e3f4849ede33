"""Where an attempt's pairs go."""

import json
from collections.abc import Callable
from functools import partial
from typing import Self

from kubereduce.columns import Column
from kubereduce.formats import line_output
from kubereduce.formats.interface import BadRecord
from kubereduce.formats.pairs import PairsWriter
from kubereduce.formats.publish import staging_path
from kubereduce.formats.staged import PartWriter, StagedFile
from kubereduce.spec import JobSpec
from kubereduce.tasks import JobContext, Part


class AttemptWriter:
    """As a context manager, it drops its files on an error."""

    def __init__(self, writer: PartWriter) -> None:
        self._writer = writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self._writer.abort()

    def write(self, keys: Column, values: Column) -> None:
        if len(keys):
            self._writer.write(keys, values)

    def finish(self) -> list[Part]:
        return self._writer.finish()


def open_writer(
    job: JobContext, attempt: str, index: int, final: bool, raw_lines: bool = False
) -> AttemptWriter:
    """With `raw_lines`, text output is the values, each a line of bytes with its end; keys are ignored."""
    name = f"part-{index:05}"
    if not final:
        return AttemptWriter(PairsWriter(f"{job.scratch}/steps/{attempt}.pairs", name))
    path = f"{staging_path(job)}/attempts/{attempt}"
    open_part = _opener(job.spec, raw_lines)
    if job.spec.partition_by is None:
        return AttemptWriter(open_part(path, name))
    from kubereduce.formats.partitions import PartitionedWriter

    return AttemptWriter(PartitionedWriter(job.spec.partition_by, open_part, path, name))


def write_bad_records(job: JobContext, attempt: str, name: str, records: list[BadRecord]) -> Part:
    """`name` is the file's name under _bad/."""
    file = StagedFile(f"{staging_path(job)}/attempts/{attempt}.bad", f"_bad/{name.removeprefix('_bad/')}")
    lines = (json.dumps(record._asdict(), ensure_ascii=False) + "\n" for record in records)
    file.write("".join(lines).encode(errors="backslashreplace"))
    return file.finish()


def _opener(spec: JobSpec, raw_lines: bool) -> Callable[[str, str], PartWriter]:
    match spec.output.format:
        case "text":
            return partial(
                line_output.LineWriter, line_output.raw_lines if raw_lines else line_output.text_lines
            )
        case "jsonl":
            return partial(line_output.LineWriter, line_output.json_lines)
        case "pairs":
            return PairsWriter
        case _:
            from kubereduce.formats.table_output import TableWriter

            return partial(TableWriter, spec)
