"""What a file's name says about its contents."""

from kubereduce.spec import InputFormat

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # in a folder's name, for None
_CODECS = {"gz": "gzip", "bz2": "bz2", "xz": "xz", "zst": "zstd"}
_FORMATS: dict[str, InputFormat] = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
    "pq": "parquet",
}


def codec_of(path: str) -> str | None:
    return _CODECS.get(path.rpartition(".")[2].lower())


def format_of(path: str) -> InputFormat:
    """The format that `auto` chooses."""
    if codec_of(path):
        path = path.rpartition(".")[0]
    return _FORMATS.get(path.rpartition(".")[2].lower(), "text")


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))
