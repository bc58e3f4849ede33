"""--partition-by: a folder for each value of a column, with one output file open at a time."""

import re
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from kubereduce.columns import Column
from kubereduce.formats import arrays, storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.names import NULL_PARTITION
from kubereduce.formats.spreading import as_text, spread
from kubereduce.formats.staged import PartWriter
from kubereduce.frames import read_frame, write_frame
from kubereduce.sizes import MIB
from kubereduce.tasks import Part

# Hive's list, which Spark, DuckDB and Arrow undo, and bytes that are not UTF-8.
_UNSAFE = re.compile("[\0-\x1f\x7f\"#%'*/:<=>?\\\\[\\]^{|}\udc80-\udcff]")
_MAX_NAME_BYTES = 255
_GATHER_BYTES = 16 * MIB
_SMALL_BYTES = MIB  # up to here, the calls that make a remote file cost more than its bytes
_SENT_TOGETHER = 256


class PartitionedWriter:
    """Sorts pairs into a temporary file by folder, and writes each folder's part at the end."""

    def __init__(
        self, column: str, open_part: Callable[[str, str], PartWriter], path: str, name: str
    ) -> None:
        self._column = column
        self._open_part = open_part
        self._path = path
        self._name = name
        self._waiting: list[tuple[pa.Array, Column, Column]] = []
        self._waiting_bytes = 0
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._frames: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._bytes: Counter[str] = Counter()
        self._writer: PartWriter | None = None
        self._parts: list[Part] = []

    def write(self, keys: Column, values: Column) -> None:
        if self._waiting and (keys.type, values.type) != tuple(
            column.type for column in self._waiting[0][1:]
        ):
            self._flush()
        labels = as_text(spread(keys, values).get(self._column, pa.nulls(len(keys))))
        self._waiting.append((labels, keys, values))
        self._waiting_bytes += keys.nbytes + values.nbytes
        if self._waiting_bytes >= _GATHER_BYTES:
            self._flush()

    def finish(self) -> list[Part]:
        self._flush()
        small = []
        with self._spool:
            for number, folder in enumerate(self._frames):
                if storage.is_url(self._path) and self._bytes[folder] <= _SMALL_BYTES:
                    small.append((number, folder))
                else:
                    self._parts += self._write_part(self._path, number, folder)
            for start in range(0, len(small), _SENT_TOGETHER):
                self._send_together(small[start : start + _SENT_TOGETHER])
        return self._parts

    def abort(self) -> None:
        with suppress(OSError):  # the error that led here is the one to show
            self._spool.close()
        if self._writer:
            self._writer.abort()
        storage.remove_files([part.path for part in self._parts])

    def _write_part(self, path: str, number: int, folder: str) -> list[Part]:
        self._writer = self._open_part(f"{path}.folder-{number}", f"{folder}/{self._name}")
        for offset in self._frames[folder]:
            self._spool.seek(offset)
            self._writer.write(*read_frame(self._spool))
        return self._writer.finish()

    def _send_together(self, folders: list[tuple[int, str]]) -> None:
        with tempfile.TemporaryDirectory() as temporary:
            local = f"{temporary}/attempt"
            made = [part for number, folder in folders for part in self._write_part(local, number, folder)]
            sent = [replace(part, path=self._path + part.path.removeprefix(local)) for part in made]
            self._parts += sent
            storage.put_files([part.path for part in made], [part.path for part in sent])

    def _flush(self) -> None:
        if not self._waiting:
            return
        labels, keys, values = map(pa.concat_arrays, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_bytes = [], 0
        encoded = pc.dictionary_encode(labels, null_encoding="encode")
        codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(labels))
        order = arrays.integers(np.argsort(codes, kind="stable"))
        keys, values = keys.take(order), values.take(order)
        bounds = arrays.bounds_of(np.bincount(codes)).tolist()
        for label, start, end in zip(encoded.dictionary.to_pylist(), bounds, bounds[1:], strict=False):
            folder, offset = folder_name(self._column, label), self._spool.tell()
            write_frame(self._spool, [keys[start:end], values[start:end]])
            self._frames[folder].append(offset)
            self._bytes[folder] += self._spool.tell() - offset


def folder_name(column: str, label: bytes | None) -> str:
    value = NULL_PARTITION if label is None else _escaped(label.decode(errors="surrogateescape"))
    if label == NULL_PARTITION.encode():
        value = "%5F" + value[1:]
    name = re.sub("^[_.]", _percent, _escaped(column)) + "=" + value  # or the folder would be hidden
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(
            f"--partition-by {column}: the value {value[:40]!r}... makes a folder name longer than "
            f"the limit of {_MAX_NAME_BYTES} bytes; partition by a shorter column"
        )
    return name


def _escaped(text: str) -> str:
    return _UNSAFE.sub(_percent, text)


def _percent(match: re.Match[str]) -> str:
    return f"%{ord(match[0]) & 0xFF:02X}"
