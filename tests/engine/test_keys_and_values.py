import math
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest

from kubereduce import JobFailed


def one_a_line(things, pair):
    """A job that makes a pair from one of `things` for each line, and its input."""
    source = f"""
        import collections, datetime, decimal, enum, numpy as np
        nan = float("nan")
        Level = enum.IntEnum("Level", "LOW HIGH")
        THINGS = {things}
        def mapper(offset, line):
            for thing in THINGS[int(line) : int(line) + 1]:
                yield {pair}
    """
    return source.replace("\n        ", "\n"), "".join(f"{i}\n" for i in range(8))


@pytest.mark.parametrize("split_size", [1, 1000])
@pytest.mark.parametrize(
    ("keys", "counts"),
    [
        ("[1, 1.0, True, 2]", [3, 1]),
        ("[0.0, -0.0]", [2]),
        ("[2**53, 2**53 + 1, 2**70, 2.0**70]", [1, 1, 2]),
        ("[nan, 3.5, -nan]", [1, 2]),
        ("[('ab', 'ab'), ('ab', ''.join('ab'))]", [2]),
        ("['a', b'a', 'a\\0', ('a',)]", [1, 1, 1, 1]),
        ("[np.int8(1), 1, Level.LOW, np.True_, np.str_('a'), 'a', (np.float32(2),), (2,)]", [2, 4, 2]),
        ("[datetime.date(2020, 1, 1), np.datetime64('2020-01-01'), datetime.datetime(2020, 1, 1)]", [2, 1]),
    ],
)
def test_keys_group_as_in_a_dict(job, keys, counts, split_size):
    source, text = one_a_line(keys, "thing, None")
    result = job(source + "\nreducer = Count", text, split_size=split_size, reducers=1)
    assert [count for _, count in result] == counts


def test_keys_meet_across_processes_with_different_hash_seeds(job):
    source, text = one_a_line("[None, (None, 1), 'a'] * 2", "thing, 1")
    options = {"debug": False, "workers": 2, "env": {"PYTHONHASHSEED": "random"}}
    result = job(source + "\nreducer = Sum", text, split_size=2, reducers=5, **options)
    assert sorted(result, key=repr) == [("a", 2), ((None, 1), 2), (None, 2)]


def test_none_among_strings_can_be_a_reducers_hottest_key(job):
    source, text = one_a_line("['a', None, None]", "thing, 1")
    result = job(source + "\nreducer = lambda key, ones: [(key, sum(ones))]", text)
    assert list(result) == [("a", 1), (None, 2)]


def test_each_key_and_value_comes_back_with_its_type(job):
    things = "[1, 2.0, '3', False, datetime.date(2020, 1, 1), b'x', (4, 5.0), datetime.datetime(2020, 1, 1)]"
    source, text = one_a_line(things, "thing, thing")
    result = job(source + "\ntotal_order = True", text, split_size=2, reducers=3)
    expected = ["3", False, 1, 2.0, b"x", date(2020, 1, 1), datetime(2020, 1, 1), (4, 5.0)]
    assert repr(list(result)) == repr([(thing, thing) for thing in expected])


@pytest.mark.parametrize(
    ("key", "name"),
    [("[1]", "list"), ("(1, {})", "dict"), ("decimal.Decimal(1)", "Decimal"), ("lambda: 0", "function")],
)
def test_any_other_key_is_refused_by_its_type(job, key, name):
    with pytest.raises(JobFailed, match=f"in.txt at offset .*A key cannot be of type {name}"):
        job(*one_a_line(f"['a', {key}]", "thing, 1"))


@pytest.mark.parametrize("max_bad_records", [0, 1])
def test_a_value_is_captured_when_it_is_yielded(job, max_bad_records):
    source = """
        def mapper(offset, line):
            numbers = [1]
            yield "k", numbers
            numbers.append(2)
            yield "k", (numbers,)
            numbers.append(3)
    """
    assert list(job(source, max_bad_records=max_bad_records)) == [("k", [1]), ("k", ([1, 2],))]


