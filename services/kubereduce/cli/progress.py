"""What a person sees of a job on standard error: a bar while it runs, and a summary at the end."""

import sys
import threading
import time
from typing import TYPE_CHECKING, NoReturn, Self

from kubereduce.local.job import print_to_stderr
from kubereduce.scheduler.history import Summary
from kubereduce.sizes import format_size

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS = 0.7  # a job this short needs no bar, and is spared the import


class ProgressBar:
    """Shows nothing unless standard error is a terminal."""

    def __init__(self) -> None:
        self.wanted = sys.stderr is not None and sys.stderr.isatty()
        self._show_at = time.monotonic() + _QUIET_SECONDS
        self._bar: tqdm[NoReturn] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, summary: Summary) -> None:
        if not self.wanted or time.monotonic() < self._show_at:
            return
        with self._lock:
            if self._bar is None:
                self._bar = _open_bar(summary)
            self._bar.set_description_str(_activity(summary), refresh=False)
            self._bar.update(summary.progress - self._bar.n)

    def print(self, lines: str) -> None:
        """Write above the bar, from any thread."""
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            print_to_stderr(lines)


def _open_bar(summary: Summary) -> "tqdm[NoReturn]":
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # the default lock starts a helper process on some systems
    return tqdm(
        desc=_activity(summary),
        total=1,
        initial=summary.progress,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left",
        leave=False,
        dynamic_ncols=True,
        miniters=0,
        smoothing=0,
    )


def _activity(summary: Summary) -> str:
    if summary.stage not in ("map", "reduce") or not summary.steps:
        return summary.stage
    stage = summary.steps[-1].map if summary.stage == "map" else summary.steps[-1].reduce
    step = f"step {len(summary.steps)}/{summary.step_count}, " if summary.step_count > 1 else ""
    return f"{step}{summary.stage} {stage.done}/{stage.tasks}"


def describe(summary: Summary) -> str:
    """A finished job in a few lines."""
    first, last = summary.steps[0].map, summary.steps[-1].last
    seconds = (summary.ended or time.time()) - summary.started
    read = f"{_counted(first.records_in, 'record')} ({format_size(first.bytes_in)})"
    wrote = f"{_counted(last.records_out, 'record')} ({format_size(last.bytes_out)})"
    lines = [f"Done in {seconds:.1f} s: read {read}, wrote {wrote}."]
    if summary.bad_records:
        lines.append(f"Skipped {_counted(summary.bad_records, 'bad record')}; see _bad/ in the -o folder.")
    if summary.failed_attempts:
        lines.append(f"Retried {_counted(summary.failed_attempts, 'failed attempt')}.")
    lines += [f"  {name}: {count}" for name, count in summary.counters.items()]
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
