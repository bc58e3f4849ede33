"""`sort_values`: each value's rank joins its key for the sort, and leaves it again for the reducer."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kubereduce import columns
from kubereduce.engine import keys, ordering
from kubereduce.engine.budget import Budget
from kubereduce.engine.failures import CodeError
from kubereduce.engine.groups import Groups
from kubereduce.engine.keys import show_key
from kubereduce.jobs.model import InvalidJob, Step


def with_ranks(batches: Iterable[Groups], step: Step, name: str, budget: Budget) -> Iterator[Groups]:
    batches = (piece for batch in batches for piece in batch.cut(budget.objects_bytes))
    for pairs in (pairs for batch in batches for pairs in batch.pairs(budget.frame_bytes)):
        try:
            ranks = _ranks(pairs, step, name)
        except keys.BadKey as error:
            raise InvalidJob(
                f"{name} orders values as keys are ordered. {error} A key function can turn a value into one."
            ) from None
        yield Groups(columns.tuples([pairs.keys, ranks]), pairs.values)


def _ranks(pairs: Groups, step: Step, name: str) -> columns.Column:
    if not callable(step.sort_values):
        if not pa.types.is_nested(pairs.values.type):
            return keys.from_arrow(pairs.values)
        return keys.from_python(list(map(_lists_as_tuples, columns.to_python(pairs.values))))
    ranks: list[Any] = []
    try:
        ranks.extend(step.sort_values(value) for value in columns.to_python(pairs.values))
    except Exception as error:
        raise CodeError(f"{name} failed on a value of the key {show_key(pairs.keys, len(ranks))}") from error
    return keys.from_python(list(map(_lists_as_tuples, ranks)))


def _lists_as_tuples(rank: Any) -> Any:
    return tuple(map(_lists_as_tuples, rank)) if isinstance(rank, list | tuple) else rank


def without_ranks(batch: Groups) -> Groups:
    column = batch.keys.flatten()[0]
    starts = np.flatnonzero(ordering.changes(keys.encode(column)))
    return Groups(column.take(starts), batch.values, batch.offsets[np.append(starts, len(batch))])