def test_a_value_of_the_jobs_own_class_crosses_processes(job):
    source = """
        import dataclasses
        @dataclasses.dataclass
        class Visit:
            page: str
        def mapper(offset, line):
            yield "k", Visit(line)
        def reducer(key, visits):
            yield key, [visit.page for visit in visits]
    """
    assert list(job(source, "a\nb\n", split_size=2, debug=False)) == [("k", ["a", "b"])]


@pytest.mark.parametrize("split_size", [2, 1000])
@pytest.mark.parametrize(
    ("reducer", "values", "expected"),
    [
        ("Sum", "[2**62] * 8", 2**65),
        ("Sum", "[-2**63, -1]", -(2**63) - 1),
        ("Sum", "[True, True, False]", 2),
        ("Sum", "[np.uint8(200)] * 2", 400),
        ("Sum", "[1, 0.5]", 1.5),
        ("Sum", "[decimal.Decimal('0.1')] * 3", Decimal("0.3")),
        ("Sum", "[decimal.Decimal(10**30), 1, decimal.Decimal(-(10**30))]", Decimal(1)),
        ("Sum", "[np.timedelta64(1, 'ns')] * 2", np.timedelta64(2, "ns")),
        ("Mean", "[2**62 + 1] * 3", float(2**62)),
        ("Mean", "[1, 2]", 1.5),
        ("Min", "['b', 'a']", "a"),
        ("Max", "[(1, 'b'), (2, 'a')]", (2, "a")),
        ("Max", "[2**53 + 1, 2.0**53]", 2**53 + 1),
        ("Min", "[1.0, nan, 0.5]", math.nan),
        ("Max", "[1, nan, 2]", math.nan),
        ("Count", "[None, [], 0]", 3),
    ],
)
def test_aggregates_are_exact(job, reducer, values, expected, split_size):
    source, text = one_a_line(values, "'k', thing")
    result = job(f"{source}\nreducer = {reducer}", text, split_size=split_size)
    assert repr(list(result)) == repr([("k", expected)])


@pytest.mark.parametrize("values", ["['1', '2']", "[1, None]"])
def test_a_sum_of_what_is_no_number_names_the_key(job, values):
    source, text = one_a_line(values, "'k', thing")
    with pytest.raises(JobFailed, match=r"Sum cannot take the values of the key 'k':\nTypeError"):
        job(source + "\nreducer = Sum", text)


@pytest.mark.parametrize(("kind", "number"), [("uint8", 200), ("int64", 2**62), ("bool", True)])
def test_a_sum_of_numpy_arrays_does_not_wrap_round(job, kind, number):
    source = f"""
        import numpy as np
        def mapper(offset, line):
            yield "key", np.array([{number}, 0], "{kind}")
        reducer = Sum
    """
    [(_, total)] = job(source, "x\n" * 5)
    assert total.tolist() == [5 * number, 0]


@pytest.mark.parametrize(
    "mapper",
    [
        "lambda offset, line: [(np.datetime64(1, 'ns'), 1)]",
        "lambda offset, line: [(np.datetime64(1, 'ps'), 1)]",
        "lambda offset, line: [(np.datetime64('10000-01-01'), 1)]",
        "lambda offset, line: [(pd.Timestamp(1), 1)]",
        "batch(lambda table: (np.array([1], 'datetime64[ns]'), [1]))",
    ],
)
def test_a_time_that_no_datetime_can_hold_is_no_key(job, mapper):
    with pytest.raises(JobFailed, match="timestamp with nanoseconds"):
        job(f"import numpy as np, pandas as pd\nmapper = {mapper}")


@pytest.mark.parametrize("before", ["", "'plain', ", "1, "])
def test_a_key_of_a_subclass_of_str_is_a_str_whatever_comes_before_it(job, before):
    source = f"""
        import enum
        class Colour(str, enum.Enum):
            RED = "red"
        def mapper(offset, line):
            for key in [{before}Colour.RED, (Colour.RED, 1)]:
                yield key, None
    """
    assert [repr(key) for key, _ in job(source)][-2:] == ["'red'", "('red', 1)"]
