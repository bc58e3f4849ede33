"""What the quotes in CSV text mean, worked out for all of them at once. Pure.

Quotes that stand together act as one run. A run of even length leaves the text inside or outside quotes, as
it was. One of odd length swaps the two if it starts a field. Anywhere else the text after it is outside: the
run closes a quoted field, or is plain text, as in `5" nail`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.sizes import MIB

_QUOTE = ord('"')

# glibc keeps free memory up to twice the largest block that it has freed. Without this one, the arrays below
# go back to the kernel after each block of text, and getting them again costs a sixth of a job.
np.empty(8 * MIB, np.uint8)


class Outcome(NamedTuple):
    """For each line."""

    ends_inside: Mask
    broken: Mask  # text follows a closing quote


class Quotes:
    def __init__(self, data: bytes, delimiter: str) -> None:
        padded = np.frombuffer(b"\n%b\n" % data, np.uint8)
        turns = np.flatnonzero(np.diff(padded == _QUOTE)).astype(np.int32)
        self._size, self._starts, self._ends = len(data), turns[::2], turns[1::2]
        self._odd = ((self._ends ^ self._starts) & 1).astype(np.bool_)
        is_edge = np.zeros(256, np.bool_)
        is_edge[list(f"{delimiter}\r\n".encode())] = True
        self._starts_field = is_edge.take(padded.take(self._starts))
        self._ends_field = is_edge.take(padded[1:].take(self._ends))

    def outcomes(self, line_bounds: Offsets) -> tuple[Outcome, Outcome]:
        """If each line is entered outside quotes, and if inside."""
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

    def of_whole_rows(self) -> tuple[Mask, Mask]:
        """Which bytes are inside quotes, and which are quotes that belong to a field's text."""
        inside, _ = self._inside_before(np.zeros(1, np.int64))
        lengths = self._ends - self._starts
        kept = np.where(inside | self._starts_field, (lengths - ~inside) >> 1, lengths)
        holding = np.flatnonzero(kept)
        turns = np.stack([self._starts[holding], self._starts[holding] + kept[holding]], axis=1).ravel()
        is_text = self._spread(np.tile(np.array([True, False]), len(holding)), turns)
        return self._spread(self._inside_after(inside), self._starts), is_text

    def _spread(self, flags: Mask, starts: NDArray[np.int32]) -> Mask:
        """For each byte, the flag that starts there or last before."""
        return np.repeat(np.append(False, flags), np.diff(starts, prepend=0, append=self._size))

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
