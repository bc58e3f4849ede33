"""Findings about work that was done twice. These are told however little they cost."""

from collections import defaultdict
from collections.abc import Iterator

from kubereduce.report.finding import Finding
from kubereduce.report.run import Run, Span
from kubereduce.report.words import counted, duration, printable, worker_name

_NAMED_WORKERS = 3
_FAILURES = {
    "code": (
        "The job's code raised",
        "Fix the error; `--max-bad-records` skips records that make a mapper raise.",
    ),
    "input": ("Input could not be read", "No retry can help. The message names the cause."),
    "system": ("A disk or a server failed", "Check the workers' disks and the file system's health."),
    "crash": ("A task process died", "Look for an exit, a signal, or a crash in a native library."),
    "memory": ("A task ran out of memory", "Raise `--memory`, or hold less at once: values can be streamed."),
}


def lost_workers(run: Run) -> Iterator[Finding]:
    gone = {worker.name: worker for worker in run.history.workers if worker.lost is not None}
    theirs = [span for span in run.spans if span.attempt.worker in gone]
    cut = [span for span in theirs if span.attempt.result == "lost" and span.attempt.cause == "worker"]
    redone = [span for span in theirs if span.attempt.result == "superseded"]
    if not cut and not redone:
        return
    workers = [gone[name] for name in dict.fromkeys(span.attempt.worker for span in cut + redone)]
    losses = [
        f"{worker_name(worker.name)}{f' on {printable(worker.node)}' if worker.node else ''} "
        f"was lost at {duration((worker.lost or 0) - run.history.summary.started)}"
        for worker in workers[:_NAMED_WORKERS]
    ]
    if len(workers) > _NAMED_WORKERS:
        losses.append(f"and {len(workers) - _NAMED_WORKERS} more")
    wasted = _seconds(cut + redone)
    yield Finding(
        "A worker was lost" if len(workers) == 1 else f"{len(workers)} workers were lost",
        f"{'; '.join(losses)}. That cut off {counted(len(cut), 'running task')} "
        f"and took the output of {counted(len(redone), 'finished task')}, "
        f"so {duration(wasted)} of work had to be done again.",
        "The result is not affected. `kubectl get events` tells an eviction from a failed node.",
        wasted / max(1, min(run.slots, sum(w.slots for w in run.history.workers if w.lost is None))),
        redone + cut,
    )


def failed_attempts(run: Run) -> Iterator[Finding]:
    by_cause = defaultdict(list)
    for span in run.spans:
        if span.attempt.result == "failed":
            by_cause[span.attempt.cause].append(span)
    for cause, spans in by_cause.items():
        title, advice = _FAILURES[cause]
        last = spans[-1]
        yield Finding(
            title,
            f"{counted(len(spans), 'attempt')} failed, after {duration(_seconds(spans))} of work. "
            f"The last was of {run.name(last)}, on {worker_name(last.attempt.worker)}.",
            advice,
            _seconds(spans) / run.slots,
            spans,
        )


def failed_fetches(run: Run) -> Iterator[Finding]:
    alive = {worker.name for worker in run.history.workers if worker.lost is None}
    fetches = [span for span in run.spans if span.attempt.result == "lost" and span.attempt.cause == "fetch"]
    redone = [
        span
        for span in run.spans
        if span.attempt.result == "superseded" and span.attempt.kind == "map" and span.attempt.worker in alive
    ]
    # Fetches from a lost worker are part of that finding.
    if fetches and redone:
        yield Finding(
            "Map output was out of reach",
            f"{counted(len(fetches), 'reduce attempt')} could not fetch from a worker that was still up, "
            f"and {counted(len(redone), 'map task')} ran again.",
            "Check the workers' disks, and that workers can reach each other.",
            _seconds(fetches + redone) / run.slots,
            fetches + redone,
        )


def _seconds(spans: list[Span]) -> float:
    return sum(span.seconds for span in spans)
