"""@stream, @batch, task, and steps."""

from collections import Counter

import pytest

TEXT = "a b a\nc a\n\nb\n" * 50
COUNTS = {"a": 150, "b": 100, "c": 50}
WORDS = """
def mapper(offset, line):
    for word in line.split():
        yield word, 1
"""


def test_stream_functions_are_called_once_a_task(job):
    source = """
        import collections, heapq
        @stream
        def mapper(records):
            task.count("maps")
            yield from collections.Counter(w for _, line in records for w in line.split()).items()
        @stream
        def reducer(groups):
            return heapq.nlargest(2, ((word, sum(counts)) for word, counts in groups), key=lambda p: p[1])
        steps = [Step(mapper=mapper, reducer=reducer, reducers=1)]
    """
    result = job(source, TEXT, split_size=len(TEXT) // 2, reducers=4)
    assert list(result) == [("a", 150), ("b", 100)]
    assert result.counters["maps"] == result.summary.steps[0].map.tasks > 1


@pytest.mark.parametrize(
    "arrays",
    [
        "words, np.ones(len(words), np.int8)",
        "words.to_pylist(), [1] * len(words)",
        "words.dictionary_encode(), pa.array([1] * len(words), pa.uint64())",
        "pl.Series(words), pl.Series([1] * len(words))",
        "words.to_pandas(), np.ones(len(words))",
        "np.array(words.to_pylist()), np.ones(len(words), bool)",
    ],
)
def test_a_batch_mapper_returns_any_kind_of_array(job, arrays):
    source = f"""
        import numpy as np, polars as pl, pyarrow as pa, pyarrow.compute as pc
        @batch
        def mapper(table):
            assert table.column_names == ["offset", "line"]
            words = pc.list_flatten(pc.split_pattern(table["line"], " "))
            words = words.filter(pc.not_equal(words, ""))
            return {arrays}
        reducer = Sum
    """
    assert dict(job(source, TEXT, split_size=200)) == COUNTS


def test_a_batch_mapper_may_reuse_its_array_and_key_by_struct(job):
    source = """
        import numpy as np, pyarrow as pa
        seen = np.zeros(1, np.int64)
        @batch
        def mapper(table):
            seen[0] += 1
            return pa.array([{"a": 1, "b": "x"}]), seen
        def reducer(key, values):
            yield key, list(values)
    """
    [(key, values)] = job(source, TEXT * 20, memory="1Mi", workers=1)
    assert key == (1, "x")
    assert values == list(range(1, len(values) + 1))
    assert len(values) > 1


@pytest.mark.parametrize("memory", ["40Ki", "512Mi"])
def test_a_batch_reducer_gets_one_row_a_key_in_order(job, memory):
    source = """
import pyarrow.compute as pc
@batch
def reducer(table):
    return table["key"], pc.list_value_length(table["values"])
"""
    assert list(job(WORDS + source, TEXT, memory=memory, reducers=1)) == list(COUNTS.items())


def test_a_batch_function_can_be_the_combiner(job):
    source = """
@batch
def reducer(table):
    return table["key"], [sum(values) for values in table["values"].to_pylist()]
combiner = reducer
"""
    result = job(WORDS + source, TEXT)
    assert dict(result) == COUNTS
    assert result.summary.steps[0].map.records_out == 3


def test_task_gives_the_path_params_side_data_and_earlier_counters(job, tmp_path):
    (tmp_path / "stop.txt").write_text("\ufeffb\n", "utf-8")
    source = """
        with task.open(task.params["stop"]) as file:
            STOP = set(file.read().split())
        def words(offset, line):
            assert task.path.endswith("in.txt")
            for word in set(line.split()) - STOP:
                task.count("words")
                yield word, 1
        def share(word, count):
            yield word, count / task.counters["words"]
        steps = [Step(mapper=words, reducer=Sum), Step(mapper=share)]
    """
    result = job(source, TEXT, params={"stop": str(tmp_path / "stop.txt")}, split_size=100)
    assert dict(result) == {"a": 2 / 3, "c": 1 / 3}
    assert result.counters == {"words": 150}


def test_a_partitioner_chooses_the_part(job, tmp_path):
    source = "reducer = Sum\npartitioner = lambda key, n: 0 if key == 'c' else n - 1"
    job(WORDS + source, TEXT, tmp_path / "out", reducers=3)
    assert (tmp_path / "out/part-00000").read_text() == "c\t50\n"
    assert (tmp_path / "out/part-00002").read_text() == "a\t150\nb\t100\n"


def test_total_order_shares_keys_with_a_long_prefix_evenly(job, tmp_path):
    lines = [f"https://example.com/{i * 7919 % 20_000:05}" for i in range(20_000)]
    source = "def mapper(offset, line):\n    yield line, None\ntotal_order = True"
    job(source, "\n".join(lines), tmp_path / "out", reducers=4, split_size="100k")
    parts = [part.read_text().split() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert [line for part in parts for line in part] == sorted(lines)
    assert all(3500 < len(part) < 6500 for part in parts)


@pytest.mark.parametrize("reducer", ["combiner", "Sum"])
def test_rare_and_common_keys_among_very_many_are_all_counted(job, reducer):
    words = [f"w{i % 30_000}" if i % 3 else f"common{i % 100}" for i in range(150_000)]
    source = f"def combiner(word, counts):\n    yield word, sum(counts)\nreducer = {reducer}"
    result = job(WORDS + source, "\n".join(words), workers=1)
    assert dict(result) == Counter(words)


def test_hundreds_of_empty_reducers_and_an_empty_input(job):
    assert dict(job(WORDS + "reducer = Sum", TEXT, reducers=300)) == COUNTS
    assert list(job(WORDS + "reducer = Sum\ntotal_order = True", "")) == []


@pytest.mark.parametrize("role", ["reducer", "combiner"])
def test_a_stream_function_may_read_values_after_it_has_taken_later_keys(job, role):
    source = f"""
        def mapper(offset, line):
            for number in range(9000):
                yield number % 3, 1
        reducer = Sum
        @stream
        def {role}(groups):
            started = [(key, next(values), values) for key, values in groups]
            return [(key, first + sum(values)) for key, first, values in reversed(started)]
    """
    assert dict(job(source, memory="4Mi", reducers=1)) == {0: 3000, 1: 3000, 2: 3000}


@pytest.mark.parametrize(("order", "first"), [("True", 1), ("lambda value: -value", 9)])
def test_a_combiner_gets_sorted_values_too(job, order, first):
    source = f"""
        def mapper(offset, line):
            yield "key", int(line)
        def reducer(key, values):
            yield key, next(values)
        combiner, sort_values = reducer, {order}
    """
    assert list(job(source, "5\n9\n1\n3\n")) == [("key", first)]


def test_a_partial_function_keeps_its_style(job):
    source = """
        import functools
        @batch
        def column(table, name):
            return table["offset"], table[name]
        mapper = functools.partial(column, name="line")
    """
    assert list(job(source)) == [(0, "x")]


@pytest.mark.parametrize("rest", ["", "sort_values = True"])
def test_a_step_with_no_reducer_never_runs_its_combiner(job, rest):
    source = f"{WORDS}combiner = Sum\n{rest}"
    assert list(job(source, "a a a a a\n")) == [("a", 1)] * 5


def test_a_lone_reducer_may_stop_before_its_input_is_merged(job):
    source = """
        def mapper(offset, line):
            yield from ((-i, i) for i in range(1000))
        @stream
        def reducer(groups):
            key, values = next(groups)
            yield key, list(values)
    """
    assert list(job(source, memory="200Ki", reducers=1)) == [(-999, [999])]
