"""The plan for a job's end, and for what follows it: its pods go, and after its TTL so does the job."""

from datetime import datetime

from msgspec.structs import replace

from kubereduce.resources import ENDED_PHASES, JOB_KIND, MapReduceJobStatus
from kubereduce_operator.plan import conditions
from kubereduce_operator.plan.actions import Action, Cancel, Delete, Plan, WriteStatus
from kubereduce_operator.plan.conditions import Finding, Verdict, seconds_since, stamp
from kubereduce_operator.plan.job_status import write_status
from kubereduce_operator.plan.observed_job import ObservedJob
from kubereduce_operator.plan.pods import delete_pods

IDLE_PASS_SECONDS = 3600.0


def end(seen: ObservedJob, status: MapReduceJobStatus, failure: Finding | None, now: datetime) -> Plan:
    status = replace(
        status, phase="Failed" if failure else "Complete", slots=[], workers=0, waiting_since=None
    )
    status = replace(status, start_time=status.start_time or stamp(now), completion_time=stamp(now))
    done = Finding("Completed", f"The output is in {seen.job.spec.output.path}.")
    verdict = Verdict(status.phase, True, failure or done, warning=failure is not None)
    write, events = write_status(seen.job, status, [verdict], now)
    plan = _after_the_end(seen, status, write, now, failure)
    return Plan([*plan.actions, *events], plan.again_in)


def plan_ended(seen: ObservedJob, now: datetime) -> Plan:
    """`kubectl wait` ignores a condition that is older than the spec, and an ended job's spec can change."""
    before, generation = seen.job.status, seen.job.metadata.generation
    current = [replace(condition, observed_generation=generation) for condition in before.conditions]
    status = replace(before, conditions=current, observed_generation=generation)
    return _after_the_end(seen, status, [WriteStatus(status)] if status != before else [], now)


def _after_the_end(
    seen: ObservedJob,
    status: MapReduceJobStatus,
    write: list[Action],
    now: datetime,
    failure: Finding | None = None,
) -> Plan:
    actions: list[Action] = [*write, *delete_pods(seen.pods)]
    failed = failure or conditions.find(status.conditions, "Failed")
    if failed and seen.master and seen.master.phase not in ENDED_PHASES:
        actions.insert(0, Cancel(failed.message))
    ttl = seen.job.spec.ttl_seconds_after_finished
    if ttl is None or status.completion_time is None:
        return Plan(actions, IDLE_PASS_SECONDS)
    left = ttl - seconds_since(status.completion_time, now)
    if left <= 0 and not write:
        return Plan([*actions, Delete(JOB_KIND, seen.job.name, seen.job.metadata.uid)], IDLE_PASS_SECONDS)
    return Plan(actions, min(max(left, 0), IDLE_PASS_SECONDS))
