"""Jobs' metrics, from the leader's summaries. A job stays after it ends, so that a short one is seen too."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from kubereduce.metrics import master
from kubereduce.scheduler.history import Phase, Summary

KEEP_SECONDS = 3600
MAX_ENDED_JOBS = 200


class Job(Struct, frozen=True):
    name: str
    summary: Summary
    workers: int = 0


# All are gauges: work that is lost with a worker comes off the totals.
_FAMILIES = {
    "phase": ("1 for the phase that the job is in.", ["phase"]),
    "progress_ratio": ("The share of the job that is done.", []),
    "start_timestamp_seconds": ("When the job started.", []),
    "advance_timestamp_seconds": ("When a task last read or wrote records, or finished.", []),
    "duration_seconds": ("How long the job has run, or ran.", []),
    "workers": ("Workers that the master hears from.", []),
    "tasks": ("Tasks of the steps begun so far.", ["stage", "state"]),
    "records": ("Records that winning attempts read and wrote.", ["stage", "direction"]),
    "data_bytes": ("Bytes that winning attempts read and wrote.", ["stage", "direction"]),
    "spills": ("Times that a task ran short of memory and wrote to disk.", ["stage"]),
    "bad_records": ("Records that were skipped.", []),
    "input_bytes": ("Map input, by where it was read from.", ["locality"]),
    "extra_attempts": ("Attempts that failed, were lost, or were started as backups.", ["reason"]),
}


def _samples(job: Job, now: float) -> Iterator[tuple[str, list[str], float]]:
    summary = job.summary
    for phase in get_args(Phase):
        yield "phase", [phase], summary.phase == phase
    yield "progress_ratio", [], summary.progress
    yield "start_timestamp_seconds", [], summary.started
    yield "advance_timestamp_seconds", [], summary.advanced
    yield "duration_seconds", [], (summary.ended or now) - summary.started
    yield "workers", [], job.workers
    yield "bad_records", [], summary.bad_records
    stages = {"map": [step.map for step in summary.steps], "reduce": [step.reduce for step in summary.steps]}
    for stage, steps in stages.items():
        yield (
            "tasks",
            [stage, "waiting"],
            sum(max(0, step.tasks - step.done - step.running) for step in steps),
        )
        yield "tasks", [stage, "running"], sum(step.running for step in steps)
        yield "tasks", [stage, "done"], sum(step.done for step in steps)
        yield "records", [stage, "in"], sum(step.records_in for step in steps)
        yield "records", [stage, "out"], sum(step.records_out for step in steps)
        yield "data_bytes", [stage, "in"], sum(step.bytes_in for step in steps)
        yield "data_bytes", [stage, "out"], sum(step.bytes_out for step in steps)
        yield "spills", [stage], sum(step.spills for step in steps)
    for locality in ("node", "rack", "remote"):
        yield "input_bytes", [locality], summary.locality.get(locality, 0)
    yield "extra_attempts", ["failed"], summary.failed_attempts
    yield "extra_attempts", ["lost"], summary.lost_attempts
    yield "extra_attempts", ["backup"], summary.backups


def shown(jobs: Iterable[Job], now: float) -> list[Job]:
    """The latest run of each name: all that have not ended, and those that ended last."""
    latest = {job.name: job for job in sorted(jobs, key=lambda job: job.summary.started)}.values()
    recent = [job for job in latest if job.summary.ended and now - job.summary.ended < KEEP_SECONDS]
    recent.sort(key=lambda job: job.summary.ended or 0)
    return [job for job in latest if not job.summary.ended] + recent[-MAX_ENDED_JOBS:]


def job_metrics(jobs: Iterable[Job], now: float) -> Iterable[Metric]:
    # Not `job`: that label is Prometheus's own.
    families = {
        name: GaugeMetricFamily(f"kubereduce_job_{name}", meaning, labels=["mapreduce_job", *labels])
        for name, (meaning, labels) in _FAMILIES.items()
    }
    for job in shown(jobs, now):
        for name, labels, value in _samples(job, now):
            families[name].add_metric([job.name, *labels], value)
    return families.values()


def last_figures(name: str, summary: Summary) -> Job:
    """To keep of a deleted job. Its counters and its error are in no metric, and may be large."""
    return Job(name, replace(summary, counters={}, error=""))


def export(read: Callable[[], Iterable[Job]]) -> None:
    master.export("jobs", lambda: job_metrics(read(), time.time()))
