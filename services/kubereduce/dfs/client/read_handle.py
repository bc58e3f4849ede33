"""The file object that `dfs://` opens for reading."""

from collections.abc import Generator
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from kubereduce.dfs.blocks import BLOCK
from kubereduce.dfs.client.copies import Pieces
from kubereduce.dfs.client.reading import FileReader
from kubereduce.sizes import MIB

_MAX_READ_AHEAD = 4 * MIB
_STREAM_AFTER = 16 * MIB  # in sequence; a stream that is dropped wastes the few MiB that were on their way


class ReadHandle(AbstractBufferedFile):  # type: ignore[misc]
    """Fetches the blocks that a read needs. Reads in sequence earn a read-ahead, and then a stream."""

    loc: int

    def __init__(self, fs: AbstractFileSystem, reader: FileReader, details: dict[str, Any]) -> None:
        super().__init__(fs, reader.entry.path, "rb", cache_type="none", size=reader.entry.size)
        self.details = details
        self._reader = reader
        self._held = b""
        self._held_at = 0
        self._run_at = self._small_run_at = 0  # where the present run of reads in sequence began
        self._stream: Generator[Pieces, None, None] | None = None  # goes on from the end of what is held

    def read(self, length: int | None = -1) -> bytes:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        start = self.loc
        end = self.size if length is None or length < 0 else min(start + length, self.size)
        if end <= start:
            return b""
        if not self._held_at <= start < end <= self._held_at + len(self._held):
            self._fetch(start, end)
        self.loc = end
        return self._held[start - self._held_at : end - self._held_at]

    read1 = read

    def readline(self, size: int | None = -1) -> bytes:
        limit = self.size if size is None or size < 0 else min(self.loc + size, self.size)
        pieces = []
        while self.loc < limit:
            if not 0 <= self.loc - self._held_at < len(self._held):
                self._fetch(self.loc, self.loc + 1)
            line_end = self._held.find(b"\n", self.loc - self._held_at) + 1
            pieces.append(self.read(min(self._held_at + (line_end or len(self._held)), limit) - self.loc))
            if line_end:
                break
        return b"".join(pieces)

    def close(self) -> None:
        self._held, self._stream = b"", None
        super().close()

    def _fetch(self, start: int, end: int) -> None:
        stream, self._stream = self._stream, None  # after a failure it has ended
        held_end = self._held_at + len(self._held)
        if not self._held_at <= start <= held_end:
            self._held, stream = b"", None
            self._held_at = self._run_at = self._small_run_at = held_end = start
        pieces = [memoryview(self._held)[start - self._held_at :]]
        large = end - start >= MIB
        run = held_end - (self._run_at if large else self._small_run_at)
        if run >= _STREAM_AFTER:
            stream = stream or self._reader.frames(held_end, self.size)
            while held_end < end:
                pieces += (frame := next(stream))
                held_end += sum(map(len, frame))
        else:
            end = end if large else -(-(end + min(run, _MAX_READ_AHEAD)) // BLOCK) * BLOCK
            stream = None
            pieces += self._reader.stream(held_end, end)
        self._held, self._held_at, self._stream = b"".join(pieces), start, stream
        if large:  # a small read after it is often just the end of a line, in a chunk that is far away
            self._small_run_at = start + len(self._held)
