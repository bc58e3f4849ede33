"""Which reducer gets each key."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import index

import numpy as np

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine import grouping, hashing, keys, ordering
from kubereduce.engine.failures import CodeError
from kubereduce.engine.groups import Groups
from kubereduce.engine.keys import Codes, show_key
from kubereduce.engine.words import Rows
from kubereduce.formats.arrays import bounds_of
from kubereduce.jobs.model import Function, InvalidJob, Step, Style, style_of
from kubereduce.tasks import MapTask, ReduceTask

_MAX_BOUND_BYTES = 256


def split(batch: Groups, step: Step, task: MapTask) -> Iterator[tuple[int, Groups]]:
    if task.reducers == 1 and not step.partitioner:
        yield 0, batch
        return
    partitions = _partitions(batch.keys, step, task)
    order = ordering.by_label(partitions, task.reducers)
    bounds = bounds_of(np.bincount(partitions)).tolist()
    for partition, (start, stop) in enumerate(pairwise(bounds)):
        if start < stop:
            yield partition, batch.take(order[start:stop])


def _partitions(column: Column, step: Step, task: MapTask) -> Rows:
    codes = keys.encode(column)
    if step.total_order:
        return ordering.ranges(codes, task.bounds)
    if step.partitioner:
        distinct = grouping.unordered(codes)
        return _ask(step.partitioner, column.take(distinct.examples), task)[distinct.labels()]
    return (hashing.hashes(codes) * np.uint64(task.reducers) >> 32).view(np.int64)


def confirmed(batches: Iterable[Groups], partitioner: Function, task: ReduceTask) -> Iterator[Groups]:
    """Asks the partitioner again. If its answers vary, two reducers would each get a part of one key."""
    for batch in batches:
        if len(strays := np.flatnonzero(_ask(partitioner, batch.keys, task) != task.index)):
            raise InvalidJob(
                f"The partitioner of step {task.step + 1} gave two answers for the key "
                f"{show_key(batch.keys, strays[0])}. It must depend on the key alone; "
                "hash() of None or NaN differs between processes."
            )
        yield batch


def _ask(partitioner: Function, column: Column, task: MapTask | ReduceTask) -> Rows:
    answers: list[int] = []
    try:
        for piece in columns.pieces(column):
            for answer in _answers(partitioner, piece, task.reducers):
                if not 0 <= answer < task.reducers:
                    raise ValueError(f"it returned {answer}, but must return 0 to {task.reducers - 1}")
                answers.append(answer)
    except Exception as error:
        key = show_key(column, len(answers))
        raise CodeError(f"The partitioner of step {task.step + 1} failed on the key {key}") from error
    return np.array(answers)


def _answers(partitioner: Function, column: Column, reducers: int) -> Iterable[int]:
    if Style.BATCH in style_of(partitioner):
        return map(index, np.asarray(partitioner(column, reducers)).reshape(len(column)).tolist())
    return (index(partitioner(key, reducers)) for key in columns.to_python(column))


def choose_bounds(sample: Sequence[Codes], reducers: int) -> list[bytes]:
    """Codes that cut the sample into even shares."""
    if not sample:
        return []
    codes = columns.concat(sample)
    order, _ = ordering.sort(codes)
    chosen = codes.take(order[np.arange(1, reducers) * len(order) // reducers])
    return [code[:_MAX_BOUND_BYTES] for code in chosen.to_pylist()]
