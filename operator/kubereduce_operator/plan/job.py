"""The plan for a MapReduceJob that has not ended: its pods, and its deadlines."""

import zlib
from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from kubereduce.errors import OptionError
from kubereduce.resources import CLUSTER_KIND, ENDED_PHASES, MapReduceJobStatus, WorkerSlot
from kubereduce_operator.objects import Cluster, Manifest
from kubereduce_operator.plan import conditions, job_status, pinning, pods, slots
from kubereduce_operator.plan.actions import Action, Announce, Create, Plan, ReportGone
from kubereduce_operator.plan.conditions import Finding, Verdict, seconds_since, stamp
from kubereduce_operator.plan.job_end import IDLE_PASS_SECONDS, end, plan_ended
from kubereduce_operator.plan.job_status import write_status
from kubereduce_operator.plan.observed_job import ObservedJob, has_ended, usable, worker_count
from kubereduce_operator.plan.pods import delete_pods
from kubereduce_operator.plan.worker_pod import pod_name, worker_pod, worker_template

_RUNNING_PASS_SECONDS = 10.0
_LINK_SECONDS = 30.0  # a new operator may need this long to learn that a job has already completed


def plan_job(seen: ObservedJob, now: datetime) -> Plan:
    job, master = seen.job, seen.master
    if has_ended(job):
        return plan_ended(seen, now)
    status = job_status.with_progress(job.status, master)
    if master and master.phase in ENDED_PHASES:
        failure = Finding("JobFailed", master.message) if master.phase == "Failed" else None
        return end(seen, status, failure, now)
    try:
        template = worker_template(job, seen.cluster, seen.image) if seen.cluster else None
        return _suspend(seen, status, now) if job.spec.suspend else _run(seen, status, template, now)
    except pods.BadTemplate as error:
        return end(seen, status, Finding("InvalidSpec", f"The job's pods are refused: {error}."), now)
    except OptionError as error:
        return end(seen, status, Finding("InvalidSpec", f"The job is refused: {error}"), now)


def _suspend(seen: ObservedJob, status: MapReduceJobStatus, now: datetime) -> Plan:
    status = replace(status, phase="Suspended", slots=[], workers=0, start_time=None, waiting_since=None)
    paused = Finding("Suspended", "The job has no pods. Set spec.suspend to false to resume it.")
    verdicts = [Verdict("Suspended", True, paused), Verdict("WorkersReady", False, paused)]
    write, events = write_status(seen.job, status, verdicts, now)
    return Plan([*write, *delete_pods(seen.pods), *events], IDLE_PASS_SECONDS)


def _run(seen: ObservedJob, status: MapReduceJobStatus, template: Manifest | None, now: datetime) -> Plan:
    job, master = seen.job, seen.master
    by_name = {pod.name: pod for pod in seen.pods}
    # Only the master can tell a worker that crashed from one that left because the job had ended.
    reviews = [
        slots.review(slot, by_name.get(slot.pod or ""), seen.nodes, master.workers, now)
        if master
        else (slot, None)
        for slot in status.slots[: job.spec.workers]
    ]
    joined = sum(slot.joined for slot, _ in reviews) if master else 0
    # A job that has begun loses nothing by waiting for a master, and may even have completed.
    outage = master is None and seen.cluster is not None and status.pods_made > 0
    status = replace(
        status,
        phase="Running" if joined or status.phase == "Running" else "Pending",
        slots=[slot if master else replace(slot, silent_since=None) for slot, _ in reviews],
        workers=joined,
        start_time=status.start_time or stamp(now),
        waiting_since=None if joined or outage else status.waiting_since or stamp(now),
    )
    creations: list[Create] = []
    if master and seen.cluster and template:
        status, creations = _fill(seen, status, seen.cluster, template, now)
    workers = _workers_verdict(seen, status)
    timers = _timers(seen, status, now)
    if failure := _failure(seen, status, workers.finding, timers):
        return end(seen, status, failure, now)

    verdicts = [workers]
    if conditions.find(status.conditions, "Suspended"):
        verdicts.append(Verdict("Suspended", False, Finding("Resumed", "The job was resumed.")))
    write, events = write_status(job, status, verdicts, now)
    kept = {slot.pod for slot in status.slots}
    gone = [
        ReportGone(slot.pod) for slot in job.status.slots if slot.pod and slot.joined and slot.pod not in kept
    ]
    staying = [pod for pod in seen.pods if pod.name in kept]
    actions: list[Action] = [
        *(gone if master else []),
        *write,  # a pod's name is on record before the pod exists
        *delete_pods([pod for pod in seen.pods if pod.name not in kept]),
        *creations,
        *(pods.label_racks(staying, seen.nodes, seen.cluster.spec.rack_label) if seen.cluster else []),
        *(Announce("WorkerReplaced", cause, warning=True) for _, cause in reviews if cause),
        *events,
    ]
    waits = [*timers.values(), *(slots.wait_seconds(slot, now) for slot in status.slots)]
    waits.append(seen.refusal.retry_in(now) if seen.refusal else None)
    return Plan(actions, min([_RUNNING_PASS_SECONDS, *filter(None, waits)]))


