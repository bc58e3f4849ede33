"""Sorting more pairs than memory holds: sorted spills, merged a few at a time."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice

from kubereduce.engine import keys
from kubereduce.engine.budget import Budget
from kubereduce.engine.groups import Buffer, Groups, concat, working_bytes
from kubereduce.engine.runs import RunWriter, read_run
from kubereduce.jobs.model import Aggregate, Step
from kubereduce.tasks import Stats

# Gives a batch's keys in order, one row each.
Arrange = Callable[[Groups], Groups]


def maps_sort(step: Step, reducers: int) -> bool:
    """A lone reducer has one core, so the map tasks sort for it and it only merges."""
    return reducers == 1 and not (step.sort_values or isinstance(step.reducer, Aggregate))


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
    return merge(list(map(read_run, runs)), arrange, spills, budget)


def merge(
    runs: Sequence[Iterator[Groups]], arrange: Arrange, spills: RunWriter, budget: Budget
) -> Iterator[Groups]:
    """As `sort`, for runs that are each in order."""
    runs, width, start = list(runs), budget.merge_width, 0
    while len(runs) > width:  # neighbours merge first, but no more of them than must
        count = min(width, len(runs) - width + 1)
        start = start if start + count <= len(runs) else 0
        runs[start : start + count] = [read_run(spills.write(_merge(runs[start : start + count], arrange)))]
        start += 1
    return _merge(runs, arrange)


def one_ahead(batches: Iterator[Groups]) -> Generator[Groups, None, None]:
    """A second core makes the next batch while this one is used."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


class _Cursor:
    """The next two frames of a run. With one, some cursor would always be near its end, and rounds small."""

    def __init__(self, run: Iterator[Groups]) -> None:
        self._frames = ((frame, keys.encode(frame.keys)) for frame in run)
        self.held = deque(islice(self._frames, 2))

    @property
    def last_code(self) -> bytes:
        code: bytes = self.held[-1][1][-1].as_py()
        return code

    def take_to(self, bound: bytes, *, inclusive: bool) -> Iterator[Groups]:
        find = bisect_right if inclusive else bisect_left
        while self.held:
            frame, codes = self.held.popleft()
            if stop := find(codes, bound, key=lambda code: code.as_py()):
                yield frame.rows(0, stop)
            if stop < len(frame):
                self.held.appendleft((frame.rows(stop, len(frame)), codes[stop:]))
                break
        self.held += islice(self._frames, 2 - len(self.held))


def _merge(runs: Sequence[Iterator[Groups]], arrange: Arrange) -> Iterator[Groups]:
    """Each round takes from every run what can have nothing unread before it, and sorts that in bulk."""
    cursors = [_Cursor(run) for run in runs]
    while cursors := [cursor for cursor in cursors if cursor.held]:
        bound, lowest = min((cursor.last_code, i) for i, cursor in enumerate(cursors))
        # The lowest run may have more values of that key, and they come before those of later runs.
        taken = (cursor.take_to(bound, inclusive=i <= lowest) for i, cursor in enumerate(cursors))
        yield arrange(concat(list(chain.from_iterable(taken))))
