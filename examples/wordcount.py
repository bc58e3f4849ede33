"""How often each word occurs."""

import re
from collections.abc import Iterator

from kubereduce import Sum

WORD = re.compile(r"[^\W\d_]+")


def mapper(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in WORD.findall(line.lower()):
        yield word, 1


reducer = Sum
