"""A reduce task: fetch, sort, reduce, write."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain

import numpy as np

from kubereduce.engine import aggregates, grouping, keys, merge, partitions, sorted_values
from kubereduce.engine.attempt import Attempt
from kubereduce.engine.calls import Call
from kubereduce.engine.groups import Groups, concat
from kubereduce.engine.keys import show_key
from kubereduce.engine.reducing import feed_of, whole_keys
from kubereduce.engine.runs import RunWriter, read_run
from kubereduce.engine.workplace import OutputsLost, Run
from kubereduce.frames import DamagedFrame
from kubereduce.jobs.model import Aggregate
from kubereduce.tasks import Done, MapOutput, ReduceTask, Stats

_HOT_KEYS = 5


def run_reduce(attempt: Attempt, task: ReduceTask) -> Done:
    step, budget, stats = attempt.job.steps[task.step], attempt.budget, attempt.stats
    reducer, fetched = step.reducer, _fetch(attempt, task)
    runs = [_read(output, run, stats) for output, run in fetched]
    large = sum(run.length for _, run in fetched) > budget.buffer_bytes // 4  # else one sort is cheaper
    merged: Iterable[Groups] = ()
    with (attempt.folder / "spills").open("wb") as file, ExitStack() as stack:
        spills = RunWriter(file, budget.sorted_frame_bytes)
        if isinstance(reducer, Aggregate):
            results = _aggregated(attempt, reducer, chain.from_iterable(runs), spills)
        elif large and merge.maps_sort(step, task.reducers):
            merged = merge.one_ahead(merge.merge(runs, grouping.sort, spills, budget))
            results = _noting_hot_keys(stack.enter_context(closing(merged)), stats)
        else:
            results = _noting_hot_keys(_sorted(attempt, task, chain.from_iterable(runs), spills), stats)
        if reducer and step.partitioner and task.reducers > 1:
            results = partitions.confirmed(results, step.partitioner, task)
        if callable(reducer):
            call = Call(reducer, attempt.name_of("reducer", task.step), budget.objects_bytes)
            results = call(feed_of(results, call.style, budget, lambda rest: read_run(spills.write(rest))))
        done = attempt.write_output(results, task.step, task.index)
        deque(merged, 0)  # a reducer may stop early, but every pair sent must be counted
    return done


def _fetch(attempt: Attempt, task: ReduceTask) -> list[tuple[MapOutput, Run]]:
    started = time.monotonic()
    fetched = attempt.workplace.fetch(task.outputs, task.index, attempt.folder)
    attempt.stats.fetch_seconds = time.monotonic() - started
    return [(output, run) for output, runs in zip(task.outputs, fetched, strict=True) for run in runs]


def _read(output: MapOutput, run: Run, stats: Stats) -> Iterator[Groups]:
    try:
        for batch in read_run(run):
            stats.records_in += len(batch.values)
            yield batch
    except (DamagedFrame, FileNotFoundError):
        raise OutputsLost([output]) from None
    stats.bytes_in += run.length


def _sorted(
    attempt: Attempt, task: ReduceTask, batches: Iterable[Groups], spills: RunWriter
) -> Iterator[Groups]:
    step, budget = attempt.job.steps[task.step], attempt.budget
    if not step.sort_values:
        return merge.sort(batches, grouping.sort, spills, budget, attempt.stats)
    name = attempt.name_of("sort_values", task.step)
    ranked = sorted_values.with_ranks(batches, step, name, budget)
    return map(sorted_values.without_ranks, merge.sort(ranked, grouping.sort, spills, budget, attempt.stats))


def _merged(aggregate: Aggregate, partials: Groups) -> Groups:
    return aggregates.merge(aggregate, partials, grouping.ordered(keys.encode(partials.keys)))


def _aggregated(
    attempt: Attempt, aggregate: Aggregate, batches: Iterable[Groups], spills: RunWriter
) -> Iterator[Groups]:
    arrange = partial(_merged, aggregate)
    for first, rest in whole_keys(merge.sort(batches, arrange, spills, attempt.budget, attempt.stats)):
        yield aggregates.finish(aggregate, first if rest is None else arrange(concat([first, *rest])))


def _noting_hot_keys(batches: Iterable[Groups], stats: Stats) -> Iterator[Groups]:
    for batch in batches:
        if batch.bounds is not None:
            counts = np.diff(batch.bounds)
            hot = Counter(dict(stats.hot_keys))
            for row in np.argpartition(counts, -min(_HOT_KEYS, len(counts)))[-_HOT_KEYS:]:
                hot[show_key(batch.keys, row)] += int(counts[row])
            stats.hot_keys = hot.most_common(_HOT_KEYS)
        yield batch
