"""What cost a job most, the dearest first."""

from collections.abc import Iterator

from kubereduce.report.balance import uneven_work
from kubereduce.report.finding import Finding, matters
from kubereduce.report.mishaps import failed_attempts, failed_fetches, lost_workers
from kubereduce.report.run import Run
from kubereduce.report.words import counted, duration
from kubereduce.sizes import format_size

_MOST_FINDINGS = 6


def findings(run: Run) -> list[Finding]:
    searches = (failed_attempts, lost_workers, failed_fetches, uneven_work, _idle, _planning, _fetching)
    found = sorted((finding for search in searches for finding in search(run)), key=lambda f: -f.seconds)
    found += [*_spilling(run), *_far_input(run)]
    return found[:_MOST_FINDINGS] or list(_plain_work(run))


def _idle(run: Run) -> Iterator[Finding]:
    first = run.spans[0].start if run.spans else run.seconds
    if matters(run, first):
        yield Finding(
            "Waiting for workers",
            f"No task ran in the first {duration(first)}.",
            "Pods take time to be scheduled, pull their image and install requirements. "
            "The conditions in `kubectl describe mapreducejob` name anything that holds them up.",
            first,
        )
    gaps, reached = 0.0, first
    for span in run.spans:
        gaps += max(0, span.start - reached)
        reached = max(reached, span.end)
    gaps += run.seconds - reached
    if matters(run, gaps):
        yield Finding(
            "The job stood still",
            f"Once it had begun, there were {duration(gaps)} in which no task ran.",
            "It was suspended, or waited for a retry, a new worker or a new master.",
            gaps,
        )


def _planning(run: Run) -> Iterator[Finding]:
    for stage in run.stages_of("plan"):
        for span in stage.winners:
            if matters(run, span.seconds):
                yield Finding(
                    "A slow start",
                    f"Starting up, loading the job and listing its input took {duration(span.seconds)}.",
                    "This is paid once. Heavy imports, or very many input files, add to it.",
                    span.seconds,
                    [span],
                )


def _fetching(run: Run) -> Iterator[Finding]:
    for stage in run.stages_of("reduce"):
        waited = sum(span.attempt.stats.fetch_seconds for span in stage.winners)
        cost = waited / max(1, min(stage.slots, len(stage.winners)))
        if matters(run, cost):
            moved = sum(span.attempt.stats.bytes_in for span in stage.winners)
            yield Finding(
                "A heavy shuffle",
                f"The {stage.name} tasks spent {duration(waited)} in all to fetch {format_size(moved)}.",
                "Send less: add a combiner, or yield only the fields that the reducer needs.",
                cost,
                stage.winners,
            )


def _spilling(run: Run) -> Iterator[Finding]:
    spilled = [span for span in run.spans if span.attempt.result == "won" and span.attempt.stats.spills]
    if spilled:
        spills = sum(span.attempt.stats.spills for span in spilled)
        yield Finding(
            "Spilling",
            f"{counted(len(spilled), 'task')} outgrew {format_size(run.history.spec.memory_bytes)} of memory "
            f"and spilled to disk {counted(spills, 'time')}.",
            "A spill costs a write and a read. Raise `--memory`, lower `--split-size`, or add a combiner.",
        )


def _far_input(run: Run) -> Iterator[Finding]:
    locality = run.history.summary.locality
    total = sum(locality.values())
    far = total - locality.get("node", 0)
    in_dfs = all(path.startswith(("/", "dfs:")) for path in run.history.spec.input.paths)
    if in_dfs and far > total / 2 and far > run.history.spec.split_bytes:
        yield Finding(
            "Input came over the network",
            f"{far / total:.0%} of the map input, {format_size(far)}, was read from other nodes.",
            "Workers sit beside their data only where those nodes have room for them, and there are enough.",
        )


def _plain_work(run: Run) -> Iterator[Finding]:
    if stages := run.stages_of("map", "reduce"):
        stage = max(stages, key=lambda stage: stage.end - stage.start)
        yield Finding(
            "Nothing stands out",
            f"The longest stage was {stage.name}, at {duration(stage.end - stage.start)}.",
            "To go faster, add workers, or do that stage's work in bulk with `@batch`.",
        )
