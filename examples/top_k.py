"""The `--param k=10` commonest words. Each task of the second step passes on only its own best."""

import heapq
from collections.abc import Iterator

from kubereduce import Step, Sum, stream, task

K = int(task.params.get("k", 10))


def words(offset: int, line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


@stream
def best_of_task(counts: Iterator[tuple[str, int]]) -> Iterator[tuple[None, tuple[int, str]]]:
    for entry in heapq.nlargest(K, ((count, word) for word, count in counts)):
        yield None, entry


def best_of_all(_: None, entries: Iterator[tuple[int, str]]) -> Iterator[tuple[str, int]]:
    for count, word in heapq.nlargest(K, entries):
        yield word, count


steps = [Step(mapper=words, reducer=Sum), Step(mapper=best_of_task, reducer=best_of_all, reducers=1)]
