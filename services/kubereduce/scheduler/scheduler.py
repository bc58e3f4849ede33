"""One job's scheduler: it turns each event into instructions, and has no clock, disk or network."""

from collections.abc import Iterable

from kubereduce.scheduler import events
from kubereduce.scheduler.attempts import Attempts
from kubereduce.scheduler.crew import Crew, Worker
from kubereduce.scheduler.dispatch import Dispatcher
from kubereduce.scheduler.history import Attempt, History, Phase, Summary, WorkerLife
from kubereduce.scheduler.journal import AttemptEnded, JobBegan, JobEnded, Journal, Record, WorkerChanged
from kubereduce.scheduler.ledger import Ledger
from kubereduce.scheduler.policy import Policy
from kubereduce.scheduler.step import Step, Work
from kubereduce.scheduler.summary import add_totals
from kubereduce.spec import JobSpec
from kubereduce.tasks import Done, Failed, FetchFailed, MapOutput, Outcome, Split

_CLUSTER_POLICY = Policy()


class Scheduler:
    def __init__(
        self,
        spec: JobSpec,
        slots: int,
        now: float,
        *,
        term: int = 0,
        saved: Iterable[tuple[str, bytes]] = (),
        policy: Policy = _CLUSTER_POLICY,
    ) -> None:
        """`slots` are those of all workers to come. A new master passes every Save, and another `term`."""
        self._spec, self._policy = spec, policy
        self._now = self._started = self._advanced = now
        self._ended: float | None = None
        self._suspended = False
        self._ledger = Ledger(spec, policy)
        self._journal = Journal()
        self._crew = Crew(slots)
        # No part refers back to this object, so an ended job is freed without a search for cycles.
        self._attempts = Attempts(self._crew, self._ledger, self._journal, term)
        self._dispatcher = Dispatcher(self._crew, policy, self._attempts)
        self._awaited: set[str] = set()  # workers that hold map output and have yet to meet this master
        self._awaited_until = now + policy.rejoin_seconds
        self._restore(self._journal.read(saved))

    def handle(self, event: events.Event, now: float) -> list[events.Instruction]:
        self._now = now
        if self._ended is None:
            self._apply(event)
            self._carry_on()
        return self._journal.take_instructions()

    @property
    def wake_at(self) -> float | None:
        if self._ended is not None or self._suspended:
            return None
        times = (self._dispatcher.wake_at, self._awaited_until if self._awaited else None)
        return min((time for time in times if time is not None), default=None)

    @property
    def splits(self) -> list[Split]:
        return self._ledger.step.splits if self._ledger.step else []

    @property
    def workers(self) -> list[WorkerLife]:
        return list(self._crew.lives.values())

    def summary(self) -> Summary:
        summary = Summary(self._phase, self._started, self._ended, self._ledger.error or "")
        summary.advanced = self._advanced
        add_totals(summary, self._ledger, self._attempts)
        return summary

    def history(self, name: str) -> History:
        attempts = [*self._attempts.ended, *self._attempts.running.values()]
        attempts.sort(key=lambda attempt: attempt.started)
        return History(name, self._spec, self.summary(), self.workers, attempts)

    @property
    def _phase(self) -> Phase:
        if self._ended is not None:
            return "Complete" if self._ledger.error is None else "Failed"
        if self._suspended:
            return "Suspended"
        return "Running" if self._crew.lives else "Pending"

    @property
    def _may_reduce(self) -> bool:
        return self._ledger.stage == "reduce" and not self._awaited

    def _restore(self, records: list[Record]) -> None:
        if not records:
            self._journal.write(JobBegan(self._now))
        for record in records:
            match record:
                case JobBegan():
                    self._started = record.at
                case WorkerChanged():
                    self._crew.lives[record.life.name] = record.life
                case AttemptEnded():
                    self._attempts.enter(record)
                case JobEnded():
                    self._ended, self._ledger.error = record.at, record.error
                    self._journal.instruct(events.Ended(record.error))
        if self._ledger.over:
            return
        self._begin_round()
        for name in list(self._ledger.step.held if self._ledger.step else ()):
            if self._crew.lives[name].lost is None:
                self._awaited.add(name)
            else:
                self._lose_outputs(name)

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Finished() if event.attempt in self._attempts.running:
                self._finish(self._attempts.running[event.attempt], event.outcome)
            case events.Progressed() if event.attempt in self._attempts.running:
                attempt = self._attempts.running[event.attempt]
                if event.stats != attempt.stats:
                    attempt.stats, self._advanced = event.stats, self._now
            case events.WorkerJoined() if event.worker not in self._crew.workers:
                self._journal.write(WorkerChanged(self._crew.join(event, self._now)))
                self._stop_awaiting(event.worker)
            case events.WorkerLost():
                self._lose_worker(event.worker)
            case events.Located() if self._ledger.step and self._ledger.step.number == event.step:
                self._dispatcher.locate(event.places)
            case events.Resized():
                self._crew.expected_slots = event.slots
            case events.Suspended():
                self._suspended = True
                for work in self._attempts.cancel_all(self._now):
                    self._dispatcher.add(work)
            case events.Resumed():
                self._suspended, self._advanced = False, self._now
            case events.Aborted():
                self._ledger.fail(event.message)

    def _carry_on(self) -> None:
        if self._ledger.over:
            self._attempts.cancel_all(self._now)
            self._ended = self._now
            self._journal.write(JobEnded(self._now, self._ledger.error))
            self._journal.instruct(events.Ended(self._ledger.error))
        elif not self._suspended:
            if self._awaited and self._now >= self._awaited_until:
                for name in sorted(self._awaited):
                    self._lose_worker(name)
            self._dispatcher.dispatch(self._now, mapped=self._may_reduce)

    def _begin_round(self) -> None:
        self._attempts.cancel_all(self._now)
        self._dispatcher.begin_round(self._ledger.open_work(), self._now)
        if (step := self._ledger.step) and step.splits and not step.sample.needed:
            self._journal.instruct(events.Locate(step.number, step.splits))

    def _finish(self, attempt: Attempt, outcome: Outcome) -> None:
        work, worker = self._ledger.work_of(attempt), self._crew.workers[attempt.worker]
        if isinstance(outcome, Failed):
            attempt.cause, attempt.message = outcome.cause, outcome.message
            self._attempts.end(attempt, "failed", self._now, outcome)
            delay = self._policy.backoff_seconds(work.system_failures) if outcome.cause == "system" else 0
            if delay:
                self._rest(worker, at_least=2 * delay)  # so that another worker gets the retry
            if not work.running:
                self._dispatcher.add_later(work, self._now + delay)
        elif isinstance(outcome, FetchFailed):
            attempt.cause = "fetch"
            self._attempts.end(attempt, "lost", self._now)
            self._requeue(work)
            self._lose_unfetchable(self._ledger.steps[work.step], outcome.outputs)
        else:
            worker.faults, self._advanced = 0, self._now
            self._win(work, attempt, outcome)

    def _win(self, work: Work, attempt: Attempt, outcome: Outcome) -> None:
        step, round_before = self._ledger.step, self._ledger.round
        if isinstance(outcome, Done):
            attempt.stats = outcome.stats
            self._dispatcher.pace.note(work, self._now - attempt.started)
        reduce_again = self._attempts.end(attempt, "won", self._now, outcome)
        self._attempts.cancel(work, self._now)
        if self._ledger.round != round_before:
            if step and step.finished:
                for name, held in step.held.items():
                    self._journal.instruct(events.Release(name, list(held)))
            self._begin_round()
        elif step and reduce_again:
            for reduce in step.reduces:
                self._attempts.cancel(reduce, self._now)
                self._dispatcher.add(reduce)
        elif work.kind == "map" and self._may_reduce:
            self._dispatcher.offer_all()

    def _requeue(self, work: Work) -> None:
        if not work.running:
            self._dispatcher.add(work)

    def _rest(self, worker: Worker, at_least: float = 0) -> None:
        worker.faults += 1
        worker.resting_until = self._now + max(at_least, self._policy.backoff_seconds(worker.faults))

    def _lose_worker(self, name: str) -> None:
        if worker := self._crew.workers.get(name):
            for attempt in [self._attempts.running[running] for running in worker.attempts if running]:
                attempt.cause = "worker"
                self._attempts.end(attempt, "lost", self._now)
                self._requeue(self._ledger.work_of(attempt))
            self._crew.remove(worker)
            self._dispatcher.note_lost_worker()
        if (life := self._crew.lives.get(name)) and life.lost is None:
            life.lost = self._now
            self._journal.write(WorkerChanged(life))
        self._lose_outputs(name)
        self._stop_awaiting(name)

    def _lose_outputs(self, worker: str) -> None:
        if step := self._ledger.step:
            for attempt in list(step.held.get(worker, ())):
                if work := step.lose(MapOutput(attempt, worker)):
                    self._requeue(work)

    def _lose_unfetchable(self, step: Step, outputs: list[MapOutput]) -> None:
        for output in outputs:
            if (work := step.lose(output)) is None:
                continue
            self._requeue(work)
            work.fetch_failures += 1
            if (holder := self._crew.workers.get(output.worker)) and holder.resting_until <= self._now:
                self._rest(holder)
            if work.fetch_failures >= self._policy.fetch_attempts:
                self._ledger.fail(
                    f"Reducers failed {work.fetch_failures} times to fetch the output of map task "
                    f"{work.index} in step {step.number + 1}, last from worker {output.worker}. "
                    "Check the workers' disks, and that workers can reach each other."
                )

    def _stop_awaiting(self, worker: str) -> None:
        if worker in self._awaited:
            self._awaited.remove(worker)
            self._dispatcher.offer_all()
