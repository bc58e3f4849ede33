"""Turns what the master and the pods say into a job's status, which stays small for any job."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from msgspec.structs import replace

from kubereduce.resources import Locality, MapReduceJobStatus, WorkerSlot
from kubereduce.rpc import jobs
from kubereduce_operator.objects import Job, Pod
from kubereduce_operator.plan import conditions
from kubereduce_operator.plan.actions import Action, Announce, Refusal, WriteStatus
from kubereduce_operator.plan.conditions import Finding, Verdict, obstacle

MAX_COUNTERS = 500
_MAX_COUNTER_NAME = 256


def with_progress(status: MapReduceJobStatus, master: jobs.JobStatus | None) -> MapReduceJobStatus:
    if master is None:
        return status
    maps, reduces = master.maps, master.reduces
    step = f"step {master.step}/{master.steps}, " if master.steps > 1 else ""
    read = sum(master.locality.values())
    # One that the API server cannot store would stop every write of the status. `job report` has them all.
    storable = (
        (name, value)
        for name, value in sorted(master.counters.items())
        if len(name) <= _MAX_COUNTER_NAME and abs(value) < 2**63
    )
    return replace(
        status,
        progress=f"{step}{maps.done + reduces.done}/{maps.total + reduces.total} tasks"
        if master.step
        else "",
        maps=maps,
        reduces=reduces,
        counters=dict(islice(storable, MAX_COUNTERS)),
        locality=Locality(**master.locality),
        node_local=f"{100 * master.locality.get('node', 0) // read}%" if read else "",
    )


def write_status(
    job: Job, status: MapReduceJobStatus, verdicts: list[Verdict], now: datetime
) -> tuple[list[Action], list[Announce]]:
    generation = job.metadata.generation
    recorded, events = conditions.record(verdicts, status.conditions, generation, now)
    status = replace(status, conditions=recorded, observed_generation=generation)
    return [WriteStatus(status)] if status != job.status else [], events


def why_short(slots: Sequence[WorkerSlot], pods: Sequence[Pod], refusal: Refusal | None) -> Finding | None:
    """Why some workers do not run, unless they are only starting."""
    if refusal:
        return Finding("PodsRefused", refusal.message)
    waited_for = {slot.pod for slot in slots if not slot.joined}
    for pod in pods:
        if pod.name in waited_for and (found := obstacle(pod)):
            return found
    failures = (slot.last_failure for slot in slots if slot.last_failure and not slot.joined)
    return next((Finding("BackOff", failure) for failure in failures), None)
