"""One cause of lost time, in plain words."""

from dataclasses import dataclass, field

from kubereduce.report.run import Run, Span

_LEAST_SECONDS = 1.0
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Finding:
    """Any text of the user's in it is already printable, but not escaped for HTML."""

    title: str  # short enough to label the timeline
    evidence: str
    advice: str
    seconds: float = 0.0  # about how much sooner the job would have ended; 0 where that cannot be told
    spans: list[Span] = field(default_factory=list)  # what to point at on the timeline


def matters(run: Run, seconds: float) -> bool:
    return seconds >= max(_LEAST_SECONDS, _LEAST_SHARE * run.seconds)
