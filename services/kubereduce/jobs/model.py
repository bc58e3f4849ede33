"""What a job is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import partial
from typing import Any, TypeVar

from kubereduce.errors import KubereduceError
from kubereduce.spec import MAX_REDUCERS, InputFormat

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class InvalidJob(KubereduceError):
    """The job's definition is wrong, whatever the input."""


class CommandFailed(KubereduceError):
    """A Streaming command ended badly. The message says all; there is no Python traceback to show."""


class Aggregate(Enum):
    """Reducers that run in bulk, and combine by themselves."""

    Sum = auto()
    Min = auto()
    Max = auto()
    Count = auto()
    Mean = auto()


Sum, Min, Max, Count, Mean = Aggregate


class Style(Flag):
    """How a function is called. With no flag: once for each record or key."""

    STREAM = auto()
    BATCH = auto()
    FRAGMENTS = auto()  # a batch reducer that can take one key's values in several consecutive rows


def style_of(function: Function) -> Style:
    inherited = style_of(function.func) if isinstance(function, partial) else Style(0)
    return getattr(function, "_kubereduce_style", inherited)


def styled(function: F, style: Style) -> F:
    function._kubereduce_style = style_of(function) | style  # type: ignore[attr-defined]
    return function


def stream(function: F) -> F:
    """Call the function once a task, with an iterator over all that it would have been called with."""
    return styled(function, Style.STREAM)


def batch(function: F) -> F:
    """Call the function with a `pyarrow.Table` of many records. It returns two arrays: keys and values."""
    return styled(function, Style.BATCH)


@dataclass(frozen=True, kw_only=True)
class Step:
    """One round of map, shuffle and reduce."""

    mapper: Function | None = None
    combiner: Function | Aggregate | None = None
    reducer: Function | Aggregate | None = None
    partitioner: Callable[[Any, int], int] | None = None
    sort_values: bool | Callable[[Any], Any] = False
    total_order: bool = False
    reducers: int | None = None  # overrides --reducers: 1 brings all keys to one task

    def __post_init__(self) -> None:
        if problem := next(filter(None, _problems(self)), None):
            raise InvalidJob(problem)

    @property
    def shuffles(self) -> bool:
        return bool(self.reducer or self.partitioner or self.sort_values or self.total_order)


def _problems(step: Step) -> list[str | bool | None]:
    roles = {"mapper": step.mapper, "partitioner": step.partitioner}
    roles |= {
        role: function
        for role, function in (("combiner", step.combiner), ("reducer", step.reducer))
        if not isinstance(function, Aggregate)
    }
    own_combiner = step.combiner is not None and step.combiner is not step.reducer
    return [
        *(
            f"The {role} must be a function, not {function!r}."
            for role, function in roles.items()
            if function is not None and not callable(function)
        ),
        step.sort_values not in (True, False, None)
        and not callable(step.sort_values)
        and f"sort_values must be True or a key function, not {step.sort_values!r}.",
        own_combiner
        and bool({step.combiner, step.reducer} & {Count, Mean})
        and "Count and Mean combine by themselves: give them as the reducer, with no combiner.",
        step.total_order
        and step.partitioner is not None
        and "total_order chooses each key's partition itself, so the step cannot have a partitioner.",
        step.reducers is not None
        and not (isinstance(step.reducers, int) and 0 < step.reducers <= MAX_REDUCERS)
        and f"reducers must be an integer from 1 to {MAX_REDUCERS}, not {step.reducers!r}.",
    ]


@dataclass(frozen=True)
class Job:
    steps: list[Step]
    raw_lines: bool = False  # its last values are ready-made lines
    text_as: InputFormat | None = None  # the format in which it reads text input
