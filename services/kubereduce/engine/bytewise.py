"""Hashing, sorting and searching key codes, eight bytes at a time in NumPy."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kubereduce.engine.keys import Codes

Rows = NDArray[np.int64]
Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_WORD = 8
_KEEP_BYTES = np.array([2 ** (8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HASHED_BYTES = 256  # and the last word. Keys that differ elsewhere share a reducer, which is still right
_SORT_ROUNDS = 12
_FEW_ROWS = 200  # Arrow sorts these in less time than one more round takes


class _Reader:
    def __init__(self, codes: Codes) -> None:
        _, offsets, data = codes.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(codes) + 1, codes.offset * _WORD)
        size = bounds[-1] - bounds[0]
        padded = np.empty(size + _WORD, np.uint8)
        padded[:size] = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        self._word_at: Words = np.ndarray((size + 1,), "<u8", padded, strides=(1,))
        self._starts, self.lengths = bounds[:-1] - bounds[0], np.diff(bounds)

    def words(self, rows: Rows | slice, depth: int | Rows) -> Words:
        """Eight bytes of each code from `depth` on, the first byte lowest, with zeros past its end."""
        lengths = self.lengths[rows]
        skipped = np.minimum(lengths, depth)
        words: Words = self._word_at[self._starts[rows] + skipped]
        words &= _KEEP_BYTES.take(lengths - skipped, mode="clip")
        return words


def hashes(codes: Codes) -> Words:
    """32 bits each, the same in every process and release."""
    reader = _Reader(codes)
    state = reader.lengths.astype(np.uint64)

    def absorb(rows: Rows | slice, depth: int | Rows) -> None:
        mixed = (state[rows] ^ reader.words(rows, depth)) * _MIXER
        state[rows] = mixed ^ (mixed >> 32)

    for depth in range(0, min(reader.lengths.max(), _HASHED_BYTES), _WORD):
        longer = reader.lengths > depth
        absorb(slice(None) if longer.all() else np.flatnonzero(longer), depth)
    longest = np.flatnonzero(reader.lengths > _HASHED_BYTES)
    absorb(longest, reader.lengths[longest] - _WORD)
    return (state * _MIXER) >> 32


def ranges(codes: Codes, bounds: Sequence[bytes]) -> Rows:
    """For each code, how many of the sorted bounds are at or below it."""
    prefixes = _Reader(codes).words(slice(None), 0).byteswap()
    edges = np.array([int.from_bytes(bound[:_WORD].ljust(_WORD, b"\0")) for bound in bounds], np.uint64)
    found = np.searchsorted(edges, prefixes)
    if bounds:
        tied = np.flatnonzero(edges.take(found, mode="clip") == prefixes)
        found[tied] = [bisect_right(bounds, code) for code in codes.take(tied).to_pylist()]
    return found


def stable_order(ranks: Words) -> tuple[Rows, Words]:
    """The order that sorts `ranks`, and the sorted ranks. They must leave room for a row number in 64 bits,
    because sorting plain integers is several times faster than `argsort`."""
    row_bits = len(ranks).bit_length()
    packed = ranks << row_bits
    packed |= np.arange(len(ranks), dtype=np.uint64)
    packed.sort()
    return (packed & (2**row_bits - 1)).view(np.int64), packed >> row_bits


def sort(codes: Codes) -> tuple[Rows, Mask]:
    """A stable order, and which of its places start a new code.

    Each round sorts the rows that are still tied by their next few bytes. Arrow settles what is left.
    """
    reader = _Reader(codes)
    order = np.arange(len(codes))
    starts = order == 0
    tied, depth = order.copy(), 0
    for _ in range(_SORT_ROUNDS):
        rows = order[tied]
        if len(rows) <= _FEW_ROWS or depth >= reader.lengths[rows].max():
            break
        tie_starts = starts[tied]
        words = reader.words(rows, depth).byteswap(inplace=True)
        varying_bits = int(np.bitwise_or.reduce((words[1:] ^ words[:-1]) * ~tie_starts[1:])).bit_length()
        if not varying_bits:
            depth += _WORD
            continue
        ranks = np.cumsum(tie_starts, dtype=np.uint64) - 1
        width = min(varying_bits, 64 - len(rows).bit_length() - int(ranks[-1]).bit_length())
        ranks <<= width
        ranks |= (words >> (varying_bits - width)) & (2**width - 1)
        moves, ranks = stable_order(ranks)
        order[tied] = rows[moves]
        tie_starts[1:] = ranks[1:] != ranks[:-1]
        starts[tied] = tie_starts
        tied = tied[~(tie_starts & np.append(tie_starts[1:], True))]
        depth += (64 - varying_bits + width) // 8
    if len(tied):
        rows = order[tied]
        left = codes.take(rows)
        if (changes(left) & ~starts[tied]).any():  # else they are true repeats, and in order already
            moves = pc.sort_indices(left).to_numpy()
            order[tied] = rows[moves]
            starts[tied] = changes(left.take(moves))
    return order, starts


def changes(codes: Codes) -> Mask:
    """Where a code differs from the one before."""
    differs = pc.not_equal(codes[1:], codes[:-1]).cast(pa.uint8()).to_numpy().view(np.bool_)
    return np.append(True, differs)
