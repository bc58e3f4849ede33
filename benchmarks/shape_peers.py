"""jobs/shapes.py on the per-record peers."""

import csv
import json
from pathlib import Path
from typing import Any

from jobs.shapes import Shape


def pair_line(pair: tuple[Any, Any]) -> str:
    return "\t".join(item if isinstance(item, str) else json.dumps(item) for item in pair)


def read_whole(path: str, format: str) -> list[Any]:
    """Neither peer reads CSV with a header, or Parquet, as plain dicts by itself."""
    if format == "parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file) if format == "csv" else file)


def reads_whole_files(shape: Shape, files: list[str]) -> bool:
    """A partition for each of thousands of files, which is the default, is many times slower."""
    return shape.format in ("csv", "parquet") or len(files) > 1000


def on_spark(context: Any, parts: int, shape: Shape, files: list[str], out: str) -> None:
    if reads_whole_files(shape, files):
        data = context.parallelize(files, 2 * parts).flatMap(lambda path: read_whole(path, shape.format))
    else:
        data = context.textFile(",".join(files))
        data = data.map(json.loads) if shape.format == "jsonl" else data
    for number, (mapper, fold) in enumerate(shape.stages):
        pairs = (lambda pair, f=mapper: f(*pair)) if number else (lambda record, f=mapper: f(None, record))
        data = data.flatMap(pairs).reduceByKey(fold, parts)
    data.map(pair_line).saveAsTextFile(out)


def on_dask(parts: int, shape: Shape, files: list[str], out: str) -> None:
    import dask.bag as db

    if reads_whole_files(shape, files):
        data = db.from_sequence(files, npartitions=2 * parts).map(read_whole, shape.format).flatten()
    else:
        data = db.read_text(files, encoding="utf-8")
        data = data.map(json.loads if shape.format == "jsonl" else str.rstrip)
    for number, (mapper, fold) in enumerate(shape.stages):
        pairs = (lambda pair, f=mapper: f(*pair)) if number else (lambda record, f=mapper: f(None, record))
        data = fold_by_key(data.map(pairs).flatten(), fold)
    data.map(pair_line).to_textfiles(f"{out}/part-*.txt", encoding="utf-8")


def fold_by_key(bag: Any, fold: Any) -> Any:
    """What `foldby` does, less its key function, which is slower."""
    return bag.reduction(_folding(fold), _merging(fold), out_type=type(bag))


def _folding(fold: Any) -> Any:
    def partition(pairs: Any) -> list[Any]:
        totals: dict[Any, Any] = {}
        for key, value in pairs:
            totals[key] = fold(totals[key], value) if key in totals else value
        return list(totals.items())

    return partition


def _merging(fold: Any) -> Any:
    return lambda partitions: _folding(fold)(pair for pairs in partitions for pair in pairs)
