"""Joins customers (CSV: id, name) with their orders (JSONL: order, customer, total). Use `--format auto`."""

from collections.abc import Iterator
from operator import itemgetter

from kubereduce import task

CUSTOMER, ORDER = 0, 1

# A customer comes before their orders, so the orders need not fit in memory.
sort_values = itemgetter(0)


def mapper(position: int, record: dict) -> Iterator[tuple[int, tuple[int, dict]]]:
    if task.path.endswith(".csv"):
        yield int(record["id"]), (CUSTOMER, record)
    else:
        yield record["customer"], (ORDER, record)


def reducer(customer: int, records: Iterator[tuple[int, dict]]) -> Iterator[tuple[int, dict]]:
    name = None
    for kind, record in records:
        if kind == CUSTOMER:
            name = record["name"]
        elif name is None:
            task.count("orders with no customer")
        else:
            yield record["order"], {"name": name, "total": record["total"]}
