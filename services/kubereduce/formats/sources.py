"""A file's bytes, decompressed, as they were when the job began."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import IO

import pyarrow as pa

from kubereduce.formats.interface import InputError
from kubereduce.formats.names import codec_of
from kubereduce.formats.opening import open_piece
from kubereduce.sizes import KIB, MIB
from kubereduce.tasks import Piece


class Source:
    """Reads one file forwards. Bytes added since the job was planned are left out."""

    def __init__(self, piece: Piece, file: IO[bytes]) -> None:
        self._piece = piece
        self._file = file
        self._codec = codec_of(piece.path)
        self._inflate: Callable[[int], bytes] | None = None
        self._reading = False
        self.stored_position = 0  # in the file as it is stored

    def close(self) -> None:
        self._inflate = None  # it refers to us, and no collector sees a cycle that passes through Arrow

    @property
    def compressed(self) -> bool:
        return self._codec is not None

    def seek(self, position: int) -> None:
        """Only where the file is not compressed."""
        self.stored_position = position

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
        self._file.seek(self.stored_position)
        data = self._file.read(count) if count > 0 else b""
        while len(data) < count:
            if not (more := self._file.read(count - len(data))):
                raise InputError(f"{self._piece.path} became shorter while the job ran")
            data += more
        self._reading = False
        self.stored_position += len(data)
        return data


@contextmanager
def open_source(piece: Piece) -> Iterator[Source]:
    with open_piece(piece) as file, closing(Source(piece, file)) as source:
        yield source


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
