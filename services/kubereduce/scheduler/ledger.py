"""How far a job has come. It follows from the ended attempts alone, so replaying them restores it."""

from collections import Counter

from kubereduce.scheduler.history import Attempt, Kind
from kubereduce.scheduler.policy import Policy, default_reducers
from kubereduce.scheduler.step import Step, Work
from kubereduce.sizes import MIB
from kubereduce.spec import JobSpec
from kubereduce.tasks import (
    Done,
    Failed,
    MapTask,
    Outcome,
    Part,
    Planned,
    PlanTask,
    PublishTask,
    ReduceTask,
    Sampled,
    SampleTask,
    Split,
    StepShape,
    Task,
)

_MOST_COUNTER_BYTES = MIB  # a job's summary is one value in the master's store, and is in every status
_AMOUNT_BYTES = 10


class Ledger:
    def __init__(self, spec: JobSpec, policy: Policy) -> None:
        self._spec = spec
        self._policy = policy
        self._plan = Work("plan")
        self._publish = Work("publish")
        self._parts: list[Part] = []
        self._earlier_counters: dict[str, int] = {}
        self._counter_names: set[str] = set()
        self._counter_bytes = 0
        self.shapes: list[StepShape] = []
        self.steps: list[Step] = []
        self.step: Step | None = None  # the one under way
        self.round = 0  # changes whenever `open_work` starts afresh
        self.error: str | None = None

    @property
    def over(self) -> bool:
        return self.error is not None or not self._publish.needed

    @property
    def stage(self) -> Kind:
        if self.step is None:
            return "plan" if self._plan.needed else "publish"
        if self.step.sample.needed:
            return "sample"
        return "reduce" if self.step.mapped else "map"

    @property
    def counters(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for step in self.steps:
            totals.update(step.counters)
        return dict(sorted(totals.items()))

    def open_work(self) -> list[Work]:
        """What must win before the next round."""
        if self.step is None:
            return [self._plan if self._plan.needed else self._publish]
        if self.step.sample.needed:
            return [self.step.sample]
        return [work for work in (*self.step.maps, *self.step.reduces) if work.needed]

    def work_of(self, attempt: Attempt) -> Work:
        if attempt.kind in ("plan", "publish"):
            return self._plan if attempt.kind == "plan" else self._publish
        step = self.steps[attempt.step]
        if attempt.kind == "sample":
            return step.sample
        return (step.maps if attempt.kind == "map" else step.reduces)[attempt.index]

    def task_for(self, work: Work, slots: int) -> Task:
        if work.kind in ("plan", "publish"):
            return PlanTask(slots) if work.kind == "plan" else PublishTask(self._parts)
        step, counters = self.steps[work.step], self._earlier_counters
        if work.kind == "sample":
            return SampleTask(work.step, step.splits, len(step.reduces), counters)
        if work.kind == "reduce":
            return ReduceTask(work.step, work.index, step.outputs, counters, len(step.reduces))
        split = step.splits[work.index]
        return MapTask(work.step, work.index, split, len(step.reduces), step.bounds, counters)

    def enter(self, attempt: Attempt, outcome: Outcome | None, slots: int) -> bool:
        """Account for an ended attempt. True if all of the step's reducing must start again."""
        work = self.work_of(attempt)
        match outcome:
            case Failed():
                self._charge(work, outcome)
            case Planned():
                work.needed, self.shapes = False, outcome.steps
                self._advance(outcome.splits, slots)
            case Sampled():
                work.needed, self.steps[work.step].bounds = False, outcome.bounds
                self.round += 1
            case Done() if work is self._publish:
                work.needed = False
            case Done():
                return self._win(work, attempt, outcome, slots)
        return False

    def fail(self, message: str) -> None:
        if not self.over:
            self.error = message

    def _charge(self, work: Work, failure: Failed) -> None:
        if work.kind in ("map", "reduce"):
            self.steps[work.step].stage(work).failed += 1
        if failure.cause == "input":
            self.fail(failure.message)
        elif failure.cause == "system":
            work.system_failures += 1
            if work.system_failures >= self._policy.system_attempts:
                self.fail(failure.message)
        else:
            work.code_failures += 1
            if work.code_failures >= self._spec.max_attempts:
                self.fail(failure.message)

    def _win(self, work: Work, attempt: Attempt, done: Done, slots: int) -> bool:
        self._check_counters(done.counters)
        if self.over:
            return False
        step = self.steps[work.step]
        changed = step.win(work, attempt, done)
        if done.stats.bad_records:
            self._check_bad_records()
        if step.finished:
            self._advance(self._close(step), slots)
        return changed

    def _check_counters(self, counters: dict[str, int]) -> None:
        new = [name for name in counters if name not in self._counter_names]
        self._counter_names.update(new)
        self._counter_bytes += sum(len(name.encode()) + _AMOUNT_BYTES for name in new)
        if self._counter_bytes > _MOST_COUNTER_BYTES:
            self.fail(
                f"The job's {len(self._counter_names)} counters take more than the 1 MiB that they may. "
                "Use fewer or shorter names, and yield pairs to count more things."
            )

    def _check_bad_records(self) -> None:
        count = sum(step.totals.map.bad_records + step.totals.reduce.bad_records for step in self.steps)
        if count > self._spec.max_bad_records:
            self.fail(
                f"The input has at least {count} bad records, and --max-bad-records allows "
                f"{self._spec.max_bad_records}. Raise it to skip them, or set it to 0 to see what is wrong."
            )

    def _close(self, step: Step) -> list[Split]:
        """Returns the next step's input."""
        sent, received = step.totals.map.records_out, step.totals.reduce.records_in
        if step.reduces and sent != received:
            self.fail(
                f"In step {step.number + 1} the mappers sent {sent} pairs but the reducers received "
                f"{received}, so no output was written. This is a fault in kubereduce; please report it."
            )
        step.totals.map.done = step.totals.map.tasks  # output that was lost after its last use
        results = [work.done for work in (*step.maps, *step.reduces)]
        self._parts += [part for done in results for part in done.parts]
        self._earlier_counters = self.counters
        return [split for done in results for split in done.splits]

    def _advance(self, splits: list[Split], slots: int) -> None:
        self.round += 1
        self.step = None
        for shape in self.shapes[len(self.steps) :]:
            reducers = 0
            if shape.shuffles:
                default = default_reducers(
                    sum(split.size for split in splits), slots, self._spec.memory_bytes
                )
                reducers = shape.reducers or self._spec.reducers or default
            self.steps.append(Step(len(self.steps), splits, reducers, shape.total_order))
            if not self.steps[-1].finished:  # a map-only step with no input has no tasks
                self.step = self.steps[-1]
                return
