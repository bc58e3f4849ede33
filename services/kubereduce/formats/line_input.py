"""Reading the lines that start within a range of a file, whatever byte the range starts at."""

import sys
from collections.abc import Iterator

from kubereduce.formats.charsets import Charset, charset_of, needs_head
from kubereduce.formats.interface import InputError, OnBadRecord
from kubereduce.formats.limits import MAX_LINE_BYTES
from kubereduce.formats.lines import Faults, Lines, line_bounds, line_ends, to_utf8
from kubereduce.formats.sources import open_source
from kubereduce.sizes import KIB, format_size
from kubereduce.tasks import Piece

_FIRST_OVERREAD = 4 * KIB  # past the end of the range, to finish its last line
_LONGEST_MARK = 4


def read_good_lines(piece: Piece, encoding: str, block_bytes: int, on_bad: OnBadRecord) -> Iterator[Lines]:
    for lines, faults in read_lines(piece, encoding, block_bytes):
        yield lines.less_faults(piece.path, faults, on_bad)


def read_lines(
    piece: Piece, encoding: str | None, block_bytes: int, beyond: bool = False
) -> Iterator[tuple[Lines, Faults]]:
    """As UTF-8, or with no encoding, as they are. `beyond` goes on past the range while it is asked."""
    with open_source(piece) as source:
        head = source.read(_LONGEST_MARK) if piece.start and encoding and needs_head(encoding) else b""
        charset = charset_of(piece.path, head, encoding)
        width = len(charset.lf)
        end = sys.maxsize if source.compressed else piece.end
        stop = sys.maxsize if beyond else end
        # Starting one character early shows whether a line starts exactly at the start.
        first = max(0, piece.start + -piece.start % width - width)
        if piece.start:
            source.seek(first)
        data, skipping, reported, overread = b"", piece.start > 0, piece.start, _FIRST_OVERREAD
        block_bytes, finished = min(max(block_bytes, _LONGEST_MARK), MAX_LINE_BYTES // 4), False
        while first < stop and not finished:
            left = end - first - len(data)
            overread = min(2 * overread, MAX_LINE_BYTES) if left <= 0 else overread
            count = min(max(block_bytes, len(data)), max(left, 0) + overread, MAX_LINE_BYTES // 4)
            more = source.read(count)
            finished = len(more) < count
            if not (first or data or skipping):
                charset = charset_of(piece.path, more, encoding)
            data += more
            if len(data) > MAX_LINE_BYTES and _next_end(data, charset, 0, True) > MAX_LINE_BYTES:
                raise _too_long(piece.path, first)
            if skipping:
                skipping = not (skip := _next_end(data, charset, 0, finished))
                skip = skip or max(0, len(data) - len(data) % width - width)
                data, first = data[skip:], first + skip
            if skipping or first >= stop:
                continue
            whole = _next_end(data, charset, stop - first - 1, finished) or _last_end(data, charset, finished)
            if whole > (0 if first else len(charset.mark)):
                stored = piece.end if first + whole >= end else min(source.stored_position, piece.end)
                lines = _lines(data[:whole], charset, first, stored - reported)
                yield to_utf8(lines, charset.codec) if encoding else (lines, {})
                data, first, reported = data[whole:], first + whole, stored


def _lines(data: bytes, charset: Charset, first: int, size: int) -> Lines:
    mark = 0 if first else len(charset.mark)
    data = data[mark:]
    bounds = line_bounds(data, charset)
    offsets = bounds[:-1] + (first + mark)
    offsets[0] = first
    return Lines(data, bounds, offsets, first + mark + len(data), size)


def _too_long(path: str, offset: int) -> InputError:
    return InputError(
        f"{path} at offset {offset}: the line is longer than the limit of {format_size(MAX_LINE_BYTES)}; "
        "if the file is not made of lines, read it with --format file"
    )


def _next_end(data: bytes, charset: Charset, at: int, finished: bool) -> int:
    """The end of the line that holds position `at`, or 0 if `data` does not show it yet."""
    width, window = len(charset.lf), 256
    at -= at % width
    if finished and at >= len(data) - width:
        return len(data)
    while at < len(data):
        ends = line_ends(data[at : at + window + width], charset)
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
        if len(ends := line_ends(data[start:stop], charset)):
            return start + int(ends[-1])
        stop, window = start, window * 4
    return 0
