"""Whole CSV rows, cut into cells. Pure.

A byte that the text does not hold is put after each cell, so that `str.split` can make the cells. That takes
half as long as making them from the columns of Arrow's parser.
"""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kubereduce.formats import arrays
from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.formats.csv_quotes import meanings
from kubereduce.formats.lines import Lines

_DROPPED = b"\xfe"  # UTF-8 has neither this byte nor 0xFF
_CELLS_AT_ONCE = 1024  # they stay in the CPU's cache, and the next ones get their memory


class Cells:
    """Of rows in UTF-8 whose quoting is sound."""

    def __init__(self, rows: Lines, delimiter: str) -> None:
        self._mark = b"\xff" if b"\0" in rows.data else b"\0"  # text that stays ASCII is decoded faster
        self._text = _marked(rows, delimiter, ord(self._mark))
        self._ends = self._marks()
        self.in_each_row = np.diff(np.searchsorted(self._ends, rows.bounds[:-1]), append=len(self._ends))
        if _DROPPED in self._text:
            self._text = self._text.translate(None, _DROPPED)
            self._ends = self._marks()

    def by_row(self, width: int) -> Iterator[tuple[str, ...]]:
        cuts = [-1, *self._ends[_CELLS_AT_ONCE:-1:_CELLS_AT_ONCE].tolist(), len(self._text) - 1]
        mark = _decoded(self._mark)
        pieces = (_decoded(self._text[before + 1 : end]).split(mark) for before, end in pairwise(cuts))
        return zip(*[chain.from_iterable(pieces)] * width, strict=True)

    def by_column(self, width: int) -> list[pa.Array]:
        bounds = np.zeros(2 * len(self._ends) + 1, np.int64)
        bounds[1::2], bounds[2::2] = self._ends, self._ends + 1
        cells_and_marks = arrays.strings(self._text, bounds)
        firsts = np.arange(0, len(cells_and_marks), 2 * width)
        return [cells_and_marks.take(arrays.integers(firsts + 2 * column)) for column in range(width)]

    def _marks(self) -> Offsets:
        return np.flatnonzero(np.frombuffer(self._text, np.uint8) == ord(self._mark))


def _marked(rows: Lines, delimiter: str, mark: int) -> bytes:
    """With the mark after each cell, and _DROPPED in place of what else is no cell's text."""
    data, lasts = rows.data, rows.bounds[1:] - 1
    if data and not data.endswith((b"\n", b"\r")):
        data += b"\n"
        lasts[-1] += 1
    text = np.frombuffer(data, np.uint8).copy()
    text[lasts[text[lasts - 1] == ord("\r")] - 1] = ord(_DROPPED)
    is_delimiter = text == ord(delimiter)
    if b'"' in data:
        for stretch, is_inside, is_text in meanings(data, delimiter):
            is_delimiter[stretch] &= ~is_inside
            _replace(text[stretch], (text[stretch] == ord('"')) & ~is_text, ord('"'), ord(_DROPPED))
    _replace(text, is_delimiter, ord(delimiter), mark)
    text[lasts] = mark
    return text.tobytes()


def _replace(text: NDArray[np.uint8], where: Mask, old: int, new: int) -> None:
    text ^= where * np.uint8(old ^ new)  # many times as fast as assigning through the mask


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
