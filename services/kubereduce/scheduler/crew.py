"""A job's workers and their slots."""

from collections import OrderedDict
from dataclasses import dataclass

from kubereduce.scheduler.events import WorkerJoined
from kubereduce.scheduler.history import WorkerLife


@dataclass(eq=False, slots=True)
class Worker:
    name: str
    node: str
    rack: str
    attempts: list[str | None]  # by slot
    starved_since: float | None = None  # when it ran out of input on its own node
    resting_until: float = 0.0  # after a fault of its own, so that it does not fail task after task
    faults: int = 0  # since its last success
    slow: bool = False  # an attempt of its own needed a backup, so other workers are asked first


class Crew:
    def __init__(self, expected_slots: int) -> None:
        self.expected_slots = expected_slots  # once all workers are up
        self.workers: dict[str, Worker] = {}
        self.idle: OrderedDict[str, Worker] = OrderedDict()  # with a free slot; the longest unused first
        self.to_offer: dict[Worker, None] = {}  # those that may take a task which they could not before
        self.lives: dict[str, WorkerLife] = {}
        self.slots = 0

    @property
    def planned_slots(self) -> int:
        return max(self.expected_slots, self.slots, 1)

    @property
    def full(self) -> bool:
        return self.slots >= self.expected_slots

    def join(self, joined: WorkerJoined, now: float) -> WorkerLife:
        worker = Worker(joined.worker, joined.node, joined.rack, [None] * joined.slots)
        self.workers[worker.name] = self.idle[worker.name] = worker
        self.to_offer[worker] = None
        self.slots += joined.slots
        life = self.lives.setdefault(worker.name, WorkerLife(worker.name, worker.node, joined.slots, now))
        life.lost = None
        return life

    def remove(self, worker: Worker) -> None:
        del self.workers[worker.name]
        self.idle.pop(worker.name, None)
        self.slots -= len(worker.attempts)

    def occupy(self, worker: Worker, attempt: str) -> int:
        slot = worker.attempts.index(None)
        worker.attempts[slot] = attempt
        del self.idle[worker.name]
        if None in worker.attempts:
            self.idle[worker.name] = worker
        return slot

    def vacate(self, worker: Worker, slot: int) -> None:
        worker.attempts[slot] = None
        self.idle[worker.name] = worker
        self.to_offer[worker] = None
