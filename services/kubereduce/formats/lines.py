"""The lines that start within a range of a file, many at a time."""

import sys
from collections.abc import Generator
from functools import cached_property

import numpy as np
import pyarrow as pa

from kubereduce.formats import arrays
from kubereduce.formats.arrays import Mask, Offsets
from kubereduce.formats.charsets import Charset, charset_of, needs_head
from kubereduce.formats.interface import BadRecord, InputError, OnBadRecord
from kubereduce.formats.limits import MAX_LINE_BYTES, SHOWN_BYTES
from kubereduce.formats.sources import Source
from kubereduce.sizes import KIB, format_size
from kubereduce.tasks import Piece

_FIRST_OVERREAD = 4 * KIB  # past the end of the range, to finish its last line
_UTF8 = charset_of("", b"", "utf-8")


class Lines:
    """Whole lines, with their line ends."""

    def __init__(self, data: bytes, charset: Charset, first: int = 0, size: int = 0, mark: int = 0) -> None:
        self.data = data
        self.charset = charset
        self.size = size  # the stored bytes that they account for
        self._first = first  # where `data` is in the file
        self._mark = mark  # the length of a byte order mark that was dropped before `data`

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def bounds(self) -> Offsets:
        """Where each line starts in `data`, and where the last one ends."""
        ends = _line_ends(self.data, self.charset)
        unfinished = bool(self.data) and (not len(ends) or ends[-1] < len(self.data))
        bounds = np.empty(len(ends) + 1 + unfinished, np.int64)
        bounds[0], bounds[-1] = 0, len(self.data)
        bounds[1 : len(ends) + 1] = ends
        return bounds

    @cached_property
    def offsets(self) -> Offsets:
        """Where each line starts in the file."""
        offsets = self.bounds[:-1] + self._first
        if self._mark:
            offsets[:1] -= self._mark
        return offsets

    @property
    def end(self) -> int:
        return self._first + len(self.data)

    def with_ends(self) -> pa.Array:
        return arrays.binaries(self.data, self.bounds)

    def without_ends(self) -> pa.Array:
        """Of UTF-8, or undecoded."""
        if b"\r" in self.data:
            data = self._with_lf_only()
            return Lines(data, _UTF8).without_ends()
        data = self.data.replace(b"\n", b"")
        bounds = self.bounds - np.arange(len(self.bounds))
        bounds[-1] = len(data)
        return arrays.binaries(data, bounds)

    def as_bytes(self) -> list[bytes]:
        return self.data.splitlines() if b"\r" in self.data else self.data.split(b"\n")[: len(self)]

    def as_strings(self) -> list[str]:
        strings = self._with_lf_only().decode().split("\n")
        if not strings[-1]:
            strings.pop()
        return strings

    def _with_lf_only(self) -> bytes:
        if b"\r" not in self.data:
            return self.data
        return self.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def to_utf8(self) -> tuple["Lines", dict[int, str]]:
        """The same lines at the same offsets, and why some, by index, did not decode."""
        codec = self.charset.codec
        if codec == "utf-8" and _is_utf8(self.data):
            return self, {}
        faults = {}
        try:
            data = self.data.decode(codec).encode()
        except UnicodeError:
            decoded = []
            for index, line in enumerate(self.with_ends().to_pylist()):
                try:
                    decoded.append(line.decode(codec))
                except UnicodeError:
                    faults[index] = (
                        f"the line is not valid {codec.upper()}; name the file's encoding with --encoding "
                        "(such as windows-1252 or utf-16), or leave lines undecoded with --format bytes"
                    )
                    ends = [end for end in (self.charset.cr, self.charset.lf) if end in line[-8:]]
                    text = line.decode(codec, "backslashreplace")
                    decoded.append(text if text.endswith(("\r", "\n")) or not ends else text + "\n")
            data = "".join(decoded).encode()
        return gathered(data, self.offsets, self.size), faults

    def only(self, keep: Mask) -> "Lines":
        kept = self.with_ends().take(arrays.integers(np.flatnonzero(keep)))
        lengths = np.diff(self.bounds)[keep]
        if b"\r" in self.data:  # a CR must not meet the LF of a later, empty line
            data = b"".join(line.rstrip(b"\r\n") + b"\n" for line in kept.to_pylist())
        else:
            data = arrays.contents(kept).to_pybytes() if len(lengths) else b""
        return gathered(data, self.offsets[keep], self.size)

    def bad_record(self, path: str, index: int, reason: str) -> BadRecord:
        start, end = self.bounds[index : index + 2]
        shown = self.data[start : min(end, start + SHOWN_BYTES)].decode(errors="backslashreplace")
        return BadRecord(path, int(self.offsets[index]), reason, shown.rstrip("\r\n"))

    def less_faults(self, path: str, faults: dict[int, str], on_bad: OnBadRecord) -> "Lines":
        if not faults:
            return self
        keep = np.ones(len(self), np.bool_)
        for index in sorted(faults):
            on_bad(self.bad_record(path, index, faults[index]))
            keep[index] = False
        return self.only(keep)


