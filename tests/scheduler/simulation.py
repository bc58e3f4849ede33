"""The real scheduler on a simulated clock, with workers that move numbered records about."""

import heapq
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from kubereduce import tasks
from kubereduce.scheduler import events
from kubereduce.scheduler.scheduler import Scheduler
from tests.scheduler.stage import SPEC, split


@dataclass
class Worker:
    name: str
    node: str
    slots: int
    slowness: float = 1.0
    alive: bool = True
    running: set = field(default_factory=set)
    outputs: dict = field(default_factory=dict)


class Simulation:
    """Node n is in rack n % 3. Each map sends its records to random reducers, if `fickle`."""

    def __init__(
        self, seed, *, nodes, slots, splits, steps, reducers=None, copies=3, fickle=False, faults=0.0
    ):
        self.random = random.Random(seed)
        self.nodes, self.slots = [str(node) for node in range(nodes)], slots
        self.steps, self.copies, self.fickle, self.faults = steps, min(copies, nodes), fickle, faults
        self.spec = replace(SPEC, reducers=reducers, max_attempts=1000)
        self.files = {f"/in/{i}": [(i, n) for n in range(self.random.randrange(5))] for i in range(splits)}
        self.input = dict(self.files)
        self.holders, self.workers, self.saved, self.agenda, self.started = {}, {}, [], [], set()
        self.now, self.term, self.serial = 0.0, 0, count()
        self.published = self.ended = None
        self.task_seconds = lambda task: self.random.uniform(1.8, 2.2)
        self.scheduler = Scheduler(self.spec, nodes * slots, self.now)
        for node in self.nodes:
            self.after(self.random.random(), self.add_worker, node)

    def run(self):
        while self.ended is None:
            assert self.now < 100_000, "the job makes no headway"
            wake_at = self.scheduler.wake_at
            assert self.agenda or wake_at is not None, "the job is stuck"
            if wake_at is not None and (not self.agenda or wake_at < self.agenda[0][0]):
                self.now = max(self.now, wake_at)
                self.send(events.Tick())
            else:
                self.now, _, action, arguments = heapq.heappop(self.agenda)
                action(*arguments)
        return self.scheduler.summary()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.agenda, (self.now + seconds, next(self.serial), action, arguments))

    def happens(self, weight):
        return self.random.random() < self.faults * weight

    def send(self, event):
        for instruction in self.scheduler.handle(event, self.now):
            if self.happens(0.02):
                return self.restart_master()
            self.obey(instruction)
        return None

    def obey(self, instruction):
        match instruction:
            case events.Save():
                self.saved.append((instruction.key, instruction.value))
            case events.Start():
                self.start(self.workers[instruction.worker], instruction.attempt, instruction.task)
            case events.Cancel():
                self.workers[instruction.worker].running.discard(instruction.attempt)
            case events.Release():
                for attempt in instruction.attempts:
                    self.workers[instruction.worker].outputs.pop(attempt, None)
            case events.Locate():
                places = [[place(node) for node in self.holders_of(each)] for each in instruction.splits]
                self.after(0.01, self.send, events.Located(instruction.step, places))
            case events.Ended():
                self.ended = instruction

    def holders_of(self, split):
        return self.holders.setdefault(split.pieces[0].path, self.random.sample(self.nodes, self.copies))

    def add_worker(self, node):
        worker = Worker(f"worker-{next(self.serial)}", node, self.slots)
        self.workers[worker.name] = worker
        self.join(worker)

    def join(self, worker):
        if worker.alive:
            self.send(events.WorkerJoined(worker.name, worker.slots, worker.node, place(worker.node).rack))

    def kill(self, worker, noticed_in=5, replaced_in=6):
        if worker.alive:
            worker.alive = False
            self.after(noticed_in, self.send, events.WorkerLost(worker.name))
            self.after(replaced_in, self.add_worker, worker.node)

    def restart_master(self):
        self.term += 1
        slots = len(self.nodes) * self.slots
        self.scheduler = Scheduler(self.spec, slots, self.now, term=self.term, saved=self.saved)
        self.after(0, self.send, events.Tick())
        for worker in self.workers.values():
            worker.running.clear()
            self.after(self.random.choice([0.1, 1, 1, 1, 20]), self.join, worker)

    def start(self, worker, attempt, task):
        assert attempt not in self.started
        self.started.add(attempt)
        worker.running.add(attempt)
        assert len(worker.running) <= worker.slots
        is_work = isinstance(task, tasks.MapTask | tasks.ReduceTask)
        seconds = (
            self.task_seconds(task) * worker.slowness * (30 if self.happens(1) else 1) if is_work else 0.01
        )
        self.after(seconds * self.random.random(), self.compute, worker, attempt, task, self.now + seconds)
        if isinstance(task, tasks.MapTask):
            self.after(seconds / 10, self.send, events.Progressed(attempt, tasks.Stats(bytes_in=10)))
            for tenth in range(2, 10):
                progress = events.Progressed(attempt, tasks.Stats(bytes_in=10 * tenth))
                self.after(seconds * tenth / 10, self.send, progress)
        if self.happens(0.5):
            victim = self.random.choice([each for each in self.workers.values() if each.alive] or [worker])
            self.after(self.random.uniform(0, 3), self.kill, victim, self.random.uniform(0, 9))
        if self.happens(0.1):
            self.after(1, self.send, events.Suspended())
            self.after(5, self.send, events.Resumed())

    def compute(self, worker, attempt, task, end):
        """A cancelled attempt runs on and reports, as one on a worker that is cut off would."""
        if worker.alive:
            self.after(end - self.now, self.report, worker, attempt, self.outcome(worker, attempt, task))

    def report(self, worker, attempt, outcome):
        if worker.alive:
            worker.running.discard(attempt)
            for _ in range(1 + self.happens(1)):
                self.send(events.Finished(attempt, outcome))

    def outcome(self, worker, attempt, task):
        if self.happens(0.5):
            return tasks.Failed(self.random.choice(["code", "crash", "memory", "system"]), "bad luck")
        match task:
            case tasks.PlanTask():
                return tasks.Planned(self.steps, [split(path) for path in self.input])
            case tasks.SampleTask():
                return tasks.Sampled([attempt.encode()])
            case tasks.MapTask():
                return self.map(worker, attempt, task)
            case tasks.ReduceTask():
                return self.reduce(attempt, task)
        assert self.published in (None, task.parts), "a repeated publish has other parts"
        self.published = task.parts
        return tasks.Done()

    def map(self, worker, attempt, task):
        records = self.files[task.split.pieces[0].path]
        locality = {"node" if worker.node in self.holders_of(task.split) else "remote": 100}
        stats = tasks.Stats(len(records), 100, len(records), locality=locality)
        done = tasks.Done(stats, {f"mapped in {task.step}": len(records)})
        if not task.reducers:
            return self.write(done, attempt, task, records)
        choose = self.random if self.fickle else random.Random(task.index)
        pairs = worker.outputs[attempt] = [(choose.randrange(task.reducers), record) for record in records]
        return replace(done, digest=hash(tuple(pairs)))

    def reduce(self, attempt, task):
        def reachable(output):
            return self.workers[output.worker].alive and output.attempt in self.workers[output.worker].outputs

        if lost := [output for output in task.outputs if not reachable(output)]:
            return tasks.FetchFailed(lost)
        pairs = [
            pair for output in task.outputs for pair in self.workers[output.worker].outputs[output.attempt]
        ]
        records = [record for partition, record in pairs if partition == task.index]
        return self.write(tasks.Done(tasks.Stats(records_in=len(records))), attempt, task, records)

    def write(self, done, attempt, task, records):
        self.files[attempt] = records
        if task.step == len(self.steps) - 1:
            return replace(done, parts=[tasks.Part(attempt, f"part-{task.index}", 1)])
        return replace(done, splits=[split(attempt)] if records else [])

    def check_each_record_counts_once(self):
        records = Counter(record for records in self.input.values() for record in records)
        assert self.ended == events.Ended(None)
        assert Counter(record for part in self.published for record in self.files[part.path]) == records
        counters = self.scheduler.summary().counters
        for step in range(len(self.steps)):
            assert counters.get(f"mapped in {step}", 0) == records.total()


def place(node):
    return events.Place(node, f"rack-{int(node) % 3}")
