"""Calling a job's function in its style, and knowing where it was when it failed."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import length_hint
from typing import Any, Protocol

import pyarrow as pa

from kubereduce.engine.collect import Collector
from kubereduce.engine.failures import CodeError
from kubereduce.engine.groups import Groups
from kubereduce.engine.keys import BadKey
from kubereduce.engine.returned import from_arrays
from kubereduce.jobs.model import CommandFailed, Function, InvalidJob, Style, style_of
from kubereduce.tasks import Stats


class Arguments(Protocol):
    """Consecutive records for a mapper, or keys with their values for a reducer."""

    @property
    def size(self) -> int: ...

    def records(self) -> tuple[Sequence[Any], Iterable[Any]]: ...

    def table(self) -> pa.Table: ...

    def locate(self, index: int) -> str: ...


class Feed:
    """Hands a function its arguments, and remembers how far it has come."""

    def __init__(self, source: Iterable[Arguments], stats: Stats | None = None) -> None:
        self._source, self._stats = source, stats or Stats()
        self._failure: BaseException | None = None
        self.current: Arguments | None = None
        self._keys_left: Iterator[Any] | None = None
        self._count, self._ended = 0, False

    def __iter__(self) -> Iterator[Arguments]:
        for arguments in self.guarded(self._source):
            self.current, self._keys_left = arguments, None
            yield arguments
        self._ended = True

    def guarded(self, source: Iterable[Any]) -> Iterator[Any]:
        with self._reading():
            yield from source

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Reading runs inside the job's code, which must not be blamed for its errors, nor swallow them."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error
            raise

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def records(self, arguments: Arguments) -> tuple[Iterator[Any], Iterable[Any]]:
        with self._reading():
            keys, values = arguments.records()
        self._keys_left, self._count = iter(keys), len(keys)
        self._stats.records_in += len(keys)
        return self._keys_left, values

    def table(self, arguments: Arguments) -> pa.Table:
        with self._reading():
            table = arguments.table()
        self._stats.records_in += table.num_rows
        return table

    @property
    def index(self) -> int:
        """Of the record in hand, within the current arguments."""
        return 0 if self._keys_left is None else max(self._count - length_hint(self._keys_left) - 1, 0)

    def where(self, *, exact: bool = True) -> str:
        if self.current is None or (exact and self._ended):
            return ""
        place = self.current.locate(self.index)
        if self._keys_left is None:
            return f" on the batch that starts with {place}"
        return f" on {place}" if exact else f" at or before {place}"


Wrapper = Callable[[Function, Feed], Function]


class Call:
    """One of a step's functions, for the length of a task."""

    def __init__(self, function: Function, name: str, batch_bytes: int, wrap: Wrapper | None = None) -> None:
        self.style = style_of(function)
        self._function, self._name, self._wrap = function, name, wrap
        self._batch_bytes, self._collector = batch_bytes, Collector(4 * batch_bytes)

    def __call__(self, feed: Feed) -> Iterator[Groups]:
        try:
            yield from self._results(feed)
        except (Exception, SystemExit) as error:
            feed.check()
            if isinstance(error, BadKey):  # keys are checked in bulk, a little after they are yielded
                raise InvalidJob(f"{self._name} failed{feed.where(exact=False)}: {error}") from None
            if isinstance(error, CodeError | CommandFailed | InvalidJob):
                raise
            raise CodeError(f"{self._name} failed{feed.where()}") from error
        feed.check()

    def _results(self, feed: Feed) -> Iterator[Groups]:
        function = self._function
        if Style.BATCH in self.style:
            tables = (table for table in map(feed.table, feed) if table.num_rows)
            results = function(tables) if Style.STREAM in self.style else (function(t) for t in tables)
            yield from filter(None, map(from_arrays, results or ()))
        elif Style.STREAM in self.style:
            records = chain.from_iterable(zip(*feed.records(each), strict=False) for each in feed)
            yield from self._collector.collect(_as_generator(function)(records))
        else:
            function = _as_generator(function)
            function = self._wrap(function, feed) if self._wrap else function
            blocks = iter(feed)
            for first in blocks:
                # `chain` and `map` make the calls, so that no bytecode of ours runs for a record.
                calls = (map(function, *feed.records(each)) for each in self._a_batchful(first, blocks))
                yield from self._collector.collect(chain.from_iterable(chain.from_iterable(calls)))

    def _a_batchful(self, first: Arguments, rest: Iterator[Arguments]) -> Iterator[Arguments]:
        """Small files share a batch of pairs, and a large record is never held with another."""
        size = 0
        for arguments in chain([first], rest):
            yield arguments
            if (size := size + arguments.size) >= self._batch_bytes // 2:
                return


def _as_generator(function: Function) -> Function:
    """A plain function may return None; and a StopIteration from it must not pass for the input's end."""
    if inspect.isgeneratorfunction(function):
        return function

    def pairs(*arguments: Any) -> Any:
        try:
            result = function(*arguments)
        except StopIteration as error:
            raise RuntimeError("the function raised StopIteration") from error
        if isinstance(result, str | bytes | Mapping):
            raise TypeError(f"expected (key, value) pairs, but it returned a {type(result).__name__}")
        return () if result is None else result

    return pairs
