"""For each word, the files that hold it."""

from collections.abc import Iterator
from pathlib import PurePath

from kubereduce import task


def mapper(offset: int, line: str) -> Iterator[tuple[str, str]]:
    name = PurePath(task.path).name
    for word in set(line.split()):
        yield word, name


def combiner(word: str, names: Iterator[str]) -> Iterator[tuple[str, str]]:
    for name in set(names):
        yield word, name


def reducer(word: str, names: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    yield word, sorted(set(names))
