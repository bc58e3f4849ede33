"""Hashes of key codes: to choose a key's reducer, and to find the rows that share a key."""

import numpy as np

from kubereduce.engine.keys import Codes
from kubereduce.engine.words import CACHED_ROWS, MAX_WORDS, WORD, Rows, WordReader, Words

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_OTHER_MIXER = np.uint64(0xD6E8FEB86659FD93)  # all keys of one reducer are alike under the first
_STEP_WORDS = 2
_CACHED_SLOT_BITS = 19  # a fuller table that fits the CPU's cache is the faster one
_HASHED_BYTES = 256  # and the end. Keys that differ only elsewhere share a reducer, which is still right


def hashes(codes: Codes) -> Words:
    """32 bits each, the same in every process."""
    return np.concatenate([_hashes(codes[i : i + CACHED_ROWS]) for i in range(0, len(codes), CACHED_ROWS)])


def _hashes(codes: Codes) -> Words:
    reader, step = WordReader(codes), _STEP_WORDS * WORD
    state = reader.lengths.astype(np.uint64)

    def absorb(rows: Rows | slice, depth: int | Rows) -> None:
        state[rows] = _mixed(reader.words(rows, depth, _STEP_WORDS), state[rows], _MIXER)

    absorb(slice(None), 0)
    longest = int(reader.lengths.max())
    for depth in range(step, min(longest, _HASHED_BYTES), step):
        longer = reader.lengths > depth
        absorb(slice(None) if longer.all() else np.flatnonzero(longer), depth)
    if longest > _HASHED_BYTES:
        rows = np.flatnonzero(reader.lengths > _HASHED_BYTES)
        absorb(rows, reader.lengths[rows] - step)
    return state >> np.uint64(32)


def _mixed(words: Words, state: Words, mixer: np.uint64) -> Words:
    """Every bit of the words reaches the top bits of the result."""
    for column in words.T:
        state ^= state >> 32
        state += column
        state *= mixer
    return state


def scattered(draws: int, rows: int) -> Rows:
    """Distinct rows, in order, as if drawn at random. NumPy's own generators are slow to import."""
    numbers = np.arange(draws, dtype=np.uint64) * _OTHER_MIXER
    drawn = np.sort((_mixed(numbers[:, None], numbers.copy(), _MIXER) >> 32) * np.uint64(rows) >> 32)
    distinct: Rows = drawn[np.append(True, drawn[1:] != drawn[:-1])].view(np.int64)
    return distinct


def label(codes: Codes) -> tuple[Rows, Rows]:
    """Numbers the distinct codes. Returns each row's number, and a row for each number.

    Most codes are short and find a slot of their own in a table. Arrow numbers the rest.
    """
    labels = np.empty(len(codes), np.int64)
    table = _Table(codes)
    missed = np.concatenate(
        [
            start
            + table.look_up(codes[start : start + CACHED_ROWS], start, labels[start : start + CACHED_ROWS])
            for start in range(0, len(codes), CACHED_ROWS)
        ]
    )
    others = codes.take(missed).dictionary_encode()
    numbers, examples = others.indices.to_numpy(), np.empty(len(others.dictionary), np.int64)
    labels[missed], examples[numbers] = numbers + table.count, missed
    return labels, np.append(table.examples[: table.count], examples)


class _Table:
    """A hash table that takes a slice of rows at once. A slot belongs for good to the first code in it."""

    def __init__(self, codes: Codes) -> None:
        rows = len(codes)
        lengths = WordReader(codes.take(np.arange(0, rows, rows // 100 + 1))).lengths
        usual_length = int(np.sort(lengths)[len(lengths) * 97 // 100])
        self._width = min(1 << (usual_length // WORD).bit_length(), MAX_WORDS)
        self._slot_bits = max(min(rows.bit_length(), _CACHED_SLOT_BITS), rows.bit_length() - 2)
        self._slots = np.full(2**self._slot_bits, -1, np.int32)
        self._words = np.zeros(rows, f"V{self._width * WORD}")  # by label; only the used part takes memory
        self.examples = np.empty(rows, np.int64)
        self.count = 0

    def look_up(self, codes: Codes, first_row: int, labels: Rows) -> Rows:
        """Fills in `labels`, and returns the rows for which that failed."""
        reader = WordReader(codes)
        fits = reader.lengths < self._width * WORD
        words = reader.words(slice(None), 0, self._width)
        words.view(np.uint8)[:, -1] = reader.lengths  # so that a trailing zero byte counts
        mixed = _mixed(words[:, 1:], words[:, 0] * _OTHER_MIXER, _OTHER_MIXER)
        slots = (mixed >> (64 - self._slot_bits)).view(np.int64)
        labels[:] = self._slots.take(slots)
        if len(new := np.flatnonzero((labels < 0) & fits)):
            labels[new] = self._insert(new, slots[new], words, first_row)
        alike = self._words.take(labels).view(np.uint64).reshape(words.shape) == words
        whole_rows = alike.view(f"u{self._width}").ravel() == int.from_bytes(b"\1" * self._width)
        return np.flatnonzero(~(whole_rows & fits))

    def _insert(self, rows: Rows, slots: Rows, words: Words, first_row: int) -> Rows:
        self._slots[slots] = rows  # of the rows that want one slot, one is left in it
        won = np.flatnonzero(self._slots.take(slots) == rows)
        start, self.count = self.count, self.count + len(won)
        self._slots[slots[won]] = np.arange(start, self.count)
        self._words[start : self.count] = words.view(self._words.dtype).ravel().take(rows[won])
        self.examples[start : self.count] = rows[won] + first_row
        return self._slots.take(slots).astype(np.int64)
