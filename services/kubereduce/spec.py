"""What a job run is asked to do: the one model behind the options, `run()` and the MapReduceJob."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import Annotated, Literal

from msgspec import Meta, Struct

from kubereduce.errors import OptionError
from kubereduce.sizes import KIB, SIZE_PATTERN, parse_size

InputFormat = Literal["text", "bytes", "csv", "jsonl", "parquet", "file", "pairs", "auto"]
OutputFormat = Literal["text", "jsonl", "csv", "parquet", "pairs"]
Size = Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern=SIZE_PATTERN)]
Positive = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
# Of a Kubernetes object. The operator puts these in URLs, where any other text could name another object.
Name = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]

MAX_REDUCERS = 10_000
_LEAST_MEMORY_BYTES = 32 * KIB
MAX_WORKERS = 2_000  # each has an entry in the MapReduceJob's status, which must fit in etcd


class Model(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """Part of a resource that people write."""


def doc(text: str) -> Meta:
    return Meta(description=text)


class Input(Model, frozen=True):
    paths: Annotated[list[str], Meta(min_length=1), doc("Files, folders or globs to read.")]
    format: Annotated[InputFormat, doc("How files become records.")] = "text"


class Output(Model, frozen=True):
    path: Annotated[str, Meta(min_length=1), doc("The folder to write. It appears whole or not at all.")]
    format: Annotated[OutputFormat, doc("How pairs are written.")] = "text"


class Streaming(Model, frozen=True):
    mapper: Annotated[str | None, doc("The command that maps lines.")] = None
    combiner: Annotated[str | None, doc("The command that combines sorted map output.")] = None
    reducer: Annotated[str | None, doc("The command that reduces sorted lines.")] = None


class ConfigMapKey(Model, frozen=True):
    name: Annotated[Name, doc("The ConfigMap's name.")]
    key: Annotated[str, doc("The key that holds the job file.")]


class Code(Model, frozen=True):
    """Exactly one field is set."""

    python: Annotated[str | None, doc("The text of a job file.")] = None
    path: Annotated[str | None, doc("The path of a job file.")] = None
    config_map: Annotated[ConfigMapKey | None, doc("A job file in a ConfigMap.")] = None
    streaming: Annotated[Streaming | None, doc("Hadoop Streaming commands.")] = None


class JobSpec(Model, frozen=True):
    """Tasks see every path absolute: a local path, or a URL such as `dfs:///books`."""

    input: Annotated[Input, doc("What the job reads.")]
    output: Annotated[Output, doc("What the job writes.")]
    code: Annotated[Code, doc("What the job runs.")]
    args: Annotated[list[str], doc("Options for an mrjob script.")] = []
    params: Annotated[dict[str, str], doc("Strings that the job reads as task.params.")] = {}
    env: Annotated[dict[str, str], doc("Environment variables for the job's code.")] = {}
    files: Annotated[list[str], doc("Files or folders for the working directory and sys.path.")] = []
    settings: Annotated[dict[str, str], doc("Hadoop settings, as given with -D.")] = {}
    encoding: Annotated[str, doc("The encoding of text, CSV and JSONL input.")] = "utf-8"
    delimiter: Annotated[str | None, doc("The CSV delimiter, where the header leaves a doubt.")] = None
    skip_rows: Annotated[Natural, doc("Lines to drop above each CSV header.")] = 0
    max_bad_records: Annotated[Natural, doc("Records that may fail to parse or map, and be skipped.")] = 0
    partition_by: Annotated[str | None, doc("Write a COLUMN=value folder for each value.")] = None
    overwrite: Annotated[bool, doc("Replace an existing output folder when the job succeeds.")] = False
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | None,
        doc("Worker pods; in a local run, task processes."),
    ] = None
    reducers: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_REDUCERS)] | None,
        doc("Reduce tasks in each step. The default follows the size of the input."),
    ] = None
    split_size: Annotated[Size, doc("The most input that one map task reads.")] = "64Mi"
    memory: Annotated[Size, doc("Memory for each task process.")] = "512Mi"
    max_attempts: Annotated[Positive, doc("Tries of a task that the job's code fails.")] = 3

    @property
    def split_bytes(self) -> int:
        return parse_size(self.split_size)

    @property
    def memory_bytes(self) -> int:
        return parse_size(self.memory)


def shipped_name(source: str) -> str:
    """What one of a job's `files` is called in the working directory."""
    return PurePosixPath(source).name


def check_spec(spec: JobSpec) -> None:
    """The rules that the types cannot state, for options and manifests alike."""
    try:
        "a".encode(spec.encoding)
    except (LookupError, ValueError):
        raise OptionError(f"--encoding: {spec.encoding!r} is unknown; try utf-8, utf-16 or cp1252") from None
    if spec.delimiter is not None and not re.fullmatch(r'[^"\r\n]', spec.delimiter):
        raise OptionError(f"--delimiter: {spec.delimiter!r} is not one character other than a quote")
    if spec.memory_bytes < _LEAST_MEMORY_BYTES:
        raise OptionError(f"--memory: {spec.memory_bytes} bytes is too little; give a unit, as in 512Mi")
    for name, value in spec.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise OptionError(f"--env: {name!r} cannot be set in an environment")
    for name, count in Counter(map(shipped_name, spec.files)).items():
        if count > 1:
            raise OptionError(f"--file: {count} are named {name}, and they would share one directory")
