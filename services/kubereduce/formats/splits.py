"""Cutting files into splits of even size. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from kubereduce.formats.names import codec_of
from kubereduce.sizes import KIB, MIB
from kubereduce.tasks import Piece, Split

_WORTH_A_TASK = 512 * KIB  # below this, another task costs more than it saves
_OPENING_COST = 2 * KIB  # opening a file takes as long as mapping this many bytes
_EXPANSION = 4  # of a typical compressed file
_WORTH_LOCALITY = 32 * KIB  # smaller chunks are packed together, wherever they are
_MANY_TASKS_A_SLOT = 64  # rather than have more, files below _ALWAYS_PLACED are packed too
_ALWAYS_PLACED = 4 * MIB


class Extent(NamedTuple):
    """A whole file, or one chunk of a file on the DFS."""

    piece: Piece
    placed: bool = False  # a task beside it reads it faster


def can_split(piece: Piece) -> bool:
    return piece.format != "file" and codec_of(piece.path) is None


def extents_of(file: Piece, chunk_ends: Sequence[int]) -> list[Extent]:
    """With no chunks, no place is nearer to the file than another."""
    if not chunk_ends or not can_split(file):
        return [Extent(file, bool(chunk_ends))]
    return [Extent(_range(file, start, end), True) for start, end in pairwise([0, *chunk_ends])]


def cut(extents: Sequence[Extent], split_bytes: int, slots: int) -> list[Split]:
    """Splits in the order of the extents, none across the bounds of a placed one of some size."""
    total = sum(_weight(extent.piece) for extent in extents)
    count = max(ceil(total / split_bytes), min(slots, total // _WORTH_A_TASK), 1)
    if count > slots:
        count = ceil(count / slots) * slots  # a full last wave
    target = min(split_bytes, ceil(total / count))
    small_file = min(max(total // (slots * _MANY_TASKS_A_SLOT), _WORTH_LOCALITY), _ALWAYS_PLACED)
    return [Split(_joined(pieces)) for run in _runs(extents, small_file) for pieces in _cut_run(run, target)]


def _runs(extents: Iterable[Extent], small_file: int) -> Iterator[list[Piece]]:
    loose: list[Piece] = []
    for piece, placed in extents:
        size = piece.end - piece.start
        if placed and size >= (small_file if size == piece.file_size else _WORTH_LOCALITY):
            yield from (loose, [piece])
            loose = []
        else:
            loose.append(piece)
    yield loose


def _cut_run(pieces: Sequence[Piece], target: int) -> Iterator[list[Piece]]:
    if not pieces:
        return
    weights = list(map(_weight, pieces))
    share = ceil(sum(weights) / ceil(sum(weights) / target))
    split: list[Piece] = []
    room = share
    for piece, weight in zip(pieces, weights, strict=True):
        if weight > room and can_split(piece):
            start = piece.start
            while piece.end - start > room:
                yield [*split, _range(piece, start, start + room)]
                split, start, room = [], start + room, share
            weight -= start - piece.start
            piece = _range(piece, start, piece.end)
        elif split and (weight > 2 * room or piece.end - piece.start > room + target - share):
            yield split
            split, room = [], share
        split.append(piece)
        room -= weight
        if room <= 0:
            yield split
            split, room = [], share
    if split:
        yield split


def _weight(piece: Piece) -> int:
    size = piece.end - piece.start
    return max(size * _EXPANSION if codec_of(piece.path) else size, min(_OPENING_COST, 1 + 64 * size))


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Neighbouring chunks of a file are read as one range."""
    joined = pieces[:1]
    for piece in pieces[1:]:
        last = joined[-1]
        if piece.start and (piece.path, piece.start) == (last.path, last.end):
            joined[-1] = _range(last, last.start, piece.end)
        else:
            joined.append(piece)
    return joined


def _range(piece: Piece, start: int, end: int) -> Piece:
    return Piece(piece.path, piece.format, start, end, piece.file_size, piece.source, piece.stamp)
