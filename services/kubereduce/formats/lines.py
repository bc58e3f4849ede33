"""Many lines as one run of bytes, with their offsets in the file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.formats import arrays
from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.formats.charsets import Charset, charset_of
from kubereduce.formats.interface import BadRecord, OnBadRecord
from kubereduce.formats.limits import SHOWN_BYTES

Faults = dict[int, str]  # what is wrong with some lines, by index

_UTF8 = charset_of("", b"", "utf-8")
_LINE_ENDS = pc.TrimOptions("\r\n")


@dataclass(slots=True)
class Lines:
    data: bytes  # with the line ends
    bounds: Offsets  # where each line starts in `data`, and where the last one ends
    offsets: Offsets  # where each line starts in the file
    end: int  # where the line after these starts in the file
    size: int  # the stored bytes that they account for

    def __len__(self) -> int:
        return len(self.offsets)

    def with_ends(self) -> pa.Array:
        return arrays.binaries(self.data, self.bounds)

    def strings(self) -> pa.Array:
        """Without their ends. Lines that are not UTF-8 must be viewed as binary."""
        return pc.call_function("ascii_rtrim", [arrays.strings(self.data, self.bounds)], _LINE_ENDS)

    def blank(self, fillers: str) -> Mask:
        """Which lines hold nothing but spaces, tabs and these ASCII characters."""
        nothing = f" \t\r\n{fillers}"
        is_nothing = np.zeros(256, np.bool_)
        is_nothing[list(nothing.encode())] = True
        blank: Mask = is_nothing[np.frombuffer(self.data, np.uint8)[self.bounds[:-1]]]
        if blank.any():
            left = pc.ascii_ltrim(arrays.strings(self.data, self.bounds), nothing)
            blank = np.diff(np.frombuffer(left.buffers()[1], np.int64, len(left) + 1)) == 0
        return blank

    def only(self, keep: Mask) -> "Lines":
        if keep.all():
            return self
        data = arrays.contents(self.with_ends().filter(arrays.flags(keep))).to_pybytes()
        return Lines(
            data, arrays.bounds_of(np.diff(self.bounds)[keep]), self.offsets[keep], self.end, self.size
        )

    def joined(self, starts: Mask) -> "Lines":
        """Each line that is no start is added to the one before."""
        return Lines(
            self.data, self.bounds[np.append(starts, True)], self.offsets[starts], self.end, self.size
        )

    def bad_record(self, path: str, index: int, reason: str) -> BadRecord:
        start, end = self.bounds[index], self.bounds[index + 1]
        shown = self.data[start : min(end, start + SHOWN_BYTES)].decode(errors="backslashreplace")
        return BadRecord(path, int(self.offsets[index]), reason, shown.rstrip("\r\n"))

    def less_faults(self, path: str, faults: Faults, on_bad: OnBadRecord) -> "Lines":
        if not faults:
            return self
        keep = np.ones(len(self), np.bool_)
        for index in sorted(faults):
            on_bad(self.bad_record(path, index, faults[index]))
            keep[index] = False
        return self.only(keep)


def concat(runs: Sequence[Lines]) -> Lines:
    if len(runs) == 1:
        return runs[0]
    bounds = arrays.bounds_of(np.concatenate([np.diff(run.bounds) for run in runs]))
    offsets = np.concatenate([run.offsets for run in runs])
    return Lines(
        b"".join(run.data for run in runs), bounds, offsets, runs[-1].end, sum(run.size for run in runs)
    )


def line_ends(data: bytes, charset: Charset) -> Offsets:
    """The position after each LF, CRLF and lone CR."""
    width = len(charset.lf)
    units = np.frombuffer(data, f"<u{width}", len(data) // width)
    ends = units == int.from_bytes(charset.lf, "little")
    if b"\r" in data:  # a search for several bytes is fifty times slower
        lone = units == int.from_bytes(charset.cr, "little")
        lone[:-1] &= ~ends[1:]
        ends |= lone
    positions: Offsets = ends.nonzero()[0]
    positions += 1
    return positions * width if width > 1 else positions


def line_bounds(data: bytes, charset: Charset) -> Offsets:
    ends = line_ends(data, charset)
    unfinished = bool(data) and (not len(ends) or ends[-1] < len(data))
    bounds = np.empty(len(ends) + 1 + unfinished, np.int64)
    bounds[0], bounds[-1] = 0, len(data)
    bounds[1 : len(ends) + 1] = ends
    return bounds


def to_utf8(lines: Lines, codec: str) -> tuple[Lines, Faults]:
    """The same lines at the same offsets. Those that do not decode keep their place, escaped."""
    if codec == "utf-8" and _is_utf8(lines.data):
        return lines, {}
    faults: Faults = {}
    try:
        data = lines.data.decode(codec).encode()
        bounds = line_bounds(data, _UTF8)
    except UnicodeError:
        decoded = []
        for index, line in enumerate(lines.with_ends().to_pylist()):
            try:
                decoded.append(line.decode(codec).encode())
            except UnicodeError:
                escaped = line.decode(codec, "backslashreplace").encode()
                # A character that is cut short may take the line's end with it.
                decoded.append(escaped if escaped.endswith((b"\n", b"\r")) else escaped + b"\n")
                faults[index] = (
                    f"the line is not valid {codec.upper()}; name the file's encoding with --encoding "
                    "(such as windows-1252 or utf-16), or leave lines undecoded with --format bytes"
                )
        data, bounds = b"".join(decoded), arrays.bounds_of(np.array(list(map(len, decoded))))
    return Lines(data, bounds, lines.offsets, lines.end, lines.size), faults


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:
        arrays.strings(data, np.array([0, len(data)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
