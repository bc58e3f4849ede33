"""Shrinking map output before it is sent."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kubereduce.engine import aggregates, grouping, keys, sorted_values
from kubereduce.engine.budget import Budget
from kubereduce.engine.calls import Call, Feed
from kubereduce.engine.groups import Groups, concat, gathered
from kubereduce.engine.keys import show_key
from kubereduce.engine.reducing import feed_of
from kubereduce.jobs.model import Aggregate, Function, InvalidJob, Step

_WORTH_GROUPING = 2.5  # rows a key
_WORTH_A_CALL = 12  # values; fewer cost less to send than to combine
_ALWAYS_COMBINED_KEYS = 10_000  # so that a faulty combiner shows on a small input too
_KEEP_THE_KEY = "A combiner must yield the key that it was given"


class Combiner:
    def __init__(self, step: Step, name_of: Callable[[str], str], budget: Budget) -> None:
        self._step, self._name_of, self._budget = step, name_of, budget
        self._final = step.reducer if isinstance(step.reducer, Aggregate) else None
        # With no reducer to finish its work, the output would depend on how often a combiner ran.
        combiner = (step.combiner or self._final) if step.reducer else None
        self._aggregate = combiner if isinstance(combiner, Aggregate) else None
        name = name_of("combiner")
        self._call = Call(combiner, name, budget.objects_bytes, _keeping_key) if callable(combiner) else None

    def __call__(self, pairs: Iterable[Groups]) -> Iterator[Groups]:
        """A buffer at a time."""
        ranks = self._call and self._step.sort_values  # which are more copies of the pairs
        return filter(
            None, map(self._shrink, gathered(pairs, self._budget.buffer_bytes // (4 if ranks else 1)))
        )

    def _shrink(self, pairs: Groups) -> Groups | None:
        """With no combiner, a key that repeats is at least sent only once."""
        if self._final:
            pairs = aggregates.begin(self._final, pairs)
        small = len(pairs) <= _ALWAYS_COMBINED_KEYS
        if not (self._call and small) and grouping.rows_a_key(pairs.keys) < _WORTH_GROUPING:
            return pairs
        if self._call and self._step.sort_values:  # the reducer may be the combiner, and count on the order
            name = self._name_of("sort_values")
            ranked = concat(list(sorted_values.with_ranks([pairs], self._step, name, self._budget)))
            return self._combine(self._call, sorted_values.without_ranks(grouping.sort(ranked)))
        group = grouping.ordered if self._call and self._call.style else grouping.unordered
        found = group(keys.encode(pairs.keys))
        if self._aggregate:
            return aggregates.merge(self._aggregate, pairs, found)
        return self._combine(self._call, found.gather(pairs)) if self._call else found.gather(pairs)

    def _combine(self, call: Call, groups: Groups) -> Groups | None:
        results: list[Groups] = []
        if len(groups) > _ALWAYS_COMBINED_KEYS:
            rare = np.diff(groups.offsets) < _WORTH_A_CALL  # often most of the keys
            sent = groups.take(np.flatnonzero(rare))
            results += sent.pairs(self._budget.frame_bytes) if self._final else [sent]
            groups = groups.take(np.flatnonzero(~rare))
        if len(groups):
            combined = list(call(feed_of([groups], call.style, self._budget)))
            if call.style and combined:
                _check_keys(groups, concat(combined))
            results += combined
        results = [batch for batch in results if len(batch)]
        return concat(results) if results else None


def _keeping_key(combiner: Function, _: Feed) -> Function:
    def checked(key: Any, values: Iterator[Any]) -> Iterator[Any]:
        for pair in combiner(key, values):
            yield pair  # and so it is known to be a pair
            if pair[0] is not key and not _same_key(pair[0], key):
                raise ValueError(f"{_KEEP_THE_KEY}, but for {key!r} it yielded {pair[0]!r}")

    return checked


def _same_key(one: Any, other: Any) -> bool:
    if type(one) is type(other) and one == other:
        return True
    return len(keys.encode(keys.from_python([one, other])).unique()) == 1


def _check_keys(given: Groups, combined: Groups) -> None:
    """For a combiner that sees many keys in one call."""
    known = pc.is_in(keys.encode(combined.keys), keys.encode(given.keys))
    if known.false_count:
        stranger = show_key(combined.keys, pc.index(known, False).as_py())
        raise InvalidJob(f"{_KEEP_THE_KEY}, but it yielded {stranger}.")
