"""Sorting and searching key codes, a few bytes at a time."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.engine.keys import Codes
from kubereduce.engine.words import WORD, Mask, Rows, WordReader, Words

_SORT_ROUNDS, _ROUND_WORDS = 12, 2
_FEW_ROWS = 1000  # Arrow sorts these in less time than one more round takes


def ranges(codes: Codes, bounds: Sequence[bytes]) -> Rows:
    """For each code, how many of the sorted bounds are at or below it."""
    prefixes = WordReader(codes).prefixes(slice(None), 0)
    edges = np.array([int.from_bytes(bound[:WORD].ljust(WORD, b"\0")) for bound in bounds], np.uint64)
    found = np.searchsorted(edges, prefixes)
    if bounds:
        tied = np.flatnonzero(edges.take(found, mode="clip") == prefixes)
        found[tied] = [bisect_right(bounds, code) for code in codes.take(tied).to_pylist()]
    return found


def by_label(labels: Rows, count: int) -> Rows:
    """The stable order of labels below `count`, sixteen bits at a time, which NumPy sorts by radix."""
    order = np.argsort(labels.astype(np.uint16), kind="stable")
    if count <= 2**16:
        return order
    return order.take(np.argsort((labels >> 16).astype(np.uint16).take(order), kind="stable"))


def sort(codes: Codes) -> tuple[Rows, Mask]:
    """A stable order, and which of its places start a new code.

    Each round sorts the rows that are still tied by their next few bytes. Arrow settles what is left.
    """
    reader = WordReader(codes)
    order = np.arange(len(codes))
    starts = order == 0
    tied, depth = order.copy(), 0
    for _ in range(_SORT_ROUNDS):
        rows = order[tied]
        if len(rows) <= _FEW_ROWS or depth >= reader.lengths[rows].max():
            break
        tie_starts = starts[tied]
        ranks = np.cumsum(tie_starts, dtype=np.uint64) - 1
        words = reader.words(rows, depth, _ROUND_WORDS)
        if all((tie_starts[1:] | (word[1:] == word[:-1])).all() for word in words.T):
            depth += _ROUND_WORDS * WORD
            continue
        depth += _refine(ranks, words)
        moves, ranks = _stable_order(ranks)
        order[tied] = rows[moves]
        tie_starts[1:] = ranks[1:] != ranks[:-1]
        starts[tied] = tie_starts
        tied = tied[~(tie_starts & np.append(tie_starts[1:], True))]
    if len(tied):
        rows = order[tied]
        left = codes.take(rows)
        if (changes(left) & ~starts[tied]).any():  # else they are true repeats, and in order already
            moves = pc.sort_indices(left).to_numpy()
            order[tied] = rows[moves]
            starts[tied] = changes(left.take(moves))
    return order, starts


def _stable_order(ranks: Words) -> tuple[Rows, Words]:
    """The order that sorts `ranks`, and the sorted ranks. They must leave room for a row number in 64 bits,
    because sorting plain integers is several times faster than `argsort`."""
    row_bits = len(ranks).bit_length()
    packed = ranks << np.uint64(row_bits)
    packed |= np.arange(len(ranks), dtype=np.uint64)
    packed.sort()
    return (packed & (2**row_bits - 1)).view(np.int64), packed >> np.uint64(row_bits)


def _refine(ranks: Words, words: Words) -> int:
    """Adds as many of the words' bytes to the sorted `ranks` as leave room for a row number; says how many.

    Each pair of bytes counts only as its place among the pairs that occur, so twice as many digits fit.
    """
    room = 2 ** (64 - len(ranks).bit_length()) // (int(ranks[-1]) + 1)
    places = np.empty(2**16, np.uint16)
    for taken, column in enumerate(words.view("<u2").T):
        pairs, occurs = column.astype(np.intp), np.zeros(2**16, np.bool_)
        occurs[pairs] = True
        found = np.flatnonzero(occurs)
        if not (room := room // len(found)):
            return 2 * taken
        places[np.sort(found.astype(np.uint16).byteswap()).byteswap()] = np.arange(len(found))
        ranks *= len(found)
        ranks += places.take(pairs)
    return _ROUND_WORDS * WORD


def changes(codes: Codes) -> Mask:
    """Where a code differs from the one before."""
    differs = pc.not_equal(codes[1:], codes[:-1]).cast(pa.uint8()).to_numpy().view(np.bool_)
    return np.append(True, differs)
