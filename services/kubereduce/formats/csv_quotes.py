"""What the quotes in CSV text mean, worked out for many of them at once. Pure.

Quotes that stand together act as one run. A run of even length leaves the text inside or outside quotes, as
it was. One of odd length swaps the two if it starts a field. Anywhere else the text after it is outside: the
run closes a quoted field, or is plain text, as in `5" nail`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.sizes import KIB

_QUOTE = ord('"')
_QUOTES = re.compile(b'"*')
_WINDOW_BYTES = 256 * KIB  # the work takes tens of bytes for each, and one line may be very long


class Outcome(NamedTuple):
    """For each line."""

    ends_inside: Mask
    broken: Mask  # text follows a closing quote


def outcomes(data: bytes, delimiter: str, line_bounds: Offsets) -> tuple[Outcome, Outcome]:
    """If each line is entered outside quotes, and if inside."""
    count = len(line_bounds) - 1
    both = [Outcome(np.full(count, entered), np.zeros(count, np.bool_)) for entered in (False, True)]
    for start, stop in _windows(data):
        first, end = np.searchsorted(line_bounds, [start + 1, stop])
        outside, inside = _Runs(data, start, stop, delimiter).outcomes(
            line_bounds[first - 1 : end + 1] - start
        )
        lines = slice(first - 1, end)
        for ends_inside, broken in both:  # the first of these lines may have begun in an earlier window
            broken[lines] |= np.where(ends_inside[lines], inside.broken, outside.broken)
            ends_inside[lines] = np.where(ends_inside[lines], inside.ends_inside, outside.ends_inside)
    return both[0], both[1]


def meanings(rows: bytes, delimiter: str) -> Iterator[tuple[slice, Mask, Mask]]:
    """For each stretch of whole rows: which bytes are inside quotes, and which quotes are a field's text."""
    entered_inside = False
    for start, stop in _windows(rows):
        is_inside, is_text = _Runs(rows, start, stop, delimiter).meanings(entered_inside)
        yield slice(start, stop), is_inside, is_text
        entered_inside = bool(is_inside[-1])


def _windows(data: bytes) -> Iterator[tuple[int, int]]:
    """None ends within a run."""
    start = 0
    while start < len(data):
        run = _QUOTES.match(data, start + _WINDOW_BYTES)
        assert run
        yield start, run.end()
        start = run.end()


class _Runs:
    """Those of one window. Positions count from its start."""

    def __init__(self, data: bytes, start: int, stop: int, delimiter: str) -> None:
        before, after = data[start - 1 : start] or b"\n", data[stop : stop + 1] or b"\n"
        padded = np.frombuffer(b"".join([before, data[start:stop], after]), np.uint8)
        is_quote = padded == _QUOTE
        is_quote[0] = False  # it ended the last window
        turns = np.flatnonzero(np.diff(is_quote)).astype(np.int32)
        self._size, self._starts, self._ends = stop - start, turns[::2], turns[1::2]
        self._odd = ((self._ends ^ self._starts) & 1).astype(np.bool_)
        is_edge = np.zeros(256, np.bool_)
        is_edge[list(f"{delimiter}\r\n".encode())] = True
        self._starts_field = is_edge.take(padded.take(self._starts))
        self._ends_field = is_edge.take(padded[1:].take(self._ends))

    def outcomes(self, line_bounds: Offsets) -> tuple[Outcome, Outcome]:
        bounds = np.searchsorted(self._starts, line_bounds.astype(np.int32))
        count, quoted = len(bounds) - 1, np.flatnonzero(np.diff(bounds))
        firsts, lasts = bounds[quoted], bounds[quoted + 1] - 1
        before, depends = self._inside_before(firsts)

        def outcome(entered_inside: bool) -> Outcome:
            inside = before ^ depends if entered_inside else before
            closes = (inside & self._odd) | (~inside & ~self._odd & self._starts_field)
            ends_inside, broken = np.full(count, entered_inside), np.zeros(count, np.bool_)
            ends_inside[quoted] = self._inside_after(inside)[lasts]
            broken[np.searchsorted(bounds, np.flatnonzero(closes & ~self._ends_field), "right") - 1] = True
            return Outcome(ends_inside, broken)

        return outcome(False), outcome(True)

    def meanings(self, entered_inside: bool) -> tuple[Mask, Mask]:
        before, depends = self._inside_before(np.arange(min(1, len(self._starts))))
        inside = before ^ depends if entered_inside else before
        lengths = self._ends - self._starts
        kept = np.where(inside | self._starts_field, (lengths - ~inside) >> 1, lengths)
        holding = np.flatnonzero(kept)
        turns = np.stack([self._starts[holding], self._starts[holding] + kept[holding]], axis=1).ravel()
        is_text = self._spread(False, np.tile(np.array([True, False]), len(holding)), turns)
        return self._spread(entered_inside, self._inside_after(inside), self._starts), is_text

    def _spread(self, first: bool, flags: Mask, starts: NDArray[np.int32]) -> Mask:
        """For each byte, the flag that starts there or last before; `first` until one starts."""
        return np.repeat(np.append(first, flags), np.diff(starts, prepend=0, append=self._size))

    def _inside_before(self, entries: Offsets) -> tuple[Mask, Mask]:
        """For each run, if the runs at `entries` are met outside quotes; and whether it depends on that."""
        swaps = self._odd & self._starts_field
        swapped = np.logical_xor.accumulate(swaps) ^ swaps
        is_entry = np.zeros(len(swaps), np.bool_)
        is_entry[entries] = True
        known = is_entry | np.roll(self._odd & ~swaps, 1)
        last_known = np.maximum.accumulate(np.arange(len(swaps), dtype=np.int32) * known)
        return swapped ^ swapped.take(last_known), is_entry.take(last_known)

    def _inside_after(self, inside: Mask) -> Mask:
        return (inside & ~self._odd) | (~inside & self._odd & self._starts_field)
