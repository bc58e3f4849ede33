"""Which lines of a CSV file make a row together. Pure.

A row whose quoting is broken costs only its first line; the next row starts on the next line. So a line
continues a row only if the text from there on ends a row properly, and a reader in the middle of a file
can nearly always prove from the text ahead that it is not inside quotes.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kubereduce.formats import limits
from kubereduce.formats.arrays import Mask
from kubereduce.formats.csv_quotes import outcomes
from kubereduce.formats.lines import Faults, Lines
from kubereduce.sizes import format_size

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
    outside, inside = outcomes(lines.data, delimiter, lines.bounds)
    unfinished = np.flatnonzero(outside.ends_inside | outside.broken)
    leaving = np.flatnonzero(~inside.ends_inside | inside.broken)
    opens, closes = ~outside.broken[unfinished], ~inside.broken[leaving]
    following = np.searchsorted(leaving, unfinished, "right")
    lasts = np.append(leaving, len(lines))[following]
    lengths = np.append(lines.offsets, [lines.end] * 2)[lasts + 1] - lines.offsets[unfinished]
    facts = (unfinished, opens, lasts, np.append(closes, False)[following], lengths)
    settled, count, continuing = 0, len(lines), list[int]()
    for first, opened, last, closed, length in zip(*(fact.tolist() for fact in facts), strict=True):
        if first < settled:
            continue
        if not opened:
            faults[first] = f"text follows a closing quote; {_REMEDY}"
        elif length > limits.MAX_MULTILINE_ROW_BYTES:
            limit = format_size(limits.MAX_MULTILINE_ROW_BYTES)
            faults[first] = f"a quote is not closed within {limit}, the limit for a row of several lines"
        elif closed:
            continuing += range(first + 1, last + 1)
            settled = last + 1
        elif last < len(lines) or is_last:
            faults[first] = f"a quote is opened and never properly closed; {_REMEDY}"
        else:
            count = first
            break
    starts[continuing] = False
    return Grouped(starts[:count], faults)


def proven_row_start(ahead: Iterable[Lines], delimiter: str, target: int) -> int | None:
    """An offset at which a row starts, with no line between `target` and it; None if these lines prove none.

    It reads no further than it must.
    """
    start = None
    for lines in ahead:
        start = int(lines.offsets[0]) if start is None else start
        if b'"' in lines.data:
            _, inside = outcomes(lines.data, delimiter, lines.bounds)
            for line in np.flatnonzero(~inside.ends_inside | inside.broken):
                if inside.broken[line]:
                    return start
                if lines.offsets[line] >= target:
                    return None
                start = int(lines.offsets[line + 1]) if line + 1 < len(lines) else lines.end
        if lines.end - start > limits.MAX_MULTILINE_ROW_BYTES:
            break
    return start if start is not None else target
