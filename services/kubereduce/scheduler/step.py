"""One step's tasks, their winners, and the totals that follow from the winners."""

from collections import Counter
from dataclasses import dataclass, field

from kubereduce.scheduler.history import Attempt, Kind, StageTotals, StepTotals
from kubereduce.tasks import Done, MapOutput, Split

_SUMMED = ("records_in", "bytes_in", "records_out", "bytes_out", "bad_records", "spills")
_NOTHING = Done()


@dataclass(eq=False, slots=True)
class Work:
    """A task, through all its attempts."""

    kind: Kind
    step: int = 0
    index: int = 0
    size: int = 0  # a map task's input bytes
    needed: bool = True  # it has no winner, or the winner's output is lost
    winner: Attempt | None = None
    done: Done = _NOTHING
    running: list[Attempt] = field(default_factory=list)
    starts: int = 0
    code_failures: int = 0
    system_failures: int = 0
    fetch_failures: int = 0


class Step:
    def __init__(self, number: int, splits: list[Split], reducers: int, total_order: bool) -> None:
        self.number = number
        self.splits = splits
        self.sample = Work("sample", number, needed=total_order and reducers > 1 and bool(splits))
        self.bounds: list[bytes] = []
        self.maps = [Work("map", number, index, split.size) for index, split in enumerate(splits)]
        self.reduces = [Work("reduce", number, index) for index in range(reducers)]
        self.input_bytes = sum(work.size for work in self.maps)
        self.totals = StepTotals(StageTotals(tasks=len(splits)), StageTotals(tasks=reducers))
        self.counters: Counter[str] = Counter()
        self.locality: Counter[str] = Counter()
        self.held: dict[str, dict[str, Work]] = {}  # map output, by worker and attempt
        self._outputs: list[MapOutput] | None = None

    @property
    def mapped(self) -> bool:
        return self.totals.map.done == self.totals.map.tasks

    @property
    def finished(self) -> bool:
        return self.totals.last.done == self.totals.last.tasks

    @property
    def outputs(self) -> list[MapOutput]:
        if self._outputs is None:
            winners = (work.winner for work in self.maps)
            self._outputs = [MapOutput(winner.id, winner.worker) for winner in winners if winner]
        return self._outputs

    def stage(self, work: Work) -> StageTotals:
        return self.totals.map if work.kind == "map" else self.totals.reduce

    def win(self, work: Work, attempt: Attempt, done: Done) -> bool:
        """True if a map task gave other pairs than before, so that all reducing starts again."""
        changed = work.winner is not None and _identity(work.done) != _identity(done)
        self._supersede(work)
        work.winner, work.done, work.needed = attempt, done, False
        self.stage(work).done += 1
        self._count(work, +1)
        if work.kind != "map" or not self.reduces:
            return False
        self.held.setdefault(attempt.worker, {})[attempt.id] = work
        self._outputs = None
        if changed:
            for reduce in self.reduces:
                self._supersede(reduce)
        return changed

    def lose(self, output: MapOutput) -> Work | None:
        """The task to run again, if this was its output. It counts until another attempt wins."""
        work = self.held.get(output.worker, {}).pop(output.attempt, None)
        if work:
            work.needed = True
            self.totals.map.done -= 1
        return work

    def _supersede(self, work: Work) -> None:
        if work.winner is None:
            return
        self.held.get(work.winner.worker, {}).pop(work.winner.id, None)
        self._count(work, -1)
        self.stage(work).done -= not work.needed
        work.winner.result = "superseded"
        work.winner, work.done, work.needed = None, _NOTHING, True

    def _count(self, work: Work, sign: int) -> None:
        stage, stats = self.stage(work), work.done.stats
        for name in _SUMMED:
            setattr(stage, name, getattr(stage, name) + sign * getattr(stats, name))
        stage.shapes = sorted({*stage.shapes, *stats.shapes})
        for totals, amounts in ((self.counters, work.done.counters), (self.locality, stats.locality)):
            for name, amount in amounts.items():
                totals[name] += sign * amount
                if sign < 0 and not totals[name]:
                    del totals[name]


def _identity(done: Done) -> tuple[int, int]:
    return done.digest, done.stats.records_out
