"""A job's summary, cut down to what its resource shows, and its history as people read it."""

from msgspec.structs import replace

from kubereduce.names import split_address
from kubereduce.resources import TaskCounts
from kubereduce.rpc.jobs import JobStatus
from kubereduce.scheduler.history import History, StageTotals, Summary


def status_of(uid: str, name: str, summary: Summary, pods: list[str]) -> JobStatus:
    return JobStatus(
        uid=uid,
        name=name,
        phase=summary.phase,
        step=len(summary.steps),
        steps=summary.step_count,
        maps=_counts([step.map for step in summary.steps]),
        reduces=_counts([step.reduce for step in summary.steps]),
        counters=summary.counters,
        locality=summary.locality,
        workers=pods,
        message=summary.error,
        started=summary.started,
        finished=summary.ended or 0.0,
    )


def with_pod_names(history: History) -> History:
    """The scheduler knows workers by address."""
    pods = {life.name: split_address(life.name)[0] for life in history.workers}
    return replace(
        history,
        workers=[replace(life, name=pods[life.name]) for life in history.workers],
        attempts=[replace(attempt, worker=pods[attempt.worker]) for attempt in history.attempts],
    )


def _counts(stages: list[StageTotals]) -> TaskCounts:
    return TaskCounts(
        total=sum(stage.tasks for stage in stages),
        running=sum(stage.running for stage in stages),
        done=sum(stage.done for stage in stages),
        failed=sum(stage.failed for stage in stages),
    )
