"""The formats whose records are plain lines or whole files: text, bytes and file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kubereduce.formats import arrays
from kubereduce.formats.interface import Block, InputError, OnBadRecord
from kubereduce.formats.line_input import read_good_lines, read_lines
from kubereduce.formats.lines import Lines
from kubereduce.formats.sources import open_source
from kubereduce.sizes import MIB, format_size
from kubereduce.spec import JobSpec
from kubereduce.tasks import Piece


@dataclass(slots=True)
class LineBlock:
    path: str
    size: int
    lines: Lines
    decoded: bool

    def records(self) -> tuple[Sequence[int], Sequence[str | bytes]]:
        return self.lines.offsets.tolist(), self._column().to_pylist()

    def table(self) -> pa.Table:
        return pa.Table.from_arrays([arrays.integers(self.lines.offsets), self._column()], ["offset", "line"])

    def _column(self) -> pa.Array:
        return self.lines.strings() if self.decoded else self.lines.strings().view(pa.large_binary())

    def locate(self, index: int) -> str:
        return f"{self.path} at offset {self.lines.offsets[index]}"


@dataclass(slots=True)
class FileBlock:
    path: str
    size: int
    data: bytes

    def records(self) -> tuple[Sequence[str], Sequence[bytes]]:
        return [self.path], [self.data]

    def table(self) -> pa.Table:
        path, data = (arrays.binaries(x, np.array([0, len(x)])) for x in (self.path.encode(), self.data))
        return pa.Table.from_arrays([path.view(pa.large_string()), data], ["path", "content"])

    def locate(self, index: int) -> str:
        return self.path


def read_text(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    for lines in read_good_lines(piece, spec.encoding, block_bytes, on_bad):
        if lines.data:
            yield LineBlock(piece.path, lines.size, lines, decoded=True)


def read_bytes(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    for lines, _ in read_lines(piece, None, block_bytes):
        yield LineBlock(piece.path, lines.size, lines, decoded=False)


def read_file(piece: Piece, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    limit = spec.memory_bytes // 2
    blocks, size = [], piece.file_size
    with open_source(piece) as source:
        if source.compressed:
            size = 0
            while size <= limit and (block := source.read(MIB)):
                blocks.append(block)
                size += len(block)
        elif size <= limit:
            blocks.append(source.read(size))
    if size > limit:
        raise InputError(
            f"{piece.path} is larger than the limit for --format file, half of --memory "
            f"({format_size(limit)}); raise --memory, or read it by lines"
        )
    data = b"".join(blocks)
    blocks.clear()
    yield FileBlock(piece.path, piece.file_size, data)
