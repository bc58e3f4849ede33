"""Times contestants, checks that they agree, and prints the results."""

import sys
import time
from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any, NamedTuple, Self

from peers import clocks

INTERFACES = ["command line", "Python", "fsspec", "cluster"]


class Timed(NamedTuple):
    seconds: float
    answer: Any


class Result(NamedTuple):
    name: str
    size: str
    baseline: str
    baseline_seconds: float
    ours: dict[str, float]

    @property
    def ratio(self) -> float:
        return max(self.ours.values()) / max(self.baseline_seconds, 0.001)

    def less(self, other: Self) -> Self:
        ours = {way: max(seconds - other.ours[way], 0) for way, seconds in self.ours.items()}
        return self._replace(baseline_seconds=self.baseline_seconds - other.baseline_seconds, ours=ours)


class Sheet:
    def __init__(self, patterns: list[str], by_cpu: bool) -> None:
        self._patterns, self._by_cpu = patterns, by_cpu
        self._results: list[Result] = []
        self.disagreements: list[str] = []

    def wants(self, name: str) -> bool:
        return not self._patterns or any(fnmatch(name, f"*{pattern}*") for pattern in self._patterns)

    def time(self, action: Callable[[], Any], answer: Callable[[Any], Any] = lambda result: result) -> Timed:
        """`answer` is given what `action` returns, and is not timed. CPU time counts every child process."""
        cpu, start = clocks()[1], time.perf_counter()
        result = action()
        seconds = clocks()[1] - cpu if self._by_cpu else time.perf_counter() - start
        return Timed(seconds, answer(result))

    def add(self, name: str, size: str, baselines: dict[str, Timed], ours: dict[str, Timed]) -> None:
        best = min(baselines, key=lambda peer: baselines[peer].seconds)
        seconds = {way: timed.seconds for way, timed in ours.items()}
        self._results.append(result := Result(name, size, best, baselines[best].seconds, seconds))
        times = " | ".join(f"{who} {timed.seconds:.3f}" for who, timed in (baselines | ours).items())
        print(f"{name:22} {size:6} {result.ratio:6.2f}x  {times}", file=sys.stderr, flush=True)
        for who, timed in (baselines | ours).items():
            if timed.answer != baselines[best].answer:
                self.disagreements.append(f"{name}, {size}: the answers of {who} and {best} differ")
                print(self.disagreements[-1], file=sys.stderr, flush=True)

    def markdown(self) -> str:
        unit = "CPU seconds" if self._by_cpu else "Seconds"
        lines = [
            f"{unit}. The ratio is our slowest interface over the baseline, so less is better.",
            "The net ratio leaves out start-up: it takes the small input's times off both sides.",
        ]
        small = {result.name: result for result in self._results if result.size == "small"}
        for size in sorted({result.size for result in self._results}):
            results = sorted((r for r in self._results if r.size == size), key=lambda r: -r.ratio)
            ways = [way for way in INTERFACES if any(way in result.ours for result in results)]
            lines += ["", f"| {size} | ratio | net | baseline | | {' | '.join(ways)} |"]
            lines += ["|---|--:|--:|---|--:|" + "--:|" * len(ways)]
            for result in results:
                start = small.get(result.name.removesuffix("-many")) if size == "large" else None
                cells = [
                    result.name,
                    f"{result.ratio:.2f}",
                    f"{result.less(start).ratio:.2f}" if start else "",
                ]
                cells += [result.baseline, f"{result.baseline_seconds:.3f}"]
                cells += [f"{result.ours[way]:.3f}" if way in result.ours else "" for way in ways]
                lines.append(f"| {' | '.join(cells)} |")
        return "\n".join(lines)
