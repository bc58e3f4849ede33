"""A file that an attempt writes, and that only publishing makes visible."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import pyarrow as pa

from kubereduce.columns import Column
from kubereduce.formats import storage
from kubereduce.tasks import Part


class PartWriter(Protocol):
    """Writes pairs in one format, to one place in the output."""

    def write(self, keys: Column, values: Column) -> None: ...

    def finish(self) -> list[Part]: ...

    def abort(self) -> None: ...


class StagedFile:
    closed = False  # Arrow's writers ask

    def __init__(self, path: str, name: str) -> None:
        self._path = path
        self._name = name
        self._size = self._largest_write = 0
        self._file = storage.open_file(path, "wb")

    def write(self, data: bytes | pa.Buffer) -> int:
        with self._naming_the_file():
            self._file.write(memoryview(data).cast("B"))
        self._size += len(data)
        self._largest_write = max(self._largest_write, len(data))
        return len(data)

    def tell(self) -> int:
        return self._size

    def finish(self, schema: bytes = b"") -> Part:
        with self._naming_the_file():
            self._file.close()
        return Part(self._path, self._name, self._size, schema, self._largest_write if schema else 0)

    def abort(self) -> None:
        with suppress(Exception):  # the error that led here is the one to show
            getattr(self._file, "discard", self._file.close)()  # a remote file need not be sent first
        with suppress(Exception):
            storage.remove_files([self._path])

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno and not error.filename:
                error.filename = self._path
            raise
