"""A table of orders, saved in every format. No other benchmark reads it, so nothing was tuned to it."""

import bz2
import gzip
import lzma
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from compare import HERE
from make_data import FILES, Language

import kubereduce

JOB = HERE / "jobs/orders.py"
ROW_BYTES = 150
SMALL_ROWS = 10
WIDE_COLUMNS = 60
PLACES = ["São Paulo", "Zürich", "Málaga", "Oslo", "Besançon", "Lyon", "Århus", "Leeds"]


class Inputs:
    """Each kind is a folder, made when it is first asked for and kept for later runs."""

    def __init__(self, root: Path, rows: int = SMALL_ROWS) -> None:
        self.rows = rows
        self.size, self.files = ("small", 1) if rows == SMALL_ROWS else ("large", FILES)
        self.small = self if rows == SMALL_ROWS else Inputs(root)
        self._root = root / f"orders-{rows}"

    def __getitem__(self, kind: str) -> Path:
        folder, unfinished = self._root / kind, self._root / f".{kind}"
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            if kind == "pairs":
                options = {"output_format": "pairs", "params": {"job": "make-pairs"}}
                kubereduce.run(JOB, self["text"], unfinished, **options)
            else:
                unfinished.mkdir(parents=True)
                tables = [_orders(number, self.rows // self.files) for number in range(self.files)]
                with ThreadPoolExecutor() as pool:
                    list(pool.map(_SAVERS[kind], tables, (unfinished / str(n) for n in range(self.files))))
            unfinished.rename(folder)
        return folder


@cache
def _language() -> Language:
    return Language(np.random.default_rng(7))


@cache
def _orders(file: int, count: int) -> pl.DataFrame:
    rng = np.random.default_rng([8, file])
    times = np.datetime64("2015-01-01T00:00:00") + rng.integers(0, 300_000_000, count)
    cities = [f"{place} {district}" for place in PLACES for district in range(25)]
    columns = {
        "id": np.arange(count) + 10**8 + file * count,
        "customer": [f"customer{number}@example.org" for number in rng.integers(0, count, count)],
        "city": rng.choice(cities, count),
        "day": times.astype("datetime64[D]").astype(str),
        "time": times.astype(str),
        "quantity": rng.integers(1, 21, count),
        "cents": rng.integers(1, 50_000, count),
        "note": pl.from_arrow(_language().lines(rng, count)),
    }
    return pl.DataFrame(columns)


def _text(suffix: str = "txt", pack: Callable[[bytes], bytes] = bytes, encoding: str = "utf-8") -> Callable:
    def save(rows: pl.DataFrame, path: Path) -> None:
        text = rows.write_csv(include_header=False, separator="\t", quote_style="never")
        path.with_suffix(f".{suffix}").write_bytes(pack(text.encode(encoding)))

    return save


def _csv(rows: pl.DataFrame, path: Path) -> None:
    rows.write_csv(path.with_suffix(".csv"))


def _quoted_csv(rows: pl.DataFrame, path: Path) -> None:
    notes = pl.col("note").str.replace(" ", ', "so"\n', literal=True)
    rows.with_columns(notes).write_csv(path.with_suffix(".csv"), quote_style="always", line_terminator="\r\n")


def _wide_csv(rows: pl.DataFrame, path: Path) -> None:
    more = {f"measure {i}": pl.col("cents") * i % 9973 for i in range(WIDE_COLUMNS - rows.width)}
    _csv(rows.head(len(rows) * 3 // 8).with_columns(**more), path)


def _jsonl(rows: pl.DataFrame, path: Path) -> None:
    rows.write_ndjson(path.with_suffix(".jsonl"))


def _parquet(rows: pl.DataFrame, path: Path) -> None:
    rows.write_parquet(path.with_suffix(".parquet"))


def _small_files(rows: pl.DataFrame, path: Path) -> None:
    for number, share in enumerate(rows.iter_slices(200)):
        _text()(share, Path(f"{path}-{number}"))


_SAVERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    "text": _text(),
    "sample": lambda rows, path: _text()(rows.head(max(SMALL_ROWS, len(rows) // 50)), path),
    "utf-16": _text(encoding="utf-16"),
    "windows-1252": _text(encoding="windows-1252"),
    "gzip": _text("txt.gz", lambda data: gzip.compress(data, 1)),
    "bzip2": _text("txt.bz2", lambda data: bz2.compress(data, 1)),
    "xz": _text("txt.xz", lambda data: lzma.compress(data, preset=0)),
    "zstd": _text("txt.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    "csv": _csv,
    "quoted-csv": _quoted_csv,
    "wide-csv": _wide_csv,
    "jsonl": _jsonl,
    "parquet": _parquet,
    "mixed": lambda rows, path: (_csv, _jsonl, _parquet)[int(path.name) % 3](rows, path),
    "small-files": _small_files,
}
