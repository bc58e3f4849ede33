"""Findings about work that was spread unevenly, so that slots stood idle."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from kubereduce.report.finding import Finding, matters
from kubereduce.report.run import Run, Span, Stage
from kubereduce.report.words import counted, duration, printable, sentence
from kubereduce.sizes import format_size

_UNEVEN = 2.0  # times the median of the others
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_UNSPLITTABLE = "A compressed file cannot be split. Store it as several files, or uncompressed."


def uneven_work(run: Run) -> Iterator[Finding]:
    slow = list(_slow_nodes(run))
    yield from slow
    explained = {span.attempt.id for finding in slow for span in finding.spans}
    for stage in run.stages_of("map", "reduce"):
        totals = run.history.summary.steps[stage.step]
        # In a stage that did not finish, the tasks that matter most are the ones with no figures.
        if len(stage.winners) < (totals.map if stage.kind == "map" else totals.reduce).tasks:
            continue
        finding = _longest_task(run, stage, explained) or _too_few_tasks(run, stage)
        if finding:
            yield finding


def _longest_task(run: Run, stage: Stage, explained: set[str]) -> Finding | None:
    longest = max(stage.winners, key=lambda span: span.seconds)
    others = [span for span in stage.winners if span is not longest]
    if not others:
        return None
    typical = median(span.seconds for span in others)
    even = sum(span.seconds for span in stage.winners) / stage.slots
    alone = longest.end - max(longest.start, *(span.end for span in others))
    cost = max(longest.seconds - even, alone * (1 - 1 / stage.slots))
    if longest.seconds < _UNEVEN * typical or not matters(run, cost):
        return None

    took = (
        f"{sentence(run.name(longest))} took {duration(longest.seconds)}; a typical one, {duration(typical)}."
    )
    stats = longest.attempt.stats
    if stage.kind == "reduce":
        usual = median(span.attempt.stats.records_in for span in others)
        if stats.records_in >= _UNEVEN * usual:
            return _hot_key(stage, longest, took, cost) or Finding(
                "Uneven partitions",
                f"{took} It got {counted(stats.records_in, 'record')}, against {usual:,.0f}.",
                "Use more `--reducers`, or a partitioner that spreads the keys evenly.",
                cost,
                [longest],
            )
    elif stats.bytes_in >= _UNEVEN * median(span.attempt.stats.bytes_in for span in others):
        return Finding(
            "One large split",
            f"{took} It read {format_size(stats.bytes_in)}, from {printable(longest.attempt.path)}.",
            _splitting_advice(longest),
            cost,
            [longest],
        )
    if longest.attempt.id in explained:
        return None
    source = f", which starts in {printable(longest.attempt.path)}," if longest.attempt.path else ""
    return Finding(
        "One slow task",
        f"{took} Its input{source} was of an ordinary size.",
        "Look for records or keys that your code is slow on, or for other load on its machine.",
        cost,
        [longest],
    )


def _hot_key(stage: Stage, span: Span, took: str, cost: float) -> Finding | None:
    key, count = max(span.attempt.stats.hot_keys, key=lambda pair: pair[1], default=("", 0))
    if not count or 2 * count < span.attempt.stats.records_in:
        return None
    share = count / max(count, sum(other.attempt.stats.records_in for other in stage.winners))
    return Finding(
        "A hot key",
        f"The key {printable(key)} has {counted(count, 'record')}, {share:.0%} of all that the reducers got, "
        f"and one task must reduce them all. {took}",
        "Add a combiner or use a built-in reducer such as Sum, drop the key if it is a placeholder, "
        "or spread it as (key, n) and join the pieces in a second step. More reducers will not help.",
        cost,
        [span],
    )


def _too_few_tasks(run: Run, stage: Stage) -> Finding | None:
    tasks = len(stage.winners)
    longest = max(stage.winners, key=lambda span: span.seconds)
    cost = longest.seconds * (1 - tasks / stage.slots)
    if not matters(run, cost):
        return None
    idle = (
        f"The {stage.name} stage had {counted(tasks, 'task')} for {counted(stage.slots, 'slot')}, "
        f"so {stage.slots - tasks} stood idle for {duration(longest.seconds)}."
    )
    if stage.kind == "map":
        source = f"The longest read {printable(longest.attempt.path)}."
        return Finding("Too few splits", f"{idle} {source}", _splitting_advice(longest), cost, [longest])
    too_few = Finding("Too few reducers", idle, f"Use `--reducers {stage.slots}`.", cost, [longest])
    return (tasks == 1 and _hot_key(stage, longest, idle, cost)) or too_few


def _splitting_advice(span: Span) -> str:
    if span.attempt.path.lower().endswith(_COMPRESSED):
        return _UNSPLITTABLE
    return "Lower `--split-size`. A Parquet row group, or a file in the `file` format, is never split."


def _slow_nodes(run: Run) -> Iterator[Finding]:
    """Map tasks alone are compared: they do like work for each byte, and reducers often do not."""
    slowness: dict[str, list[tuple[Span, float]]] = defaultdict(list)
    for stage in run.stages_of("map"):
        paces = _seconds_a_byte(stage)
        medians = {node: median(pace for _, pace in found) for node, found in paces.items()}
        for node, found in paces.items():
            if usual := median([pace for other, pace in medians.items() if other != node] or [0]):
                slowness[node] += [(span, pace / usual) for span, pace in found]
    for node, found in slowness.items():
        factor = median(times for _, times in found)
        cost = sum(span.seconds * (1 - 1 / times) for span, times in found if times) / run.slots
        if len(found) > 1 and factor >= _UNEVEN and matters(run, cost):
            yield Finding(
                "A slow node",
                f"Map tasks on {printable(node)} took {factor:.1f} times as long for each byte as elsewhere.",
                "Look at that node's load, CPU limits and disk, or keep workers off it with the podTemplate.",
                cost,
                [span for span, _ in found],
            )


def _seconds_a_byte(stage: Stage) -> dict[str, list[tuple[Span, float]]]:
    sizes = {span.attempt.index: span.attempt.stats.bytes_in for span in stage.winners}
    least = max(1, median(sizes.values() or [0]) / 2)  # a small task's time is mostly overhead
    paces = defaultdict(list)
    for span in stage.spans:
        attempt = span.attempt
        # An attempt that its backup overtook would have taken at least this long.
        timed = attempt.result == "won" or (attempt.result == "cancelled" and not attempt.backup)
        if timed and sizes.get(attempt.index, 0) >= least:
            paces[attempt.node].append((span, span.seconds / sizes[attempt.index]))
    return paces
