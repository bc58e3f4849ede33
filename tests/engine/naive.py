"""MapReduce with no cleverness, and the documented order of keys, for the engine to be compared with."""

import copy
import math
from datetime import date, datetime
from statistics import fmean

from kubereduce import Count, Max, Mean, Min, Sum

FOLDS = {Sum: sum, Min: min, Max: max, Count: len, Mean: fmean}


def mapreduce(steps, pairs):
    for step in steps:
        if step.mapper:
            pairs = [copy.deepcopy(out) for pair in pairs for out in step.mapper(*pair)]
        if not step.shuffles:
            continue
        groups = {}
        for key, value in pairs:
            groups.setdefault(one_nan(key), []).append(value)
        pairs = []
        for key, values in sorted(groups.items(), key=lambda group: rank(group[0])):
            if step.sort_values:
                values.sort(key=rank if step.sort_values is True else step.sort_values)
            if step.reducer in FOLDS:
                pairs.append((key, FOLDS[step.reducer](values)))
            elif step.reducer:
                pairs += step.reducer(key, iter(values))
            else:
                pairs += [(key, value) for value in values]
    return pairs


def one_nan(key):
    """A dict tells NaNs apart unless they are the same object."""
    if isinstance(key, tuple):
        return tuple(map(one_nan, key))
    return math.nan if key != key else key


def rank(key):
    match key:
        case str():
            return 0, key
        case None:
            return (1,)
        case int() | float():
            return (2, key) if key == key else (3,)
        case bytes():
            return 4, key
        case datetime():
            return (7 if key.tzinfo else 6), key
        case date():
            return 5, key
    return 8, tuple(map(rank, key))
