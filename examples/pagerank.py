"""PageRank, as one job a round until no rank moves. Each line of input is a page and the pages it links to.

Usage: python pagerank.py LINKS [--submit]
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import kubereduce

DAMPING, TOLERANCE = 0.85, 0.001

Page = tuple[float, list[str]]  # its rank and its links


def mapper(key: Any, record: str | Page) -> Iterator[tuple[str, Page | float]]:
    if isinstance(record, str):  # the first round reads text, and later ones read pairs
        key, *links = record.split()
        record = (1.0, links)
    yield key, record
    rank, links = record
    for link in links:
        yield link, rank / len(links)


def reducer(page: str, values: Iterator[Page | float]) -> Iterator[tuple[str, Page]]:
    old_rank, links, rank = 0.0, [], 1 - DAMPING
    for value in values:
        if isinstance(value, tuple):
            old_rank, links = value
        else:
            rank += DAMPING * value
    kubereduce.task.count("moved", abs(rank - old_rank) > TOLERANCE)
    yield page, (rank, links)


def ranks(links: str, start: Callable[..., Any] = kubereduce.run) -> dict[str, float]:
    result = start(__file__, links)
    while result.counters.get("moved"):
        result = start(__file__, result, format="pairs")
    return {page: rank for page, (rank, _) in result}


if __name__ == "__main__":
    for page, rank in ranks(
        sys.argv[1], kubereduce.submit if "--submit" in sys.argv else kubereduce.run
    ).items():
        print(f"{page}\t{rank:.3f}")
