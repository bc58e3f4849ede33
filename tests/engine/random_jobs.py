"""Jobs and data made from a seed."""

import math
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random

from kubereduce import Count, Max, Mean, Min, Step, Sum
from tests.engine.naive import rank

Point = namedtuple("Point", "x y")
NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)
NUMBERS = [0, -0.0, 1, 1.0, True, False, -1, -1.5, 2.5, 255, 256, math.inf, -math.inf, math.nan, 5e-324]
NUMBERS += [sign * (2**bits + step) for sign in (1, -1) for bits in (53, 63, 70, 1100) for step in (-1, 0, 1)]
NUMBERS += [2.0**53, 2.0**63, -(2.0**63), 2.0**70, 2**70 + 65535, 2**70 + 65536]
MOMENTS = [date(2020, 1, 1), date.min, datetime(2020, 1, 1), datetime.max, NOON, NOON.replace(tzinfo=None)]
MOMENTS += [NOON.astimezone(timezone(timedelta(hours=2)))]


def text(rng):
    return rng.choice(["", "", "a long shared prefix/"]) + "".join(rng.choices("ab\0é😀", k=rng.randrange(4)))


def any_key(rng, depth=0):
    kinds = [text, lambda rng: text(rng).encode(), lambda rng: rng.choice([None, "\ud800", *MOMENTS])]
    kinds += [lambda rng: rng.choice(NUMBERS)]
    if depth < 2:
        kinds += [lambda rng: tuple(any_key(rng, depth + 1) for _ in range(rng.randrange(3)))]
    return rng.choice(kinds)(rng)


KEYS = [
    text,
    any_key,
    lambda rng: f"{rng.randrange(10**6):x}",
    lambda rng: rng.choice(["hot", "hot", "hot", text(rng)]),
    lambda rng: rng.randrange(-50, 50),
    lambda rng: rng.choice([None, "a", "b"]),
    lambda rng: rng.choice([-(2**63), 2**63 - 1, 2**60 + rng.randrange(300), None]),
    lambda rng: rng.choice(NUMBERS),
    lambda rng: rng.choice([None, datetime.min, datetime(1969, 12, 31, 23, rng.randrange(60), 0, 1)]),
    lambda rng: (text(rng), rng.choice([1, 2, None])),
    lambda rng: rng.choice([Point, lambda x, y: (x, y)])(rng.randrange(3), rng.randrange(3) / 2),
]
NUMERIC_VALUES = [
    lambda rng: 1,
    lambda rng: rng.randrange(-9, 10),
    lambda rng: rng.randrange(400) / 4,
    lambda rng: rng.choice([rng.randrange(9), rng.randrange(9) + 0.5]),
]
VALUES = [
    *NUMERIC_VALUES,
    text,
    any_key,
    lambda rng: {"n": [rng.randrange(9)], "d": Decimal(rng.randrange(9))},
    lambda rng: (rng.choice([1, 1, 1, 0.5]), text(rng)),
    lambda rng: rng.choice([None, 1, True, 1.0, "1", [1], {1}]),
]


def list_values(key, values):
    yield key, list(values)


def first_value(key, values):
    return [(key, next(values))]


def add(key, values):
    yield key, sum(values)


def make_step(rng):
    """Its input values are seeds. The order of values matters only where it is promised."""
    make_key = rng.choice(KEYS)
    numeric = rng.random() < 0.5
    make_value = rng.choice(NUMERIC_VALUES if numeric else VALUES)

    def mapper(_, seed):
        draw = Random(seed)
        for _ in range(draw.randrange(8)):
            yield make_key(draw), make_value(draw)

    if numeric:
        ways = [{"reducer": aggregate} for aggregate in (Sum, Min, Max, Count, Mean)]
        ways += [{"combiner": add, "reducer": add}, {"combiner": Sum, "reducer": add}]
        ways += [{"combiner": add, "reducer": Sum}, {"reducer": list_values, "sort_values": True}]
    else:
        ways = [{}, {"reducer": list_values}, {"reducer": first_value}, {"sort_values": repr}]
        ways += [{"reducer": list_values, "sort_values": lambda value: len(repr(value))}]
    spreads = [{}, {}, {"total_order": True}, {"partitioner": lambda key, n: rank(key)[0] % n}]
    return Step(mapper=mapper, **rng.choice(ways), **rng.choice(spreads))


def count_by_kind(key, value):
    yield (rank(key)[0], repr(value)[:3] if isinstance(value, str) else type(value).__name__), 1


def make_steps(seed):
    rng = Random(seed)
    later = [[], [], [Step(reducer=Count)], [Step(mapper=count_by_kind, reducer=Sum), Step(total_order=True)]]
    return [make_step(rng), *rng.choice(later)]
