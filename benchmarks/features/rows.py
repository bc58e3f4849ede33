"""The job rows: what each runs, on which input, and against whom."""

from pathlib import Path
from typing import Any, NamedTuple

from compare import HERE

PER_RECORD = ("dask-bag",)
GROUPING = ("dask-bag", "pyspark-rdd")  # Spark has a chance only where every value is shuffled
COLUMNAR = ("polars", "duckdb")


class Row(NamedTuple):
    job: str | Path | None  # a name in jobs/orders.py, a script, or None for Streaming
    data: str = "text"
    options: dict[str, Any] = {}
    peers: tuple[str, ...] = PER_RECORD
    peer_data: str | None = None  # where no peer can read ours


def _reading(job: str, data: str, format: str) -> Row:
    return Row(job, data, {"format": format})


ROWS = {
    "input/text": Row("lines"),
    "input/utf-16": Row("lines", "utf-16", {"encoding": "utf-16"}),
    "input/windows-1252": Row("lines", "windows-1252", {"encoding": "windows-1252"}),
    "input/csv": _reading("rows", "csv", "csv"),
    "input/quoted-csv": _reading("rows", "quoted-csv", "csv"),
    "input/wide-csv": _reading("rows", "wide-csv", "csv"),
    "input/jsonl": _reading("rows", "jsonl", "jsonl"),
    "input/parquet": _reading("rows", "parquet", "parquet"),
    "input/auto": _reading("rows", "mixed", "auto"),
    "input/file": _reading("files", "small-files", "file"),
    "input/pairs": Row("pairs", "pairs", {"format": "pairs"}, peer_data="parquet"),
    **{f"codec/{codec}": Row("lines", codec) for codec in ("gzip", "bzip2", "xz", "zstd")},
    **{
        f"output/{format}": Row("orders", options={"output_format": format})
        for format in ("text", "jsonl", "csv", "parquet", "pairs")
    },
    "key/bytes": _reading("bytes", "text", "bytes"),
    **{f"key/{kind}": Row(kind) for kind in ("int", "float", "date", "datetime", "tuple", "mixed")},
    **{f"style/{style}": Row(style) for style in ("sum", "combiner", "stream", "steps", "map-only")},
    **{
        f"style/batch-{format}": Row("batch", format, {"format": format}, COLUMNAR)
        for format in ("text", "csv", "jsonl", "parquet")
    },
    "style/partition-by": Row("orders", options={"output_format": "csv", "partition_by": "city"}),
    "style/streaming": Row(None, options={"mapper": "cut -f 2", "reducer": "uniq -c"}, peers=("shell",)),
    "style/mrjob": Row(
        HERE / "mrjob_jobs.py", "sample", {"args": ["--workload", "wordcount"]}, peers=("mrjob-local",)
    ),
    # Last, because Spark's idle workers end a minute later and take their CPU time out of the count.
    **{f"style/{style}": Row(style, peers=GROUPING) for style in ("plain", "sorted-values", "total-order")},
}
