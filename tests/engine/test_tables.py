"""What a @batch function gets from other steps, and what it may give back."""

from datetime import UTC, datetime, timedelta

import pytest

from kubereduce import JobFailed

NEXT_FUNCTIONS = {
    "mapper": "Step(mapper=batch(lambda table: (table['key'], table['value'])))",
    "reducer": "Step(reducer=batch(lambda table: (table['key'], pc.list_flatten(table['values']))))",
}


def through_a_table(job, role, values):
    source = f"""
        import datetime, numpy as np, pyarrow.compute as pc
        steps = [Step(mapper=lambda _, line: enumerate({values})), {NEXT_FUNCTIONS[role]}]
    """
    return [value for _, value in job(source, reducers=1)]


@pytest.mark.parametrize("role", NEXT_FUNCTIONS)
@pytest.mark.parametrize(
    "values",
    [
        [{"a": 1, "b": ["x"]}, {"a": 2, "b": []}],
        [("a", 1), ("b", 2)],
        [(1, 2.5), (2, 0.5)],
        [[1], None, [2, 3]],
    ],
)
def test_nested_values_come_through_a_table_as_they_were(job, role, values):
    assert repr(through_a_table(job, role, values)) == repr(values)


@pytest.mark.parametrize("role", NEXT_FUNCTIONS)
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("['a', b'b']", "both bytes and str"),
        ("[0.5, True]", "both bool and float"),
        ("[datetime.date(2026, 1, 1), datetime.datetime(2026, 1, 1, 9)]", "both date and datetime"),
    ],
)
def test_a_table_never_turns_one_type_into_another(job, role, values, cause):
    with pytest.raises(JobFailed, match=f"one Arrow type for each column.*{cause}"):
        through_a_table(job, role, values)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        ("pd.Series([2**60 + 1, None], dtype='Int64')", [2**60 + 1, None]),
        ("pd.array([True, None])", [True, None]),
        ("pd.Index(['a', None], dtype='str')", ["a", None]),
        ("pd.Series([7, None], dtype='Int64').astype('category')", [7, None]),
        ("pd.DataFrame({'n': [1, 2], 'x': [0.5, 1.5]})", [{"n": 1, "x": 0.5}, {"n": 2, "x": 1.5}]),
        ("pl.DataFrame({'n': [1, 2], 'x': ['a', None]})", [{"n": 1, "x": "a"}, {"n": 2, "x": None}]),
        ("pa.table({'n': [1, 2], 'x': [0.5, 1.5]})", [{"n": 1, "x": 0.5}, {"n": 2, "x": 1.5}]),
    ],
)
def test_missing_values_and_whole_tables_keep_their_types(job, array, expected):
    source = f"""
        import pandas as pd, polars as pl, pyarrow as pa
        mapper = batch(lambda table: ([0, 1], {array}))
    """
    assert repr([value for _, value in job(source)]) == repr(expected)


def test_a_table_of_keys_gives_tuples(job):
    source = """
        import pyarrow as pa
        mapper = batch(lambda table: (pa.table({"a": ["x", "x", None], "b": [1, 1, 2]}), [1, 1, 1]))
        reducer = Sum
    """
    assert dict(job(source)) == {("x", 1): 2, (None, 2): 1}


def test_a_pandas_timestamp_is_the_key_that_its_datetime_is(job):
    source = """
        import datetime, pandas as pd
        def mapper(offset, line):
            yield pd.Timestamp("2026-01-02", tz="UTC"), 1
            yield datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), 1
        reducer = Sum
    """
    assert list(job(source)) == [(datetime(2026, 1, 2, tzinfo=UTC), 2)]


def test_arrow_scalars_count_as_their_values(job):
    source = """
        import pyarrow.compute as pc
        mapper = batch(lambda table: ([table["line"][0]], [pc.sum(table["offset"])]))
        reducer = Sum
    """
    assert list(job(source, "a\nb\nc\n")) == [("a", 6)]


@pytest.mark.parametrize("empty", ["table[:0]", "table.filter([False])['line']", "[]"])
def test_a_batch_function_may_keep_nothing(job, empty):
    assert list(job(f"mapper = batch(lambda table: ({empty}, {empty}))")) == []


@pytest.mark.parametrize("lone", ["None", "1"])
def test_one_value_in_place_of_an_array_is_named(job, lone):
    with pytest.raises(JobFailed, match="array or a list, not a"):
        job(f"mapper = batch(lambda table: (table['line'], {lone}))")


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        ("pc.run_end_encode(pa.array(['a', None]))", ["a", None]),
        ("pa.DictionaryArray.from_arrays([0, None], VIEWS)", ["a", None]),
        ("pa.StructArray.from_arrays([VIEWS], ['s'])", [{"s": "a"}, {"s": None}]),
        ("pa.ListArray.from_arrays([0, 2, 2], VIEWS)", [["a", None], []]),
        ("pa.FixedSizeListArray.from_arrays(VIEWS, 1)", [["a"], [None]]),
        ("np.array([1000, 0], 'timedelta64[ns]')", [timedelta(microseconds=1), timedelta(0)]),
    ],
)
def test_values_in_any_layout_go_through_the_shuffle(job, array, expected):
    source = f"""
        import numpy as np, pyarrow as pa, pyarrow.compute as pc
        VIEWS = pa.array(["a", None], pa.string_view())
        mapper = batch(lambda table: ([1, 0], {array}))
        total_order = True
    """
    assert [value for _, value in job(source)] == expected[::-1]
