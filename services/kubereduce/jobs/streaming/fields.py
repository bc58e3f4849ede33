"""Cutting many lines into fields at once, with no Python for each line."""

import numpy as np
import pyarrow.compute as pc

from kubereduce.columns import Column
from kubereduce.formats import arrays
from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.formats.spelling import joined
from kubereduce.jobs.streaming.settings import Cut, KeySpec

_LF = ord("\n")


class Fields:
    """Where the lines and the separators are, in text that ends with a line feed."""

    def __init__(self, text: bytes, separator: bytes) -> None:
        self._text, self._width = text, len(separator)
        marked = text.replace(separator, b"\n".ljust(self._width))
        self._marks = np.flatnonzero(np.frombuffer(marked, np.uint8) == _LF)
        self._last_marks = np.flatnonzero(np.frombuffer(text, np.uint8).take(self._marks) == _LF)
        self._first_marks = np.append(0, self._last_marks[:-1] + 1)
        self.ends: Offsets = self._marks.take(self._last_marks)
        self.starts: Offsets = np.append(0, self.ends[:-1] + 1)

    def end_of(self, field: int) -> Offsets:
        """The end of the line, where it has no such field."""
        ends: Offsets = self._marks.take(np.minimum(self._first_marks + (field - 1), self._last_marks))
        return ends

    def start_of(self, field: int) -> Offsets:
        """Past the end of the line, where it has no such field."""
        return self.starts if field == 1 else self.end_of(field - 1) + self._width

    def between(self, starts: Offsets, stops: Offsets) -> Column:
        """A stretch of each line."""
        bounds = np.empty(2 * len(starts), np.int64)
        bounds[::2], bounds[1::2] = starts, stops
        return arrays.binaries(self._text, bounds).take(arrays.integers(np.arange(0, len(bounds), 2)))

    def part(self, spec: KeySpec) -> tuple[Column, Mask]:
        """The part of each line that `spec` names, and which lines reach that far."""
        starts = np.minimum(self.start_of(spec.first_field) + (spec.first_char - 1), self.ends)
        if not spec.last_field:
            stops = self.ends
        elif spec.last_char:
            stops = self.start_of(spec.last_field) + spec.last_char
        else:
            stops = self.end_of(spec.last_field)
        return self.between(starts, np.clip(stops, starts, self.ends)), starts < self.ends


def lines_of(text: bytes) -> Column:
    """With their line feeds."""
    return arrays.binaries(text, np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == _LF) + 1))


def split(text: bytes, cut: Cut, joiner: bytes, always_join: bool = False) -> tuple[Column, Column]:
    """Each line's key, and its rest: `joiner` in place of the separator, the value, and the line feed."""
    fields = Fields(text, cut.separator)
    key_ends = fields.end_of(cut.fields)
    keys = fields.between(fields.starts, key_ends)
    if joiner == cut.separator and not always_join:
        return keys, fields.between(key_ends, fields.ends + 1)
    values = fields.between(np.minimum(key_ends + len(cut.separator), fields.ends), fields.ends + 1)
    has_joiner = arrays.flags((key_ends < fields.ends) | always_join)
    return keys, pc.if_else(has_joiner, joined(joiner, values), values)


def text_of(*parts: Column | bytes) -> bytes:
    """Each row's parts, and the rows, end to end."""
    text: bytes = arrays.contents(joined(*parts)).to_pybytes()
    return text
