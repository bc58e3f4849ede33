"""Histories from the real scheduler, run on a simulated clock with tasks of chosen speeds."""

import heapq
from itertools import count

from kubereduce.scheduler import events
from kubereduce.scheduler.scheduler import Scheduler
from kubereduce.sizes import MIB
from kubereduce.spec import Code, Input, JobSpec, Output
from kubereduce.tasks import Done, MapTask, Piece, Planned, PlanTask, ReduceTask, Split, Stats, StepShape

START = 1_700_000_000.0
SPLIT = 64 * MIB
RECORDS = 1_000_000  # that the maps send, in all


def simulate(
    *,
    name="job",
    files=(("/in/a.txt", SPLIT),) * 32,
    reducers=8,
    workers=("w-0", "w-1", "w-2", "w-3"),
    join_at=0.0,
    lose=(),
    shares=None,
    hot_key=None,
    change=lambda start, seconds, outcome: (seconds, outcome),
    until=float("inf"),
):
    """A full split takes 2 s, and all records 16 s to reduce. `change` may alter any attempt."""
    spec = JobSpec(
        Input([files[0][0]] if files else ["/in"]), Output("/out"), Code(path="j"), reducers=reducers
    )
    shares = shares or [1] * reducers
    received = [RECORDS * share // sum(shares) if files else 0 for share in shares]
    received[-1] += RECORDS - sum(received) if files else 0

    def work(task):
        if isinstance(task, PlanTask):
            splits = [Split([Piece(path, "text", 0, size, size)]) for path, size in files]
            return 0.1, Planned([StepShape(shuffles=True)], splits)
        if isinstance(task, MapTask):
            size = task.split.size
            sent = RECORDS // len(files) + (task.index < RECORDS % len(files))
            stats = Stats(records_in=sent, bytes_in=size, records_out=sent, locality={"node": size})
            return 2 * size / SPLIT, Done(stats, counters={"lines": sent})
        if isinstance(task, ReduceTask):
            records = received[task.index]
            hot = (hot_key, records * 9 // 10) if hot_key and records == max(received) else ("'cold'", 5)
            stats = Stats(records_in=records, fetch_seconds=0.1, hot_keys=[hot] if records else [])
            return 0.1 + 16 * records / RECORDS, Done(stats)
        return 0.1, Done()

    scheduler = Scheduler(spec, 2 * len(workers), START)
    order = count()
    queue = [(join_at, next(order), events.WorkerJoined(w, 2, f"node-{i}")) for i, w in enumerate(workers)]
    queue += [(at, next(order), events.WorkerLost(worker)) for worker, at in lose]
    heapq.heapify(queue)
    while queue:
        if scheduler.wake_at is not None and scheduler.wake_at - START < queue[0][0]:
            now, event = scheduler.wake_at - START + 0.001, events.Tick()
        else:
            now, _, event = heapq.heappop(queue)
        if now > until:
            break
        for told in scheduler.handle(event, START + now):
            if isinstance(told, events.Locate):
                heapq.heappush(queue, (now, next(order), events.Located(told.step, [])))
            elif isinstance(told, events.Start):
                seconds, outcome = change(told, *work(told.task))
                heapq.heappush(queue, (now + seconds, next(order), events.Finished(told.attempt, outcome)))
    return scheduler.history(name)


def is_map(start, index=None):
    return isinstance(start.task, MapTask) and index in (None, start.task.index)


def is_first_try(start):
    return start.attempt.endswith("-1")
