"""The report's figures as printable text, the same in the terminal and on the page."""

from collections import Counter
from dataclasses import dataclass

from kubereduce.report.run import Run
from kubereduce.report.words import counted, duration, printable, printable_lines, worker_name
from kubereduce.sizes import format_size

_PLACES = {"node": "the worker's node", "rack": "its rack", "remote": "further away"}
_MOST_COUNTERS = 200
_MOST_FAILURES = 10


@dataclass(frozen=True)
class Table:
    """The first column is text; the others are figures."""

    headings: list[str]
    rows: list[list[str]]
    shares: list[float] | None = None  # from 0 to 1, for a bar beside each row


def headline(run: Run) -> str:
    summary = run.history.summary
    took = duration(run.seconds)
    state = {"Complete": f"Complete in {took}", "Failed": f"Failed after {took}"}.get(
        summary.phase, f"{summary.phase}, {summary.progress:.0%} done after {took}"
    )
    extras = [
        (len(run.history.workers), "worker"),
        (run.slots if run.spans else 0, "slot"),
        (summary.failed_attempts, "failed attempt"),
        (summary.lost_attempts, "lost attempt"),
        (summary.backups, "backup"),
        (summary.bad_records, "bad record"),
    ]
    return ", ".join([state, *(counted(number, noun) for number, noun in extras if number)])


def stages(run: Run) -> Table:
    rows = []
    for stage in run.stages_of("map", "reduce"):
        step = run.history.summary.steps[stage.step]
        totals = step.map if stage.kind == "map" else step.reduce
        rows.append(
            [
                stage.name,
                f"{totals.done:,}/{totals.tasks:,}",
                duration(stage.end - stage.start),
                f"{totals.records_in:,}",
                format_size(totals.bytes_in),
                f"{totals.records_out:,}",
                format_size(totals.bytes_out),
                f"{totals.spills:,}",
            ]
        )
    return Table(
        ["Stage", "Tasks", "Time", "Records in", "Bytes in", "Records out", "Bytes out", "Spills"], rows
    )


def hot_keys(run: Run, limit: int) -> Table:
    found = []
    for stage in run.stages_of("reduce"):
        total = sum(span.attempt.stats.records_in for span in stage.winners)
        found += [
            (count, count / max(total, count, 1), key, stage.step + 1, span.attempt.index)
            for span in stage.winners
            for key, count in span.attempt.stats.hot_keys
        ]
    top = sorted(found, key=lambda hot: -hot[0])[:limit]
    rows = [
        [printable(key, 50), f"{count:,}", f"{share:.1%}", str(step), str(index)]
        for count, share, key, step, index in top
    ]
    return Table(["Hottest keys", "Records", "Share", "Step", "Task"], rows, [hot[1] for hot in top])


def locality(run: Run) -> Table:
    read = run.history.summary.locality
    total = sum(read.values())
    sizes = {words: read.get(place, 0) for place, words in _PLACES.items()} if total else {}
    rows = [[words, format_size(size), f"{size / total:.1%}"] for words, size in sizes.items()]
    return Table(["Input read from", "Bytes", "Share"], rows, [size / total for size in sizes.values()])


def counters(run: Run) -> Table:
    totals = sorted(run.history.summary.counters.items())
    rows = [[printable(name, 80), f"{total:,}"] for name, total in totals[:_MOST_COUNTERS]]
    if len(totals) > _MOST_COUNTERS:
        rows.append([f"… and {len(totals) - _MOST_COUNTERS:,} more", ""])
    return Table(["Counter", "Total"], rows)


def failures(run: Run) -> list[tuple[str, str]]:
    """The commonest messages of failed attempts, each under a line that says whose it is."""
    failed = [span for span in run.spans if span.attempt.result == "failed"]
    example = {span.attempt.message: span for span in failed}
    return [
        (
            f"{counted(count, 'attempt')}: {run.name(example[message])}, "
            f"on {worker_name(example[message].attempt.worker)}",
            printable_lines(message),
        )
        for message, count in Counter(span.attempt.message for span in failed).most_common(_MOST_FAILURES)
    ]
