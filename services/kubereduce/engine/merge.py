"""Sorting more pairs than memory holds: sorted spills, merged a few at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

from kubereduce.engine import keys
from kubereduce.engine.budget import Budget
from kubereduce.engine.groups import Buffer, Groups, concat, working_bytes
from kubereduce.engine.runs import RunWriter, read_run
from kubereduce.engine.workplace import Run
from kubereduce.tasks import Stats

# Gives a batch's keys in order, one row each.
Arrange = Callable[[Groups], Groups]


def sort(
    batches: Iterable[Groups], arrange: Arrange, spills: RunWriter, budget: Budget, stats: Stats
) -> Iterator[Groups]:
    """Reads all of `batches` at once. In what it returns, a batch's last key may go on in the next batch."""
    buffer, runs = Buffer(budget.buffer_bytes), []
    for batch in batches:
        if not buffer.has_room_for(batch):
            arranged = arrange(buffer.drain())
            if working_bytes(arranged) < budget.buffer_bytes // 4:
                buffer.add(arranged)
            else:
                runs.append(spills.write([arranged]))
                stats.spills += 1
            del arranged
        buffer.add(batch)
    if not runs:
        return iter([arrange(buffer.drain())] if buffer else [])
    runs.append(spills.write([arrange(buffer.drain())]))
    width = budget.merge_width
    while len(runs) > width:
        runs = [spills.write(_merge(runs[i : i + width], arrange)) for i in range(0, len(runs), width)]
    return _merge(runs, arrange)


class _Cursor:
    """The unread rows of one frame of a run."""

    def __init__(self, run: Run) -> None:
        self._frames = read_run(run)
        self.exhausted = False
        self._load()

    def _load(self) -> None:
        if (frame := next(self._frames, None)) is None:
            self.exhausted = True
            return
        self._frame, self._codes, self._start = frame, keys.encode(frame.keys), 0
        self.last_code: bytes = self._codes[-1].as_py()

    def take_to(self, bound: bytes, *, inclusive: bool) -> Groups:
        find = bisect_right if inclusive else bisect_left
        stop = find(self._codes, bound, self._start, key=lambda code: code.as_py())
        taken, self._start = self._frame.rows(self._start, stop), stop
        if stop == len(self._frame):
            self._load()
        return taken


def _merge(runs: Sequence[Run], arrange: Arrange) -> Iterator[Groups]:
    """Each round takes from every run what can have nothing unread before it, and sorts that in bulk."""
    cursors = [_Cursor(run) for run in runs]
    while cursors:
        bound, lowest = min((cursor.last_code, i) for i, cursor in enumerate(cursors))
        # The lowest run may have more values of that key, and they come before those of later runs.
        taken = [cursor.take_to(bound, inclusive=i <= lowest) for i, cursor in enumerate(cursors)]
        yield arrange(concat([batch for batch in taken if len(batch)]))
        cursors = [cursor for cursor in cursors if not cursor.exhausted]
