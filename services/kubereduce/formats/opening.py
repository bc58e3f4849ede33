"""Opening a piece's file, and making sure that it is still the file that the job was planned on."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from typing import IO

from msgspec.structs import asdict

from kubereduce.formats import storage
from kubereduce.formats.finding import local_file, remote_stamp
from kubereduce.formats.interface import InputError
from kubereduce.sizes import KIB, MIB
from kubereduce.tasks import Piece

_SMALL_FILE = 256 * KIB
_FETCHED_AT_ONCE = 64
_READ_AHEAD = 8 * MIB


class _Opened(Piece, frozen=True, kw_only=True):
    file: IO[bytes]  # shared, so a reader seeks before each read


def opened(piece: Piece, file: IO[bytes]) -> Piece:
    """The same piece, to be read from this file."""
    return _Opened(**asdict(piece), file=file)


def prefetched(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """The same pieces, with small remote files already read, many in one call."""
    for scheme, group in groupby(pieces, _scheme_if_small):
        while batch := list(islice(group, _FETCHED_AT_ONCE)):
            if not scheme:
                yield from batch
                continue
            paths = [piece.source or piece.path for piece in batch]
            found = storage.read_files(paths, [piece.file_size + 1 for piece in batch])
            for piece, data in zip(batch, found, strict=True):
                # One that failed or has another size is read again by itself, which reports a lasting error.
                if isinstance(data, bytes) and len(data) == piece.file_size:
                    piece = opened(piece, io.BytesIO(data))
                yield piece


def _scheme_if_small(piece: Piece) -> str:
    path = piece.source or piece.path
    is_small = 0 < piece.file_size == piece.end - piece.start <= _SMALL_FILE
    return path.partition("://")[0] if is_small and storage.is_url(path) else ""


@contextmanager
def open_piece(piece: Piece, read_ahead: int | None = None) -> Iterator[IO[bytes]]:
    if isinstance(piece, _Opened):
        yield piece.file
        return
    try:
        read_ahead = read_ahead or min(piece.end - piece.start + 4 * KIB, _READ_AHEAD)
        file = storage.open_ranges(piece.source or piece.path, read_ahead)
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read the input {piece.path}: {error.strerror or error}") from None
    with file:
        _check_unchanged(piece, file)
        yield file
        _check_unchanged(piece, file)


def _check_unchanged(piece: Piece, file: IO[bytes]) -> None:
    """Or the job's tasks would read parts of two versions."""
    if not piece.stamp:
        return
    if storage.is_url(piece.path):
        unchanged = remote_stamp(getattr(file, "details", {})) in ("", piece.stamp)
    else:
        now = local_file(os.fstat(file.fileno()))
        (inode, modified), (planned_inode, planned_time) = now.stamp.split(), piece.stamp.split()
        appended = inode == planned_inode and now.size > piece.file_size and piece.format != "parquet"
        unchanged = appended or modified == planned_time
    if not unchanged:
        raise InputError(f"{piece.path} was changed or replaced while the job ran")
