"""Which running tasks are slow enough to be worth a second attempt."""

from collections import defaultdict, deque
from collections.abc import Iterable

from kubereduce.scheduler.history import Attempt, Kind
from kubereduce.scheduler.policy import Policy
from kubereduce.scheduler.step import Work

_REMEMBERED = 101


class Pace:
    """How long the latest winners of one round took."""

    def __init__(self) -> None:
        self._winners: defaultdict[Kind, deque[tuple[float, int]]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED)
        )

    def note(self, work: Work, seconds: float) -> None:
        self._winners[work.kind].append((seconds, work.size))

    def typical_seconds(self, kind: Kind) -> float | None:
        return self._median(kind)[0] if kind in self._winners else None

    def _median(self, kind: Kind) -> tuple[float, int]:
        winners = sorted(self._winners[kind])
        return winners[len(winners) // 2]

    def stragglers(self, running: Iterable[Work], policy: Policy, now: float) -> list[Work]:
        """The oldest first."""
        medians = {kind: self._median(kind) for kind in self._winners}
        slow = []
        for work in running:
            if work.kind in medians and len(work.running) == 1:
                attempt = work.running[0]
                seconds, size = medians[work.kind]
                typical = seconds * max(1.0, work.size / max(size, 1))
                if policy.deserves_backup(now - attempt.started, fraction_done(work, attempt), typical):
                    slow.append(work)
        return slow


def fraction_done(work: Work, attempt: Attempt) -> float:
    """0 where it cannot be told."""
    return min(attempt.stats.bytes_in / work.size, 1.0) if work.size else 0.0
