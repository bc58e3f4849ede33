"""Sorts lines. The parts, read one after another, are in order."""

from collections.abc import Iterator

total_order = True


def mapper(offset: int, line: str) -> Iterator[tuple[str, None]]:
    yield line, None
