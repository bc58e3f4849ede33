"""The lines that match `--param pattern=REGEX`. With no reducer, they stay in input order."""

import re
from collections.abc import Iterator

from kubereduce import task

PATTERN = re.compile(task.params["pattern"])


def mapper(offset: int, line: str) -> Iterator[tuple[None, str]]:
    if PATTERN.search(line):
        task.count("matches")
        yield None, line
