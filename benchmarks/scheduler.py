"""How many decisions a second the scheduler makes: python benchmarks/scheduler.py [TASKS [WORKERS]]

A decision is one task started. The time is the scheduler's alone, with its log encoded, on a simulated clock.
"""

import heapq
import random
import sys
import time
from collections import deque

from kubereduce.scheduler import events
from kubereduce.scheduler.scheduler import Scheduler
from kubereduce.sizes import MIB
from kubereduce.spec import Code, Input, JobSpec, Output
from kubereduce.tasks import Done, MapTask, Outcome, Piece, Planned, PlanTask, Split, Stats, StepShape

SPLIT_BYTES = 64 * MIB
RACKS = 25
COPIES = 3


def main(tasks: int = 100_000, workers: int = 1_000) -> None:
    choose = random.Random(0)
    nodes = [events.Place(f"node-{number}", f"rack-{number % RACKS}") for number in range(workers)]
    places = [choose.sample(nodes, min(COPIES, workers)) for _ in range(tasks)]
    splits = [Split([Piece(f"/in/{number}", "text", 0, SPLIT_BYTES, SPLIT_BYTES)]) for number in range(tasks)]

    def outcome(start: events.Start) -> Outcome:
        if isinstance(start.task, PlanTask):
            return Planned([StepShape(shuffles=True)], splits)
        if isinstance(start.task, MapTask):
            is_local = any(place.node == start.worker for place in places[start.task.index])
            return Done(Stats(locality={"node" if is_local else "remote": SPLIT_BYTES}))
        return Done()

    scheduler = Scheduler(JobSpec(Input(["/in"]), Output("/out"), Code(), reducers=workers), workers, 0)
    ready = deque[events.Event](events.WorkerJoined(place.node, 1, place.node, place.rack) for place in nodes)
    finishing: list[tuple[float, int, events.Finished]] = []
    now = spent = longest = 0.0
    decisions = 0
    while ready or finishing:
        wake_at = scheduler.wake_at
        if ready:
            event = ready.popleft()
        elif wake_at is not None and wake_at < finishing[0][0]:
            now, event = wake_at, events.Tick()
        else:
            now, _, event = heapq.heappop(finishing)
        before = time.process_time()
        instructions = scheduler.handle(event, now)
        took = time.process_time() - before
        spent, longest = spent + took, max(longest, took)
        for instruction in instructions:
            if isinstance(instruction, events.Locate):
                ready.append(events.Located(instruction.step, places))
            elif isinstance(instruction, events.Start):
                decisions += 1
                seconds = choose.uniform(5, 15) * (10 if choose.random() < 0.001 else 1)
                finished = events.Finished(instruction.attempt, outcome(instruction))
                heapq.heappush(finishing, (now + seconds, decisions, finished))

    summary = scheduler.summary()
    print(f"{tasks:,} map tasks on {workers:,} workers: {summary.phase}")
    print(f"decisions a second   {decisions / spent:,.0f}  ({decisions:,} in {spent:.2f} CPU-seconds)")
    print(f"longest event        {longest:.2f} s")
    print(f"read on its own node {summary.locality['node'] / sum(summary.locality.values()):.1%}")
    print(f"backups              {summary.backups:,}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
