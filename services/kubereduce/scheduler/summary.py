"""A job's state in a few numbers, at a cost that follows its slots and not its tasks."""

from collections import Counter
from collections.abc import Collection
from copy import copy

from kubereduce.scheduler.attempts import Attempts
from kubereduce.scheduler.backups import fraction_done
from kubereduce.scheduler.history import StepTotals, Summary
from kubereduce.scheduler.ledger import Ledger
from kubereduce.scheduler.step import Step, Work

_MAP_SHARE = 0.75  # of a step that also reduces


def add_totals(summary: Summary, ledger: Ledger, attempts: Attempts) -> None:
    tally, running = attempts.tally, attempts.running_work
    summary.failed_attempts, summary.lost_attempts = tally["failed"], tally["lost"]
    summary.backups = tally["backup"] + sum(attempt.backup for attempt in attempts.running.values())
    summary.stage = ledger.stage
    summary.step_count = len(ledger.shapes)
    summary.counters = ledger.counters
    summary.locality = dict(sum((step.locality for step in ledger.steps), Counter()))
    summary.steps = [StepTotals(copy(step.totals.map), copy(step.totals.reduce)) for step in ledger.steps]
    if ledger.step:
        kinds = Counter(work.kind for work in running)
        summary.steps[-1].map.running = kinds["map"]
        summary.steps[-1].reduce.running = kinds["reduce"]
        summary.progress = (ledger.step.number + _progress(ledger.step, running)) / len(ledger.shapes)
    elif ledger.stage == "publish":
        summary.progress = 1.0


def _progress(step: Step, running: Collection[Work]) -> float:
    maps, reduces = step.totals.map, step.totals.reduce
    under_way = sum(fraction_done(work, work.running[0]) for work in running)
    mapped = (maps.done + under_way) / maps.tasks if maps.tasks else 1.0
    if not reduces.tasks:
        return mapped
    return _MAP_SHARE * mapped + (1 - _MAP_SHARE) * reduces.done / reduces.tasks
