"""Jobs of other shapes than the headline four. Every contestant runs these same functions."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple


class Stage(NamedTuple):
    mapper: Callable
    fold: Callable = add


class Shape(NamedTuple):
    folder: str
    format: str
    stages: list[Stage]


def words(_, line):
    for word in line.split():
        yield word, 1


def day_and_network(_, line):
    ip, _, day, revenue = line.split(",")
    yield (day, int(ip.partition(".")[0]) % 16), float(revenue)


def visit_by_address(_, line):
    ip, url, _, revenue = line.split(",")
    yield ip, {"url": url, "revenue": float(revenue)}


def dearer(one, other):
    return one if (one["revenue"], one["url"]) >= (other["revenue"], other["url"]) else other


def how_often(word, count):
    yield count, 1


def revenue_by_day(_, row):
    yield row["date"], float(row["revenue"])


def long_key(_, line):
    yield "https://example.com/a/long/shared/prefix/" + line, 1


def mostly_one_key(_, line):
    yield "hot" if line[0] > "5" else line[:10], 1


SHAPES = {
    "tuple-keys": Shape("visits", "text", [Stage(day_and_network)]),
    "dict-values": Shape("visits", "text", [Stage(visit_by_address, dearer)]),
    "two-steps": Shape("text", "text", [Stage(words), Stage(how_often)]),
    "csv": Shape("csv", "csv", [Stage(revenue_by_day)]),
    "jsonl": Shape("jsonl", "jsonl", [Stage(revenue_by_day)]),
    "parquet": Shape("parquet", "parquet", [Stage(revenue_by_day)]),
    "small-files": Shape("small-files", "text", [Stage(words)]),
    "long-distinct-keys": Shape("records", "text", [Stage(long_key)]),
    "hot-key": Shape("records", "text", [Stage(mostly_one_key)]),
    "non-ascii": Shape("non-ascii", "text", [Stage(words)]),
    "wide-csv": Shape("wide-csv", "csv", [Stage(revenue_by_day)]),
}
