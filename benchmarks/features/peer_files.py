"""How the per-record peers read and write each format: with the usual library, as their users do."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

Pair = tuple[Any, Any]

_OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": pa.input_stream}
_as_json = json.JSONEncoder(ensure_ascii=False, default=lambda when: when.isoformat()).encode


def read(path: str, format: str = "text", encoding: str = "utf-8", **_: Any) -> Iterable[Pair]:
    suffix = Path(path).suffix
    format = suffix[1:] if format == "auto" else format
    if format == "file":
        return [(path, Path(path).read_bytes())]
    if format == "pairs":
        return zip(*pq.read_table(path, columns=["city", "cents"]).to_pydict().values(), strict=True)
    if format == "parquet":
        return zip(repeat(None), pq.read_table(path).to_pylist())
    file = _OPENERS[suffix](path) if suffix in _OPENERS else Path(path).open("rb")  # noqa: SIM115
    if format == "bytes":
        return zip(repeat(None), map(bytes.rstrip, file))
    text = io.TextIOWrapper(file, encoding, newline="")
    parse = json.loads if format == "jsonl" else str.rstrip
    return zip(repeat(None), csv.DictReader(text) if format == "csv" else map(parse, text))


def write(
    out: Path, number: int, pairs: Iterable[Pair], output_format: str = "text", **options: Any
) -> list[None]:
    name = f"part-{number:05}"
    if column := options.get("partition_by"):
        groups = defaultdict(list)
        for pair in pairs:
            groups[pair[1][column]].append(pair)
        for value, group in groups.items():
            folder = out / f"{column}={quote(value)}"
            folder.mkdir(exist_ok=True)
            write(folder, number, group, output_format)
    elif output_format == "pairs":
        (out / f"{name}.pickle").write_bytes(pickle.dumps(list(pairs)))
    elif output_format == "parquet":
        pq.write_table(pa.Table.from_pylist([{"key": key, **value} for key, value in pairs]), out / name)
    else:
        with (out / name).open("w", encoding="utf-8", newline="") as file:
            if output_format == "csv":
                file.write("key,customer,city,cents\n")
                csv.writer(file, lineterminator="\n").writerows((key, *row.values()) for key, row in pairs)
            elif output_format == "jsonl":
                file.writelines(_as_json({"key": key, "value": value}) + "\n" for key, value in pairs)
            else:
                file.writelines(f"{_spelt(key)}\t{_spelt(value)}\n" for key, value in pairs)
    return []


def _spelt(item: Any) -> Any:
    if type(item) in (str, int):
        return item
    return item.decode() if type(item) is bytes else _as_json(item)
