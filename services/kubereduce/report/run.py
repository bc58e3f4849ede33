"""A job's history, arranged for reading: times from its start, and attempts by stage."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from kubereduce.report.words import task_name
from kubereduce.scheduler.history import Attempt, History, Kind


@dataclass(frozen=True)
class Span:
    """An attempt, in seconds from the job's start. One that still runs ends now."""

    attempt: Attempt
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Stage:
    name: str
    kind: Kind
    step: int
    spans: list[Span]
    slots: int  # the most that were there at once

    @cached_property
    def winners(self) -> list[Span]:
        won = (span for span in self.spans if span.attempt.result == "won")
        return sorted(won, key=lambda span: span.attempt.index)

    @cached_property
    def start(self) -> float:
        return min(span.start for span in self.spans)

    @cached_property
    def end(self) -> float:
        return max(span.end for span in self.spans)


@dataclass(frozen=True)
class Run:
    history: History
    seconds: float
    spans: list[Span]  # by start
    stages: list[Stage]

    @classmethod
    def of(cls, history: History, now: float) -> "Run":
        origin = history.summary.started
        # `now` is this machine's clock, which may be behind the master's.
        end = history.summary.ended or max([now, origin, *(a.ended or a.started for a in history.attempts)])
        spans = [Span(a, a.started - origin, (a.ended or end) - origin) for a in history.attempts]
        spans.sort(key=lambda span: span.start)
        grouped: dict[tuple[int, Kind], list[Span]] = defaultdict(list)
        for span in spans:
            grouped[span.attempt.step, span.attempt.kind].append(span)
        stages = [
            Stage(_stage_name(history, step, kind), kind, step, group, _most_slots(history, group))
            for (step, kind), group in grouped.items()
        ]
        return cls(history, end - origin, spans, stages)

    @property
    def slots(self) -> int:
        return max((stage.slots for stage in self.stages), default=1)

    def stages_of(self, *kinds: Kind) -> list[Stage]:
        return [stage for stage in self.stages if stage.kind in kinds]

    def name(self, span: Span) -> str:
        return task_name(span.attempt, self.history.summary.step_count)


def _stage_name(history: History, step: int, kind: Kind) -> str:
    numbered = history.summary.step_count > 1 and kind not in ("plan", "publish")
    return f"step {step + 1} {kind}" if numbered else kind


def _most_slots(history: History, spans: list[Span]) -> int:
    start = spans[0].attempt.started
    end = history.summary.started + max(span.end for span in spans)
    moments = {start, *(worker.joined for worker in history.workers if start < worker.joined < end)}
    return max(
        sum(w.slots for w in history.workers if w.joined <= moment and (w.lost is None or w.lost >= moment))
        or 1
        for moment in moments
    )
