"""The file objects that `dfs://` opens."""

import io
import sys
import warnings
from contextlib import closing
from dis import opmap
from traceback import walk_tb
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from kubereduce.dfs.blocks import BLOCK
from kubereduce.dfs.client.reading import FileReader
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.client.writing import StreamWriter, Upload
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import Chunk, NewFile
from kubereduce.sizes import MIB

_MAX_READ_AHEAD = 4 * MIB


class ReadHandle(AbstractBufferedFile):  # type: ignore[misc]
    """Fetches the blocks that a read needs. Small reads in sequence earn a growing read-ahead."""

    loc: int

    def __init__(self, fs: AbstractFileSystem, reader: FileReader, details: dict[str, Any]) -> None:
        super().__init__(fs, reader.entry.path, "rb", cache_type="none", size=reader.entry.size)
        self.details = details
        self._reader = reader
        self._held = b""
        self._held_at = 0
        self._run_at = 0  # where the present run of sequential reads began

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
        self._held = b""
        super().close()

    def _fetch(self, start: int, end: int) -> None:
        held_end = self._held_at + len(self._held)
        if not self._held_at <= start <= held_end:
            self._held, self._held_at, self._run_at, held_end = b"", start, start, start
        if end - start < MIB:
            ahead = min(held_end - self._run_at, _MAX_READ_AHEAD)
            end = -(-(end + ahead) // BLOCK) * BLOCK
        else:
            self._run_at = end  # a small read after a large one is often just the end of a line
        kept = memoryview(self._held)[start - self._held_at :]
        self._held, self._held_at = b"".join([kept, *self._reader.stream(held_end, end)]), start


class WriteHandle(AbstractBufferedFile):  # type: ignore[misc]
    """Its file appears, whole, when it is closed. After a failure, or if it is never closed, none does."""

    closed: bool

    def __init__(
        self, fs: AbstractFileSystem, client: Client, path: str, mode: str, autocommit: bool
    ) -> None:
        self._upload = Upload(client)
        self._writer = StreamWriter(self._upload)
        self._chunks: list[Chunk] | None = None
        self._failure: BaseException | None = None
        self._older_error = sys.exception()
        super().__init__(fs, path, mode, autocommit=autocommit)

    def write(self, data: Any) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        view = memoryview(data)
        view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        if self._failure is not None:
            raise self._lost()
        try:
            self._writer.write(view)
        except BaseException as error:
            self._failure = error
            raise
        self.loc += len(view)
        return len(view)

    def flush(self, force: bool = False) -> None:
        """Nothing can be seen before `close`, so there is nothing to flush."""

    def close(self) -> None:
        if self.closed:
            return
        error = sys.exception()
        if error is not None and error is not self._older_error and _is_leaving_with_block(error):
            self.discard()
            return
        self.closed = True
        try:
            if self._failure is not None:
                raise self._lost()
            with closing(self._writer):
                self._chunks = self._writer.finish()
        except BaseException:
            self.discard()
            raise
        if self.autocommit:
            self.commit()

    def commit(self) -> None:
        self.close()
        chunks, self._chunks = self._chunks, None
        if chunks is None:
            return
        with self._upload:
            if self.mode == "ab":
                self._upload.append(self.path, chunks)
            else:
                self._upload.create([NewFile(self.path, chunks)], overwrite=self.mode == "wb")

    def discard(self) -> None:
        self.closed = True
        self._chunks = None
        self._writer.close()
        self._upload.close()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.discard() if kind else self.close()

    def __del__(self) -> None:
        self._dealloc_warn(self)

    def _dealloc_warn(self, _: io.IOBase) -> None:
        """A text wrapper calls this when it is collected unclosed, before it closes what it wraps."""
        if not self.closed:
            self.closed = True
            self._upload.let_lapse()
            warnings.warn(f"dfs://{self.path} was never closed, so it was not written", stacklevel=2)

    def _lost(self) -> DFSError:
        return DFSError(f"{self.path} was not written, because a write failed: {self._failure}")


class CompressedWriter(io.BufferedIOBase):
    """A compressor never closes what it writes to; fsspec leaves that to the collector, which we do not."""

    def __init__(self, handle: WriteHandle, compressor: BinaryIO) -> None:
        self._handle = handle
        self._compressor = compressor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._compressor.write(data)

    def close(self) -> None:
        super().close()
        if not self._handle.closed:
            with self._handle:
                self._compressor.close()

    def __del__(self) -> None:
        self._dealloc_warn(self)

    def _dealloc_warn(self, source: io.IOBase) -> None:
        self._handle._dealloc_warn(source)


def _is_leaving_with_block(error: BaseException) -> bool:
    """Wrappers (text, gzip, fsspec.open, Parquet) call a plain `close` even when their block has failed.

    An `except` clause that closes the file means to keep it, so an active exception alone does not tell.
    """
    return any(
        frame.f_code.co_code[frame.f_lasti] == opmap["WITH_EXCEPT_START"]
        for frame, _ in walk_tb(error.__traceback__)
    )