def gathered(data: bytes, offsets: Offsets, size: int) -> Lines:
    """UTF-8 lines that do not lie in the file as they do in `data`."""
    lines = Lines(data, _UTF8, size=size)
    lines.offsets = offsets
    return lines


def read_lines(piece: Piece, encoding: str | None, block_bytes: int) -> Generator[Lines]:
    """With no encoding, any bytes will do."""
    with Source(piece) as source:
        end = sys.maxsize if source.compressed else piece.end
        head = source.read(4) if piece.start and encoding and needs_head(encoding) else b""
        charset = charset_of(piece.path, head, encoding)
        width = len(charset.lf)
        # Starting one character early shows whether a line starts exactly at the start.
        first = max(0, piece.start + -piece.start % width - width)
        if piece.start:
            source.seek(first)
        data, skipping, reported, overread = b"", piece.start > 0, piece.start, _FIRST_OVERREAD
        block_bytes = min(max(block_bytes, 4), MAX_LINE_BYTES)
        while first < end:
            left = end - first - len(data)
            count = min(max(block_bytes, len(data)), max(left, 0) + overread)
            overread *= 2 if left <= 0 else 1
            more = source.read(count)
            finished = len(more) < count
            if not first and not data and not piece.start:
                charset = charset_of(piece.path, more, encoding)
                width = len(charset.lf)
            data += more
            if len(data) > MAX_LINE_BYTES and _next_end(data, charset, 0, True) > MAX_LINE_BYTES:
                raise _too_long(piece.path, first)
            if skipping:
                skip = _next_end(data, charset, 0, finished)
                skipping = not skip
                skip = skip or max(0, len(data) - len(data) % width - width)
                data, first = data[skip:], first + skip
            if not skipping and first < end:
                whole = _next_end(data, charset, end - first - 1, finished) or _last_end(
                    data, charset, finished
                )
                if whole:
                    mark = 0 if first else len(charset.mark)
                    stored = piece.end if first + whole >= end else min(source.stored_position, piece.end)
                    yield Lines(data[mark:whole], charset, first + mark, stored - reported, mark)
                    data, first, reported = data[whole:], first + whole, stored
            if finished:
                return


def _too_long(path: str, offset: int) -> InputError:
    return InputError(
        f"{path} at offset {offset}: the line is longer than the limit of {format_size(MAX_LINE_BYTES)}; "
        "if the file is not made of lines, read it with --format file"
    )


def _line_ends(data: bytes, charset: Charset) -> Offsets:
    """The position after each LF, CRLF and lone CR."""
    width = len(charset.lf)
    units = np.frombuffer(data, f"<u{width}", len(data) // width)
    ends = units == int.from_bytes(charset.lf, "little")
    if charset.cr in data:
        lone = units == int.from_bytes(charset.cr, "little")
        lone[:-1] &= ~ends[1:]
        ends |= lone
    positions = ends.nonzero()[0]
    positions += 1
    return positions * width if width > 1 else positions


def _next_end(data: bytes, charset: Charset, at: int, finished: bool) -> int:
    """The end of the line that holds position `at`, or 0 if `data` does not show it yet."""
    width, window = len(charset.lf), 256
    at -= at % width
    while at < len(data):
        ends = _line_ends(data[at : at + window + width], charset)
        if len(ends) and ends[0] <= window:
            end = at + int(ends[0])
            may_go_on = end + width > len(data) and data[end - width : end] == charset.cr
            return end if finished or not may_go_on else 0
        at, window = at + window, window * 4
    return len(data) if finished else 0


def _last_end(data: bytes, charset: Charset, finished: bool) -> int:
    """The end of the last line that is surely whole, or 0."""
    if finished:
        return len(data)
    width, window = len(charset.lf), 256
    stop = len(data) - len(data) % width
    if data[stop - width : stop] == charset.cr:  # an LF may follow
        stop -= width
    while stop > 0:
        start = max(0, stop - window)
        if len(ends := _line_ends(data[start:stop], charset)):
            return start + int(ends[-1])
        stop, window = start, window * 4
    return 0


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:
        arrays.binaries(data, np.array([0, len(data)])).view(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
