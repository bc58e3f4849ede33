"""Which lines of a CSV file make a row together. Pure.

A row whose quoting is broken costs only its first line; the next row starts on the next line. So a line
continues a row only if the text from there on ends a row properly, and a reader in the middle of a file
can nearly always prove from the text ahead that it is not inside quotes.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.formats import arrays, limits
from kubereduce.formats.arrays import Mask
from kubereduce.formats.lines import Faults, Lines
from kubereduce.sizes import format_size

_QUOTED_TEXT = '(?:[^"]|"")*'
_REMEDY = 'a quote inside a quoted field is written twice ("")'


class Grouped(NamedTuple):
    starts: Mask  # for each settled line, whether a row starts there; later lines wait for more text
    faults: Faults


def group_lines(lines: Lines, delimiter: str, is_last: bool) -> Grouped:
    """The first line starts a row."""
    starts = np.ones(len(lines), np.bool_)
    faults: Faults = {}
    if b'"' not in lines.data:
        return Grouped(starts, faults)
    text = lines.with_ends()
    unfinished = np.flatnonzero(~_matches(text, delimiter, inside=False, ends=True))
    if not len(unfinished):
        return Grouped(starts, faults)
    opens = _matches(text.take(arrays.integers(unfinished)), delimiter, inside=False, ends=False)
    leaving = np.flatnonzero(~_matches(text, delimiter, inside=True, ends=False))
    closes = _matches(text.take(arrays.integers(leaving)), delimiter, inside=True, ends=True)
    following = np.searchsorted(leaving, unfinished, "right")
    lasts = np.append(leaving, len(lines))[following]
    lengths = np.append(lines.offsets, [lines.end] * 2)[lasts + 1] - lines.offsets[unfinished]
    facts = (unfinished, opens, lasts, np.append(closes, False)[following], lengths)
    settled = 0
    for first, opened, last, closed, length in zip(*(fact.tolist() for fact in facts), strict=True):
        if first < settled:
            continue
        if not opened:
            faults[first] = f"text follows a closing quote; {_REMEDY}"
        elif length > limits.MAX_MULTILINE_ROW_BYTES:
            limit = format_size(limits.MAX_MULTILINE_ROW_BYTES)
            faults[first] = f"a quote is not closed within {limit}, the limit for a row of several lines"
        elif closed:
            starts[first + 1 : last + 1] = False
            settled = last + 1
        elif last < len(lines) or is_last:
            faults[first] = f"a quote is opened and never properly closed; {_REMEDY}"
        else:
            return Grouped(starts[:first], faults)
    return Grouped(starts, faults)


def proven_row_start(ahead: Iterable[Lines], delimiter: str, target: int) -> int | None:
    """An offset at which a row starts, with no line between `target` and it; None if these lines prove none.

    It reads no further than it must.
    """
    start = None
    for lines in ahead:
        start = int(lines.offsets[0]) if start is None else start
        if b'"' in lines.data:
            text = lines.with_ends()
            leaving = np.flatnonzero(~_matches(text, delimiter, inside=True, ends=False))
            closes = _matches(text.take(arrays.integers(leaving)), delimiter, inside=True, ends=True)
            for line, closed in zip(leaving, closes, strict=True):
                if not closed:
                    return start
                if lines.offsets[line] >= target:
                    return None
                start = int(lines.offsets[line + 1]) if line + 1 < len(lines) else lines.end
        if lines.end - start > limits.MAX_MULTILINE_ROW_BYTES:
            break
    return start if start is not None else target


def _matches(lines: pa.Array, delimiter: str, inside: bool, ends: bool) -> Mask:
    """Which lines, entered inside quotes or not, end a row properly (`ends`) or else end inside quotes."""
    if not len(lines):
        return np.zeros(0, np.bool_)
    between = f"\\x{ord(delimiter):02x}"
    field = f'(?:"{_QUOTED_TEXT}"|[^"{between}\\r\\n][^{between}\\r\\n]*|)'
    rest = f"{field}(?:{between}{field})*[\\r\\n]*" if ends else f'(?:{field}{between})*"{_QUOTED_TEXT}'
    if inside:
        at_once = '"[\\r\\n]*' if ends else ""
        rest = f'{_QUOTED_TEXT}(?:{at_once}|"{between}{rest})'
    return arrays.mask(pc.match_substring_regex(lines, f"^{rest}$"))
