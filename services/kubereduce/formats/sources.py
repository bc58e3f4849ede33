"""A file's bytes, decompressed, as they were when the job began."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import IO, Self

import pyarrow as pa
from msgspec.structs import asdict

from kubereduce.formats import storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.names import codec_of
from kubereduce.sizes import KIB, MIB
from kubereduce.tasks import Piece

_SMALL_FILE = 256 * KIB
_FETCHED_AT_ONCE = 64
_READ_AHEAD = 8 * MIB


class _Fetched(Piece, frozen=True):
    contents: bytes = b""


def prefetched(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """The same pieces, with small remote files already read, many in one call."""
    for scheme, group in groupby(pieces, _scheme_if_small):
        while batch := list(islice(group, _FETCHED_AT_ONCE)):
            if not scheme:
                yield from batch
                continue
            paths, sizes = (
                [piece.source or piece.path for piece in batch],
                [piece.file_size for piece in batch],
            )
            for piece, contents in zip(batch, storage.read_files(paths, sizes), strict=True):
                # One that failed is read again by itself, which also reports a lasting error.
                yield _Fetched(**asdict(piece), contents=contents) if isinstance(contents, bytes) else piece


def _scheme_if_small(piece: Piece) -> str:
    path = piece.source or piece.path
    return path.partition("://")[0] if 0 < piece.file_size <= _SMALL_FILE and storage.is_url(path) else ""


def open_piece(piece: Piece) -> IO[bytes]:
    if isinstance(piece, _Fetched):
        return io.BytesIO(piece.contents)
    try:
        read_ahead = min(piece.end - piece.start + 4 * KIB, _READ_AHEAD)
        return storage.open_ranges(piece.source or piece.path, piece.file_size, read_ahead)
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read the input {piece.path}: {error.strerror or error}") from None


class Source:
    """Reads one file forwards. Bytes added since the job was planned are left out."""

    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        self._file = open_piece(piece)
        self._codec = codec_of(piece.path)
        self._inflate: Callable[[int], bytes] | None = None
        self._reading = False
        self.stored_position = 0  # in the file as it is stored

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def compressed(self) -> bool:
        return self._codec is not None

    def seek(self, position: int) -> None:
        """Only where the file is not compressed."""
        self.stored_position = self._file.seek(position)

    def read(self, count: int) -> bytes:
        """Fewer bytes only at the end."""
        if self._codec is None or not self._piece.file_size:
            return self._read_stored(count)
        self._inflate = self._inflate or _inflater(self._codec, _Reader(self._read_stored))
        try:
            return self._inflate(count)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            if self._reading:  # the disk or the server failed, not the data
                raise
            raise InputError(
                f"{self._piece.path} is cut short, damaged or not {self._codec}: {error}"
            ) from None

    def _read_stored(self, count: int) -> bytes:
        count = min(count, self._piece.file_size - self.stored_position)
        self._reading = True
        data = self._file.read(count) if count > 0 else b""
        while len(data) < count:
            if not (more := self._file.read(count - len(data))):
                raise InputError(f"{self._piece.path} became shorter while the job ran")
            data += more
        self._reading = False
        self.stored_position += len(data)
        return data


class _Reader(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _inflater(codec: str, stored: _Reader) -> Callable[[int], bytes]:
    """Python's bz2 and lzma files ignore a damaged later member, so their members are walked here."""
    buffered = io.BufferedReader(stored, MIB)
    if codec == "gzip":
        return gzip.GzipFile(fileobj=buffered).read
    if codec == "zstd":
        read: Callable[[int], bytes] = pa.CompressedInputStream(buffered, codec).read
        return read
    start_member = bz2.BZ2Decompressor if codec == "bz2" else lzma.LZMADecompressor
    return io.BufferedReader(_Reader(_Members(buffered, start_member).read)).read


class _Members:
    def __init__(
        self, stored: IO[bytes], start_member: type[bz2.BZ2Decompressor | lzma.LZMADecompressor]
    ) -> None:
        self._stored = stored
        self._start_member = start_member
        self._member = start_member()

    def read(self, count: int) -> bytes:
        while True:
            data = b""
            if self._member.eof:
                data = self._member.unused_data.lstrip(b"\0")  # members may be padded
                while not data:
                    if not (more := self._stored.read(64 * KIB)):
                        return b""
                    data = more.lstrip(b"\0")
                self._member = self._start_member()
            elif self._member.needs_input and not (data := self._stored.read(64 * KIB)):
                raise EOFError("it ends inside a member")
            if inflated := self._member.decompress(data, count):
                return inflated
