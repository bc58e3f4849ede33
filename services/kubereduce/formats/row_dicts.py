"""A dict for each row of cells, which is most of the cost of a job over CSV or Parquet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

Rows = Iterator[dict[str, Any]]


def row_dicts(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Rows:
    """Each is made when it is asked for, so it is in the CPU's cache when it is used and freed."""
    return _filler(len(names))(rows, dict.fromkeys(names), *names)


@lru_cache
def _filler(width: int) -> Callable[..., Rows]:
    """Unpacking into one dict and copying it beats `dict(zip())`. Only the width goes into the source."""
    names = "".join(f"name{index}, " for index in range(width))
    cells = "".join(f"row[name{index}], " for index in range(width))
    source = f"def fill(rows, row, {names}):\n for ({cells}) in rows:\n  yield row.copy()"
    made: dict[str, Callable[..., Rows]] = {}
    exec(source, made)
    return made["fill"]
