"""`--max-bad-records`: records that do not parse, or that make the mapper raise."""

import pickle
import reprlib
import traceback
from collections.abc import Iterable
from typing import Any, cast

from kubereduce.engine.calls import Feed
from kubereduce.engine.collect import IMMUTABLE
from kubereduce.formats.interface import BadRecord, Block, InputError
from kubereduce.jobs.model import Function

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 1000
_SHORT.maxdict = _SHORT.maxlist = 50


class BadRecords:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.skipped: list[BadRecord] = []
        self._too_many = f"That is more bad records than --max-bad-records {limit} allows."

    def unparsed(self, record: BadRecord) -> None:
        if len(self.skipped) >= self.limit:
            past = f"\n{self._too_many}" if self.limit else ""
            raise InputError(f"{record.path} at offset {record.position}: {record.reason}{past}")
        self.skipped.append(record)

    def skipping(self, mapper: Function, feed: Feed) -> Function:
        """The mapper, with each record's pairs held back until it has finished that record."""

        def all_or_none(key: Any, value: Any) -> Iterable[Any]:
            try:
                return [_captured(pair) for pair in mapper(key, value)]
            except Exception as error:
                if isinstance(error, MemoryError):
                    raise
                if len(self.skipped) >= self.limit:
                    error.add_note(self._too_many)
                    raise
                reason = traceback.format_exception_only(error)[-1].strip()
                position = key if type(key) is int else feed.index
                shown = value[: _SHORT.maxstring] if isinstance(value, str) else _SHORT.repr(value)
                self.skipped.append(BadRecord(cast(Block, feed.current).path, position, reason, shown))
                return ()

        return all_or_none


def _captured(pair: Any) -> Any:
    if type(pair) is tuple and pair and type(pair[-1]) in IMMUTABLE:
        return pair
    return pickle.loads(pickle.dumps(pair))
