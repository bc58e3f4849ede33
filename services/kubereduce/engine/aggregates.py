"""Sum, Min, Max, Count and Mean: each value becomes a partial result, and those merge in any order."""

import decimal
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice, repeat
from operator import length_hint, truediv
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.engine.failures import CodeError
from kubereduce.engine.grouping import Grouping
from kubereduce.engine.groups import Groups
from kubereduce.engine.keys import show_key
from kubereduce.jobs.model import Aggregate, Count, Max, Mean, Min

_EXACT_IN_FLOAT = 2**53
_NUMPY_TYPES = (np.number, np.bool_, np.ndarray)


def begin(aggregate: Aggregate, pairs: Groups) -> Groups:
    if aggregate not in (Count, Mean):
        return pairs
    ones = pa.array(np.ones(len(pairs), np.int64))
    return Groups(pairs.keys, ones if aggregate is Count else columns.tuples([pairs.values, ones]))


def merge(aggregate: Aggregate, partials: Groups, grouping: Grouping) -> Groups:
    keys = partials.keys.take(grouping.examples)
    if aggregate is Mean:
        items = _totals_and_counts(partials.values)
        return Groups(keys, columns.tuples([_fold(aggregate, keys, item, grouping) for item in items]))
    return Groups(keys, _fold(aggregate, keys, partials.values, grouping))


def finish(aggregate: Aggregate, partials: Groups) -> Groups:
    if aggregate is not Mean:
        return partials
    totals, counts = _totals_and_counts(partials.values)
    numbers = _as_numbers(totals)
    if numbers is not None and (numbers.dtype == np.float64 or _magnitude(numbers) <= _EXACT_IN_FLOAT):
        return Groups(partials.keys, pa.array(numbers / counts.to_numpy()))
    means = map(truediv, columns.objects(totals), columns.objects(counts))
    return Groups(partials.keys, columns.from_iterable(means))


def _totals_and_counts(partials: Column) -> list[Column]:
    return list(partials.flatten())


def _fold(aggregate: Aggregate, keys: Column, values: Column, grouping: Grouping) -> Column:
    """In NumPy where that is exact, and else on Python's own numbers and comparisons."""
    numbers = _as_numbers(values)
    if numbers is not None and aggregate in (Min, Max):
        extremes = numbers[grouping.examples]
        with np.errstate(invalid="ignore"):
            (np.minimum if aggregate is Min else np.maximum).at(extremes, grouping.labels(), numbers)
        return pa.array(extremes)
    if numbers is not None and (numbers.dtype == np.float64 or _magnitude(numbers) * len(numbers) < 2**63):
        totals = np.zeros(len(grouping), numbers.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            np.add.at(totals, grouping.labels(), numbers)
        return pa.array(totals)
    return _fold_objects(aggregate, keys, values, grouping)


def _fold_objects(aggregate: Aggregate, keys: Column, values: Column, grouping: Grouping) -> Column:
    order, bounds = grouping.arrangement()
    terms = len(values)
    objects = (
        _roomy(value, terms) if isinstance(value, _NUMPY_TYPES) else value
        for value in columns.objects(values.take(order))
    )
    counts = iter(np.diff(bounds).tolist())
    try:
        with decimal.localcontext(prec=decimal.MAX_PREC):  # rounding would depend on the order of the sums
            return columns.from_iterable(
                map(_FOLDS.get(aggregate, sum), map(islice, repeat(objects), counts))
            )
    except (TypeError, ValueError, ArithmeticError) as error:
        key = show_key(keys, len(keys) - length_hint(counts) - 1)
        raise CodeError(f"{aggregate.name} cannot take the values of the key {key}") from error


def _roomy(value: Any, terms: int) -> Any:
    """NumPy's integers wrap round, where Python's numbers grow."""
    if not isinstance(value, np.ndarray):
        return value if isinstance(value, np.timedelta64) else value.item()
    if value.dtype.kind not in "biu" or not value.size:
        return value
    return value.astype(np.int64 if _magnitude(value) * terms < 2**63 else object, copy=False)


def _as_numbers(values: Column) -> NDArray[Any] | None:
    kind = values.type
    if values.null_count or kind == pa.uint64():
        return None
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return None
    numbers: NDArray[Any] = values.to_numpy()
    return numbers.astype(np.int64 if pa.types.is_integer(kind) else np.float64, copy=False)


def _magnitude(integers: NDArray[np.int64]) -> int:
    return max(int(integers.max()), -int(integers.min()))


# A NaN wins, as in NumPy. Python's own answer would depend on where it stood.
_FOLDS: dict[Aggregate, Callable[[Iterable[Any]], Any]] = {
    Min: partial(min, key=lambda value: (value == value, value)),
    Max: partial(max, key=lambda value: (value != value, value)),
}
