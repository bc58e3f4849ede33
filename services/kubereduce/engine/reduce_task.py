"""A reduce task: fetch, sort, reduce, write."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from kubereduce.engine import aggregates, grouping, keys, merge, partitions, sorted_values
from kubereduce.engine.attempt import Attempt
from kubereduce.engine.calls import Call
from kubereduce.engine.groups import Groups, concat
from kubereduce.engine.keys import show_key
from kubereduce.engine.reducing import feed_of, whole_keys
from kubereduce.engine.runs import RunWriter, read_run
from kubereduce.jobs.model import Aggregate
from kubereduce.tasks import Done, ReduceTask, Stats

_HOT_KEYS = 5


def run_reduce(attempt: Attempt, task: ReduceTask) -> Done:
    step = attempt.job.steps[task.step]
    reducer, batches = step.reducer, _fetch(attempt, task)
    with (attempt.folder / "spills").open("wb") as file:
        spills = RunWriter(file, attempt.budget.frame_bytes)
        if isinstance(reducer, Aggregate):
            results = _aggregated(attempt, reducer, batches, spills)
        else:
            results = _noting_hot_keys(_sorted(attempt, task, batches, spills), attempt.stats)
        if reducer and step.partitioner and task.reducers > 1:
            results = partitions.confirmed(results, step.partitioner, task)
        if callable(reducer):
            call = Call(reducer, attempt.name_of("reducer", task.step), attempt.budget.objects_bytes)
            results = call(
                feed_of(results, call.style, attempt.budget, lambda rest: read_run(spills.write(rest)))
            )
        return attempt.write_output(results, task.step, task.index)


def _fetch(attempt: Attempt, task: ReduceTask) -> Iterator[Groups]:
    stats, started = attempt.stats, time.monotonic()
    runs = attempt.workplace.fetch(task.outputs, task.index, attempt.folder)
    stats.fetch_seconds = time.monotonic() - started
    for run in runs:
        for batch in read_run(run):
            stats.records_in += len(batch.values)
            yield batch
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
