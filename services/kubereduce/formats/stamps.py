"""Telling whether an input is still what the job was planned on, or its tasks would read two versions."""

import heapq
import os
import zlib
from contextlib import suppress
from typing import IO, Any, NamedTuple

from kubereduce.formats import storage
from kubereduce.formats.interface import InputError
from kubereduce.sizes import KIB
from kubereduce.tasks import Piece

_GROWING_FILES = 1000  # each is opened while the job is planned
_ENDING_BYTES = 4 * KIB


class File(NamedTuple):
    size: int
    stamp: str = ""  # an object's ETag; a local file's mtime, and then its ending if it may grow


def local_file(status: os.stat_result) -> File:
    return File(status.st_size, str(status.st_mtime_ns))


def remote_stamp(details: dict[str, Any]) -> str:
    return str(details.get("ETag", "")).strip('"')


def allowed_to_grow(files: dict[str, File]) -> dict[str, File]:
    """The newest local files, such as live logs, with stamps that tell growth from a longer rewrite."""
    local = (path for path in files if not storage.is_url(path))
    stamped = {}
    for path in heapq.nlargest(_GROWING_FILES, local, key=lambda path: int(files[path].stamp)):
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123 (its task will say)
            size, modified = local_file(os.fstat(file.fileno()))  # it may have changed since it was listed
            stamped[path] = File(size, f"{modified} {_ending(file, size)}")
    return stamped


def check_unchanged(piece: Piece, file: IO[bytes]) -> None:
    if not piece.stamp:
        return
    if storage.is_url(piece.path):
        unchanged = remote_stamp(getattr(file, "details", {})) in ("", piece.stamp)
    else:
        now = local_file(os.fstat(file.fileno()))
        modified, _, ending = piece.stamp.partition(" ")
        grew = now.size > piece.file_size and piece.format != "parquet"
        untouched = now == File(piece.file_size, modified)
        unchanged = untouched or (grew and _ending(file, piece.file_size) == ending)
    if not unchanged:
        raise InputError(f"{piece.path} was changed or replaced while the job ran")


def is_as_planned(piece: Piece, whole: bytes) -> bool:
    """Whether the bytes alone show it. An ETag is their MD5, except under some kinds of encryption."""
    from hashlib import md5

    return len(whole) == piece.file_size and (
        not piece.stamp or piece.stamp == md5(whole, usedforsecurity=False).hexdigest()
    )


def _ending(file: IO[bytes], size: int) -> str:
    start = max(0, size - _ENDING_BYTES)
    return f"{os.fstat(file.fileno()).st_ino}:{zlib.crc32(os.pread(file.fileno(), size - start, start))}"