def _fill(
    seen: ObservedJob, status: MapReduceJobStatus, cluster: Cluster, template: Manifest, now: datetime
) -> tuple[MapReduceJobStatus, list[Create]]:
    """Adds the slots that are missing, and a pod for each that is vacant."""
    job = seen.job
    added = worker_count(job, cluster, seen.nodes, seen.holdings) - len(status.slots)
    taken = [slot.node for slot in status.slots if slot.node and slot.placement != "Avoided"]
    seed = zlib.crc32(job.metadata.uid.encode())
    chosen = pinning.choose_nodes(seen.holdings, usable(seen.nodes), taken, added, seed)
    filled = [*status.slots, *(WorkerSlot(node=node) for node in chosen)]
    creations: list[Create] = []
    for index, slot in enumerate(filled):
        if slots.wait_seconds(slot, now) == 0 and not (seen.refusal and seen.refusal.retry_in(now)):
            name = pod_name(job, index, status.pods_made + len(creations))
            filled[index] = replace(slot, pod=name, not_before=None)
            node = seen.nodes.get(slot.node or "")
            creations.append(Create(worker_pod(job, template, filled[index], node, cluster.spec.rack_label)))
    pods_made = status.pods_made + len(creations)
    return replace(status, slots=slots.storable(filled), pods_made=pods_made), creations


def _workers_verdict(seen: ObservedJob, status: MapReduceJobStatus) -> Verdict:
    name = seen.job.spec.cluster
    count = f"{status.workers} of {len(status.slots)} workers run."
    if seen.cluster is None:
        cause = Finding("ClusterNotFound", f"There is no {CLUSTER_KIND} {name} in this namespace.")
    elif not seen.master and not seen.missing and conditions.holds(seen.cluster.status.conditions, "Ready"):
        return Verdict("WorkersReady", False, Finding("Connecting", "Looking for the leading master."))
    elif seen.master is None:
        waiting = f"{CLUSTER_KIND} {name} is not serving. See: kubectl describe dfscluster {name}"
        cause = seen.missing or Finding("ClusterNotReady", waiting)
    elif status.workers == len(status.slots):
        return Verdict("WorkersReady", True, Finding("WorkersRunning", count))
    elif found := job_status.why_short(status.slots, seen.pods, seen.refusal):
        cause = Finding(found.reason, f"{count} {found.message}")
    else:
        return Verdict("WorkersReady", False, Finding("WorkersStarting", count))
    return Verdict("WorkersReady", False, cause, warning=True)


def _timers(seen: ObservedJob, status: MapReduceJobStatus, now: datetime) -> dict[str, float]:
    """Seconds left on each deadline. An outage of the operator alone never fails a job."""
    spec, timers = seen.job.spec, {}
    if spec.active_deadline_seconds and status.start_time:
        left = spec.active_deadline_seconds - seconds_since(status.start_time, now)
        timers["active"] = left if seen.master else max(left, _LINK_SECONDS - seen.uptime)
    if status.waiting_since:
        timers["start"] = spec.start_deadline_seconds - min(
            seconds_since(status.waiting_since, now), seen.uptime
        )
    return timers


def _failure(
    seen: ObservedJob, status: MapReduceJobStatus, workers: Finding, timers: Mapping[str, float]
) -> Finding | None:
    spec = seen.job.spec
    if seen.refusal and seen.refusal.invalid:
        return Finding("InvalidSpec", f"The job is refused: {seen.refusal.message}")
    if timers.get("active", 1) <= 0:
        return Finding(
            "DeadlineExceeded", f"The job ran past activeDeadlineSeconds ({spec.active_deadline_seconds})."
        )
    if timers.get("start", 1) <= 0:
        waited = f"No worker ran for startDeadlineSeconds ({spec.start_deadline_seconds})."
        return Finding("StartDeadlineExceeded", f"{waited} {workers.message}")
    return slots.failure(status.slots)
