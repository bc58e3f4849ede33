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
        if bounds[-1] + MAX_WORDS * WORD > len(
            self._data
        ):  # a read at the last code must not run off the end
            self._data = np.concatenate(
                [self._data[bounds[0] : bounds[-1]], np.zeros(MAX_WORDS * WORD, np.uint8)]
            )
            self._starts = self._starts - bounds[0]

    def words(self, rows: Rows | slice, depth: int | Rows, count: int) -> Words:
        """A row of `count` words for each code, from byte `depth` on, with zeros past the code's end."""
        size = count * WORD
        starts, lengths = self._starts[rows], self.lengths[rows]
        if not (isinstance(depth, int) and depth == 0):
            skipped = np.minimum(lengths, depth)
            starts, lengths = starts + skipped, lengths - skipped
        windows: NDArray[np.void] = np.ndarray(
            (len(self._data) - size + 1,), f"V{size}", self._data, strides=(1,)
        )
        words: Words = windows[starts].view("<u8")
        words &= _masks(size).take(lengths, mode="clip").view("<u8")
        return words.reshape(-1, count)

    def prefixes(self, rows: Rows | slice, depth: int) -> Words:
        """Eight bytes of each code, as integers that sort as the bytes do."""
        return self.words(rows, depth, 1).ravel().byteswap(inplace=True)


@cache
def _masks(size: int) -> NDArray[np.void]:
    """For each length up to `size`, the mask that keeps that many bytes."""
    return (np.tri(size + 1, size, -1, np.uint8) * np.uint8(255)).view(f"V{size}").ravel()
