"""Opening a piece's file, or many small remote ones at once."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from typing import IO

from msgspec.structs import asdict

from kubereduce.formats import storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.stamps import check_unchanged, is_as_planned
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
            yield from _fetched(batch) if scheme else batch


def _fetched(batch: list[Piece]) -> list[Piece]:
    """One that fails or is in doubt is read again by itself, which reports a lasting error or a change."""
    from concurrent.futures import ThreadPoolExecutor

    found = storage.read_files(
        [piece.source or piece.path for piece in batch], [piece.file_size + 1 for piece in batch]
    )
    contents = {
        piece: data
        for piece, data in zip(batch, found, strict=True)
        if isinstance(data, bytes) and is_as_planned(piece, data)
    }
    doubtful = [piece for piece in batch if piece not in contents]
    with ThreadPoolExecutor(_FETCHED_AT_ONCE) as pool:
        contents |= zip(doubtful, pool.map(_read_whole, doubtful), strict=True)
    return [opened(piece, io.BytesIO(contents[piece])) for piece in batch]


def _read_whole(piece: Piece) -> bytes:
    with open_piece(piece) as file:
        return file.read(piece.file_size)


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
        check_unchanged(piece, file)
        yield file
        check_unchanged(piece, file)
