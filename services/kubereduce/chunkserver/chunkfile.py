"""One chunk on disk: a header that says what it is and how long, then its sealed blocks."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from google_crc32c import value as crc32c

from kubereduce.dfs.blocks import BLOCK, SEALED_BLOCK, SEALED_FRAME, BadBlock, Bytes, check, sealed_size
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import ChunkId

FORMAT = 1
_MAGIC = b"KRCHNK"
_FIELDS = struct.Struct("<6sHQQ")  # magic, format, chunk id, bytes of data; their CRC32C follows
_HEADER = _FIELDS.size + 4


def _header(chunk: ChunkId, size: int, version: int = FORMAT) -> bytes:
    fields = _FIELDS.pack(_MAGIC, version, chunk, size)
    return fields + struct.pack("<I", crc32c(fields))


class Draft:
    """A chunk that is being received. It has no header until it is whole."""

    def __init__(self, chunk: ChunkId, path: Path) -> None:
        self.chunk = chunk
        self.path = path
        self.size = 0
        self.file_size = _HEADER
        self._descriptor: int | None = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def add(self, sealed: Bytes) -> None:
        if self.size % BLOCK:
            raise BadBlock("only a chunk's last block may be short")
        self.size += check(sealed, self.size)
        self._write(sealed, self.file_size)
        self.file_size += len(sealed)
        if len(sealed) > SEALED_BLOCK:
            self._start_writeback(self.file_size - len(sealed), len(sealed))

    def finish(self) -> None:
        self._write(_header(self.chunk, self.size), 0)
        self._start_writeback(0, SEALED_BLOCK + _HEADER)

    def sync(self) -> None:
        assert self._descriptor is not None
        os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _write(self, data: Bytes, position: int) -> None:
        assert self._descriptor is not None
        view = memoryview(data)
        while view:
            written = os.pwrite(self._descriptor, view, position)
            view, position = view[written:], position + written

    def _start_writeback(self, position: int, length: int) -> None:
        """So that the disk works while more arrives, and one journal commit serves a batch of syncs."""
        if hasattr(os, "posix_fadvise") and self._descriptor is not None:
            os.posix_fadvise(self._descriptor, position, length, os.POSIX_FADV_DONTNEED)


class ChunkFile:
    """A stored chunk, open for reading. Its blocks are for the reader to check."""

    def __init__(self, chunk: ChunkId, path: Path) -> None:
        self.chunk = chunk
        self._descriptor = os.open(path, os.O_RDONLY)

    def __enter__(self) -> "ChunkFile":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(os.fstat(self._descriptor), path.stat())

    def read(self, offset: int, length: int) -> Iterator[bytes]:
        """Frames of the sealed blocks that cover a range, as far as the chunk goes."""
        blocks = -(-(offset + length) // BLOCK)
        end = min(blocks * SEALED_BLOCK, sealed_size(self._size()))
        for start in range(offset // BLOCK * SEALED_BLOCK, end, SEALED_FRAME):
            wanted = min(SEALED_FRAME, end - start)
            frame = os.pread(self._descriptor, wanted, _HEADER + start)
            if len(frame) < wanted:
                if whole := len(frame) // SEALED_BLOCK:
                    yield frame[: whole * SEALED_BLOCK]
                raise BadBlock("its file is cut short")
            yield frame

    def _size(self) -> int:
        header = os.pread(self._descriptor, _HEADER, 0)
        _, version, _, size = _FIELDS.unpack_from(header.ljust(_HEADER))
        if header != _header(self.chunk, size, version):
            raise BadBlock("its header is damaged")
        if version != FORMAT:
            raise DFSError(
                f"chunk {self.chunk:016x} has format {version}; this release reads format {FORMAT}"
            )
        return int(size)
