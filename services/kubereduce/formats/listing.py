"""From a job's input paths to its splits."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubereduce.formats import storage
from kubereduce.formats.charsets import check_encoding
from kubereduce.formats.finding import find_files
from kubereduce.formats.interface import InputError
from kubereduce.formats.names import format_of
from kubereduce.formats.snapshot import take_snapshot
from kubereduce.formats.splits import Extent, cut, extents_of
from kubereduce.formats.stamps import File, allowed_to_grow
from kubereduce.spec import InputFormat
from kubereduce.tasks import JobContext, Part, Piece, Split
from kubereduce.uploads import original_path


def plan_splits(job: JobContext, slots: int) -> list[Split]:
    """Files come in the order of their names, each once however many inputs name it."""
    spec = job.spec
    check_encoding(spec.encoding)
    found: dict[str, File] = {}
    for path in spec.input.paths:
        found |= find_files(path)
    found |= allowed_to_grow(found)
    files = [_whole(path, found[path], spec.input.format) for path in sorted(found, key=original_path)]
    on_dfs = [file.path for file in files if storage.is_dfs(file.path)]
    copies = take_snapshot(job, on_dfs) if on_dfs else {}
    extents = []
    for file in files:
        chunk_ends: list[int] = []
        if copy := copies.get(file.path):
            size = max(copy.chunk_ends, default=0)
            file = replace(file, path=original_path(file.path), end=size, file_size=size, source=copy.source)
            chunk_ends = copy.chunk_ends if storage.is_dfs(job.scratch) else []  # a local run is beside none
        if file.file_size or file.format == "file":
            extents += extents_of(file, chunk_ends)
    return cut(extents, spec.split_bytes, slots)


def splits_of_parts(parts: Sequence[Part], split_bytes: int) -> list[Split]:
    """The next step's input, from the `pairs` files that a task has just written."""
    return cut([Extent(_whole(part.path, File(part.size), "pairs")) for part in parts], split_bytes, slots=1)


def _whole(path: str, file: File, format: InputFormat) -> Piece:
    if not path.isascii() and path != path.encode(errors="replace").decode():
        raise InputError(f"the name of the input {path!a} is not UTF-8; rename the file")
    format = format_of(path) if format == "auto" else format
    return Piece(path, format, 0, file.size, file.size, stamp=file.stamp)
