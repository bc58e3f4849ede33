"""Key codes as 64-bit words, which NumPy hashes and compares many times faster than Arrow does strings."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from kubereduce.engine.keys import Codes

Rows = NDArray[np.int64]
Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]

WORD = 8
MAX_WORDS = 8
CACHED_ROWS = 16_384  # a slice whose temporary arrays stay in the CPU's cache


class WordReader:
    def __init__(self, codes: Codes) -> None:
        _, offsets, data = codes.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(codes) + 1, codes.offset * WORD)
        self._starts, self.lengths = bounds[:-1], np.diff(bounds)
        self._data = np.frombuffer(data or b"", np.uint8)
        # A read near the end would run off it, so it goes to a padded copy of the last bytes.
        self._tail_start = max(0, len(self._data) - MAX_WORDS * WORD)
        self._tail = np.append(self._data[self._tail_start :], np.zeros(MAX_WORDS * WORD, np.uint8))
        self._reaches_tail = bounds[-1] >= self._tail_start
        if not self._tail_start:
            self._data = self._tail

    def words(self, rows: Rows | slice, depth: int | Rows, count: int) -> Words:
        """A row of `count` words for each code, from byte `depth` on, with zeros past the code's end."""
        size = count * WORD
        starts, lengths = self._starts[rows], self.lengths[rows]
        if not (isinstance(depth, int) and depth == 0):
            skipped = np.minimum(lengths, depth)
            starts, lengths = starts + skipped, lengths - skipped
        if self._reaches_tail:
            found = _windows(self._data, size)[np.minimum(starts, self._tail_start)]
            late = np.flatnonzero(starts > self._tail_start)
            found[late] = _windows(self._tail, size)[starts[late] - self._tail_start]
        else:
            found = _windows(self._data, size)[starts]
        words: Words = found.view("<u8")
        words &= _masks(size).take(lengths, mode="clip").view("<u8")
        return words.reshape(-1, count)

    def prefixes(self, rows: Rows | slice, depth: int) -> Words:
        """Eight bytes of each code, as integers that sort as the bytes do."""
        return self.words(rows, depth, 1).ravel().byteswap(inplace=True)


def _windows(data: NDArray[np.uint8], size: int) -> NDArray[np.void]:
    """The `size` bytes from each position."""
    return np.ndarray((len(data) - size + 1,), f"V{size}", data, strides=(1,))


@cache
def _masks(size: int) -> NDArray[np.void]:
    """For each length up to `size`, the mask that keeps that many bytes."""
    return (np.tri(size + 1, size, -1, np.uint8) * np.uint8(255)).view(f"V{size}").ravel()
