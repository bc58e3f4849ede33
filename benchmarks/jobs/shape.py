"""Runs one of the shapes, from the same functions that the peers get."""

from functools import reduce
from operator import add

from shapes import SHAPES

from kubereduce import Step, Sum, task


def step(stage):
    def fold(key, values):
        yield key, reduce(stage.fold, values)

    if stage.fold is add:
        return Step(mapper=stage.mapper, reducer=Sum)
    return Step(mapper=stage.mapper, combiner=fold, reducer=fold)


steps = [step(stage) for stage in SHAPES[task.params["shape"]].stages]
