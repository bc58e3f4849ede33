"""A sparse matrix (lines of `row column value`) times a vector, which comes along as `--file vector.txt`."""

from collections.abc import Iterator

from kubereduce import Sum, task

with task.open("vector.txt") as file:
    VECTOR = [float(line) for line in file]


def mapper(offset: int, line: str) -> Iterator[tuple[int, float]]:
    row, column, value = line.split()
    yield int(row), float(value) * VECTOR[int(column)]


reducer = Sum
