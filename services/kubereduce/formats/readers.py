"""A split's records, in blocks."""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from kubereduce.formats import pairs, text
from kubereduce.formats.interface import Block, OnBadRecord
from kubereduce.formats.opening import open_piece, opened, prefetched
from kubereduce.formats.splits import can_split
from kubereduce.sizes import MIB
from kubereduce.spec import InputFormat, JobSpec
from kubereduce.tasks import Piece, Split

Reader = Callable[[Piece, JobSpec, int, OnBadRecord], Iterator[Block]]

_ROOM_FOR_A_HEADER = MIB
_BLOCKS_A_PLACE = 8  # as far as a sample looks


def read_split(split: Split, spec: JobSpec, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Block]:
    """`on_bad` may also be called when a block is first asked for its records or its table."""
    for piece in prefetched(split.pieces):
        yield from _reader(piece.format)(piece, spec, block_bytes, on_bad)


def sample_split(split: Split, spec: JobSpec, block_bytes: int, places: int) -> Iterator[Block]:
    """About `block_bytes` from each of some evenly spaced places. Bad records are left out."""
    stride = max(1, -(-split.size // places))
    due = 0  # the next place, from the start of this piece
    for piece in split.pieces:
        size = piece.end - piece.start
        starts = range(piece.start + due, piece.end, stride)
        due += len(starts) * stride - size
        if starts:
            with open_piece(piece, _BLOCKS_A_PLACE * block_bytes) as file:
                yield from _sample(opened(piece, file), spec, block_bytes, starts)


def _sample(piece: Piece, spec: JobSpec, block_bytes: int, starts: range) -> Iterator[Block]:
    read = _reader(piece.format)
    if not can_split(piece):
        yield from islice(read(piece, spec, block_bytes, lambda _: None), len(starts))
        return
    for start in starts:
        rest = replace(piece, start=start, end=min(piece.end, start + starts.step))
        if piece.format == "csv":  # a sample can do without the long look ahead for a quote
            horizon = min(piece.file_size, max(start + _BLOCKS_A_PLACE * block_bytes, _ROOM_FOR_A_HEADER))
            rest = replace(rest, end=min(rest.end, horizon), file_size=horizon)
        yield from islice(read(rest, spec, block_bytes, lambda _: None), 1)


def _reader(format: InputFormat) -> Reader:
    match format:
        case "text":
            return text.read_text
        case "bytes":
            return text.read_bytes
        case "file":
            return text.read_file
        case "csv":
            from kubereduce.formats.csv_input import read_csv

            return read_csv
        case "jsonl":
            from kubereduce.formats.jsonl_input import read_jsonl

            return read_jsonl
        case "parquet":
            from kubereduce.formats.parquet_input import read_parquet

            return read_parquet
        case _:
            return pairs.read_pairs
