"""A job's attempts, running and ended. Each start and end passes through here to the slots and the ledger."""

from collections import Counter

from kubereduce.scheduler import events
from kubereduce.scheduler.crew import Crew, Worker
from kubereduce.scheduler.history import Attempt, Result
from kubereduce.scheduler.journal import AttemptEnded, Journal
from kubereduce.scheduler.ledger import Ledger
from kubereduce.scheduler.step import Work
from kubereduce.tasks import MapTask, Outcome


class Attempts:
    def __init__(self, crew: Crew, ledger: Ledger, journal: Journal, term: int) -> None:
        self._crew, self._ledger, self._journal, self._term = crew, ledger, journal, term
        self.running: dict[str, Attempt] = {}
        self.running_work: dict[Work, None] = {}
        self.ended: list[Attempt] = []
        self.tally: Counter[str] = Counter()  # of the ended ones: each result, and "backup"

    def start(self, work: Work, worker: Worker, now: float) -> None:
        work.starts += 1
        name = f"{work.kind}-{work.step}-{work.index:05d}-{self._term}-{work.starts}"
        task = self._ledger.task_for(work, self._crew.planned_slots)
        attempt = Attempt(name, work.kind, work.step, work.index, worker.name, now, node=worker.node)
        attempt.slot, attempt.backup = self._crew.occupy(worker, name), bool(work.running)
        if isinstance(task, MapTask) and task.split.pieces:
            attempt.path = task.split.pieces[0].path
        work.running.append(attempt)
        self.running[name] = attempt
        self.running_work[work] = None
        self._journal.instruct(events.Start(worker.name, name, task))

    def end(self, attempt: Attempt, result: Result, now: float, outcome: Outcome | None = None) -> bool:
        """True if all of the step's reducing must start again."""
        work = self._ledger.work_of(attempt)
        attempt.result, attempt.ended = result, now
        del self.running[attempt.id]
        work.running.remove(attempt)
        if not work.running:
            del self.running_work[work]
        self._crew.vacate(self._crew.workers[attempt.worker], attempt.slot)
        record = AttemptEnded(attempt, outcome, self._crew.planned_slots)
        self._journal.write(record)
        return self.enter(record)

    def enter(self, record: AttemptEnded) -> bool:
        """For one that has just ended, and for one that an earlier master saved."""
        self.ended.append(record.attempt)
        self.tally[record.attempt.result] += 1
        self.tally["backup"] += record.attempt.backup
        return self._ledger.enter(record.attempt, record.outcome, record.slots)

    def cancel(self, work: Work, now: float) -> None:
        for attempt in list(work.running):
            self.end(attempt, "cancelled", now)
            self._journal.instruct(events.Cancel(attempt.worker, attempt.id))

    def cancel_all(self, now: float) -> list[Work]:
        stopped = list(self.running_work)
        for work in stopped:
            self.cancel(work, now)
        return stopped
