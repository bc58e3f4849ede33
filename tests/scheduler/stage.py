"""Plays events to a scheduler, and keeps what it asks for."""

from msgspec.structs import replace

from kubereduce.scheduler import events
from kubereduce.scheduler.scheduler import Scheduler
from kubereduce.spec import Code, Input, JobSpec, Output
from kubereduce.tasks import Done, Piece, Planned, Split, Stats, StepShape

SPEC = JobSpec(Input(["/in"]), Output("/out"), Code(python=""))
SHUFFLE, MAP_ONLY = StepShape(shuffles=True), StepShape(shuffles=False)


def split(path, size=100):
    return Split([Piece(path, "text", 0, size, size)])


def done(sent=0, received=0, **fields):
    return Done(Stats(records_in=received, records_out=sent), **fields)


class Stage:
    """Worker `a1` has one slot, on node `a1` in rack `a`."""

    def __init__(self, workers, slots=None, **spec):
        self.spec, self.slots = replace(SPEC, **spec), slots or len(workers)
        self.now, self.term = 0.0, 0
        self.saved, self.told, self.running = [], [], {}
        self.places = []
        self.scheduler = Scheduler(self.spec, self.slots, self.now)
        self.join(*workers)

    def send(self, event):
        for instruction in self.scheduler.handle(event, self.now):
            self.told.append(instruction)
            match instruction:
                case events.Save():
                    self.saved.append((instruction.key, instruction.value))
                case events.Start():
                    self.running[instruction.attempt] = instruction
                case events.Cancel():
                    del self.running[instruction.attempt]
                case events.Locate():
                    self.send(events.Located(instruction.step, self.places))

    def join(self, *workers):
        for name in workers:
            self.send(events.WorkerJoined(name, 1, name, name[0]))

    def lose(self, worker):
        self.running = {name: start for name, start in self.running.items() if start.worker != worker}
        self.send(events.WorkerLost(worker))

    def plan(self, splits, *steps, holders=()):
        self.places = [[events.Place(node, node[0]) for node in nodes.split()] for nodes in holders]
        splits = [split(f"/in/{i}") for i in range(splits)] if isinstance(splits, int) else splits
        self.finish("plan 0", Planned(list(steps or [SHUFFLE]), splits))
        return self

    def attempts(self, task):
        return [start for start in self.running.values() if _label(start) == task]

    def finish(self, task, outcome=None, which=0):
        start = self.attempts(task)[which]
        del self.running[start.attempt]
        self.send(events.Finished(start.attempt, outcome or done()))
        return start

    def wait(self, seconds):
        end = self.now + seconds
        while (wake_at := self.scheduler.wake_at) is not None and wake_at <= end:
            self.now = wake_at
            self.send(events.Tick())
        self.now = end

    def restart(self):
        self.term += 1
        self.running = {}
        self.scheduler = Scheduler(self.spec, self.slots, self.now, term=self.term, saved=self.saved)
        self.send(events.Tick())

    @property
    def where(self):
        return {start.worker: _label(start) for start in self.running.values()}

    @property
    def tasks(self):
        return sorted(self.where.values())

    @property
    def summary(self):
        return self.scheduler.summary()

    def all(self, kind):
        return [instruction for instruction in self.told if isinstance(instruction, kind)]


def _label(start):
    kind = type(start.task).__name__.removesuffix("Task").lower()
    return f"{kind} {getattr(start.task, 'index', 0)}"
