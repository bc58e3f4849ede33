"""A finished job's output, read back as pairs."""

from collections.abc import Callable, Iterator
from typing import Any

from kubereduce.formats import storage
from kubereduce.formats.interface import BadRecord, InputError
from kubereduce.formats.readers import read_split
from kubereduce.formats.text_shapes import pair_of_line
from kubereduce.sizes import MIB
from kubereduce.spec import Code, Input, JobSpec, Output, OutputFormat
from kubereduce.tasks import Piece, Split


def part_files(folder: str) -> dict[str, int]:
    """The sizes of the output's parts, by path, in order."""
    found = sorted(storage.sizes_under(folder).items(), key=lambda item: item[0].split("/"))
    return {
        f"{folder}/{name}": size
        for name, size in found
        if name.rpartition("/")[2].startswith("part-") and not name.startswith(("_bad/", "_staging-"))
    }


def read_lines(folder: str) -> Iterator[str]:
    """Of text output. Not as input is read, which would drop a first key's U+FEFF."""
    for path in part_files(str(folder)):
        with storage.open_file(path, "r", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            yield from (line[:-1] for line in file)


def read_pairs(folder: str, output_format: OutputFormat) -> Iterator[tuple[Any, Any]]:
    """Only `pairs` keeps every type. Text and CSV give strings; JSONL and Parquet, their own types."""
    if output_format == "text":
        yield from map(pair_of_line, read_lines(folder))
        return
    files = part_files(str(folder)).items()
    spec = JobSpec(Input([str(folder)]), Output(str(folder)), Code(), delimiter=",")
    split = Split([Piece(path, output_format, 0, size, size) for path, size in files if size])
    for block in read_split(split, spec, MIB, _refuse):
        keys, values = block.records()
        if output_format == "pairs":
            yield from zip(keys, values, strict=True)
        else:
            yield from map(_PAIR_OF[output_format], values)


def _refuse(bad: BadRecord) -> None:
    raise InputError(f"{bad.path} at offset {bad.position}: {bad.reason}")


def _pair_of_json(value: Any) -> tuple[Any, Any]:
    is_pair = isinstance(value, dict) and list(value) == ["key", "value"]
    return (value["key"], value["value"]) if is_pair else (None, value)


def _pair_of_row(row: dict[str, Any]) -> tuple[Any, Any]:
    key = row.pop("key", None)
    return key, row.get("value") if row.keys() <= {"value"} else row


_PAIR_OF: dict[str, Callable[[Any], tuple[Any, Any]]] = {
    "jsonl": _pair_of_json,
    "csv": _pair_of_row,
    "parquet": _pair_of_row,
}
