"""The file objects that `dfs://` opens for writing."""

import io
import sys
import warnings
from contextlib import closing
from dis import opmap
from traceback import walk_tb
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from kubereduce.dfs.client.session import Client
from kubereduce.dfs.client.writing import StreamWriter, Upload
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import Chunk, NewFile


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
