"""The `pairs` format: a versioned header, frames of keys and values, and an index of the frames."""

import io
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pyarrow as pa

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.formats.interface import Block, InputError, OnBadRecord
from kubereduce.formats.sources import Source, open_source
from kubereduce.formats.staged import StagedFile
from kubereduce.formats.tables import table_column
from kubereduce.frames import HEADER, DamagedFrame, read_frame, write_frame
from kubereduce.sizes import MIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import Part, Piece

VERSION = 1
_MAGIC = b"KRPAIRS\0"
_HEAD = struct.Struct("<8sQ")  # magic, version
_TAIL = struct.Struct("<QQ8s")  # frames, version, magic; again, so that a split need not read the head
_FRAME_BYTES = MIB


class UnknownClass(InputError):
    """Pickled values name their classes, and do not carry them."""


class PairsWriter:
    def __init__(self, path: str, name: str) -> None:
        self._file = StagedFile(path, name)
        self._file.write(_HEAD.pack(_MAGIC, VERSION))
        self._offsets: list[int] = []

    def write(self, keys: Column, values: Column) -> None:
        rows = max(1, len(keys) * _FRAME_BYTES // max(1, keys.nbytes + values.nbytes))
        for start in range(0, len(keys), rows):
            self._offsets.append(self._file.tell())
            write_frame(self._file, [keys.slice(start, rows), values.slice(start, rows)])  # type: ignore[arg-type]

    def finish(self) -> list[Part]:
        count = len(self._offsets)
        self._file.write(struct.pack(f"<{count}Q", *self._offsets) + _TAIL.pack(count, VERSION, _MAGIC))
        return [self._file.finish()]

    def abort(self) -> None:
        self._file.abort()


@dataclass(slots=True)
class PairsBlock:
    path: str
    size: int
    offset: int
    keys: Column
    values: Column

    def records(self) -> tuple[Sequence[Any], Sequence[Any]]:
        with self._unpickling():
            return columns.to_python(self.keys), columns.to_python(self.values)

    def table(self) -> pa.Table:
        with self._unpickling():
            keys, values = table_column(self.keys, "key"), table_column(self.values, "value")
        return pa.Table.from_arrays([keys, values], ["key", "value"])

    def locate(self, index: int) -> str:
        (key,) = columns.to_python(self.keys.slice(index, 1))
        return f"{self.path} at key {key!r:.200}"

    @contextmanager
    def _unpickling(self) -> Iterator[None]:
        try:
            yield
        except (ImportError, AttributeError) as error:
            raise UnknownClass(
                f"{self.path} holds objects of a class that this job cannot import: {error}. Put the module "
                "that defines the class beside the job file, or ship it with --file."
            ) from None


def read_pairs(
    piece: Piece, spec: JobSpec | None, block_bytes: int, on_bad: OnBadRecord | None
) -> Iterator[Block]:
    with open_source(piece) as source:
        try:
            for start, end in pairwise(_frame_bounds(source, piece)):
                if piece.start <= start < piece.end:
                    source.seek(start)
                    frame = source.read(end - start)
                    if len(frame) < HEADER.size or HEADER.unpack_from(frame)[0] != len(frame) - HEADER.size:
                        raise DamagedFrame("its index does not match its contents")
                    keys, values = read_frame(io.BytesIO(frame))
                    yield PairsBlock(piece.path, min(end, piece.end) - start, start, keys, values)
        except DamagedFrame as error:
            raise InputError(f"cannot read {piece.path} as pairs: {error}") from None


def _frame_bounds(source: Source, piece: Piece) -> list[int]:
    unknown = DamagedFrame("it is cut short, or was not written with --output-format pairs")
    if source.compressed or piece.file_size < _HEAD.size + _TAIL.size:
        raise unknown
    source.seek(piece.file_size - _TAIL.size)
    count, version, magic = _TAIL.unpack(source.read(_TAIL.size))
    if magic == _MAGIC and version != VERSION:
        raise DamagedFrame(f"it has format version {version}, and this kubereduce reads version {VERSION}")
    index = piece.file_size - _TAIL.size - 8 * count
    if magic != _MAGIC or index < _HEAD.size:
        raise unknown
    source.seek(index)
    bounds = [*struct.unpack(f"<{count}Q", source.read(8 * count)), index]
    if bounds[0] != _HEAD.size or bounds != sorted(bounds):
        raise DamagedFrame("its index is damaged")
    return bounds
