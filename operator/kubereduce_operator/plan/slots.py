"""The life of one worker slot: when its pod is given up, and what that is charged to."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from kubereduce.resources import Placement, WorkerSlot
from kubereduce_operator.objects import Node, Pod
from kubereduce_operator.plan.conditions import Finding, obstacle, seconds_since, shorten, stamp

MAX_CRASHES = 5
MAX_DISK_EVICTIONS = MAX_MEMORY_KILLS = 3
SILENCE_SECONDS = 20  # after the master has given a worker up; long enough for it to find a new master
_REJECTED_SECONDS = 2
_MAX_CAUSE, _MAX_CAUSES = 500, 200_000  # the status of 2,000 slots must fit in etcd
_STOPPED_STATUSES = (0, 137, 143)  # what SIGTERM and SIGKILL lead to
_DISK_WORDS = ("ephemeral", "emptydir", "diskpressure")


def review(
    slot: WorkerSlot, pod: Pod | None, nodes: Mapping[str, Node], heard: Collection[str], now: datetime
) -> tuple[WorkerSlot, str | None]:
    """The slot as it now stands and, if its pod is given up, why. `heard` is whom the master hears."""
    if slot.pod is None:
        return slot, None
    if pod is None:
        return _vacant(slot), None
    if pod.status.reason == "Evicted" and any(word in pod.status.message.lower() for word in _DISK_WORDS):
        cause = f"Pod {pod.name} was evicted: {pod.status.message}"
        return replace(
            _vacant(slot, "Preferred"), disk_evictions=slot.disk_evictions + 1, last_failure=cause
        ), cause
    if shortage := _memory_shortage(pod):
        # The next pod tries another node, so that one crowded node cannot fail the job.
        moved = replace(_vacant(slot, "Avoided"), node=pod.spec.node_name or slot.node)
        return replace(moved, memory_kills=slot.memory_kills + 1, last_failure=shortage), shortage
    if pod.deleting or pod.status.condition("DisruptionTarget"):
        return _vacant(slot), f"Pod {pod.name} was deleted or evicted."
    if pod.status.phase == "Failed" and pod.status.reason:  # the kubelet's doing, not the container's
        cause = f"Pod {pod.name} was turned away by its node: {pod.status.message}"
        later = stamp(now + timedelta(seconds=_REJECTED_SECONDS))
        return replace(_vacant(slot, "Preferred"), not_before=later, last_failure=cause), cause
    if _has_failed_by_itself(pod):
        return _crashed(slot, pod, now)
    if pod.unschedulable and slot.node and slot.placement == "Pinned":
        return _vacant(slot, "Preferred"), f"Pod {pod.name} does not fit on {slot.node}, so it is unpinned."
    node = pod.spec.node_name
    if node and not (node in nodes and nodes[node].ready):
        return replace(_vacant(slot, "Avoided"), node=node), f"Pod {pod.name} was on {node}, which is down."
    if pod.name in heard:
        return replace(slot, joined=True, silent_since=None), None
    if slot.silent_since and seconds_since(slot.silent_since, now) >= SILENCE_SECONDS:
        if pod.main.terminated:  # a sidecar keeps the pod running, and no eviction has shown
            return _crashed(slot, pod, now)
        return replace(_vacant(slot, "Avoided"), node=node), f"Pod {pod.name} stopped answering the master."
    return replace(slot, silent_since=(slot.silent_since or stamp(now)) if slot.joined else None), None


def wait_seconds(slot: WorkerSlot, now: datetime) -> float | None:
    """Until the slot should get a pod; None if it has one, or has used up its crashes."""
    if slot.pod or slot.crashes >= MAX_CRASHES:
        return None
    return max(0.0, -seconds_since(slot.not_before, now)) if slot.not_before else 0.0


def storable(slots: Sequence[WorkerSlot]) -> list[WorkerSlot]:
    limit = min(_MAX_CAUSE, _MAX_CAUSES // max(len(slots), 1))
    return [
        replace(slot, last_failure=slot.last_failure and shorten(slot.last_failure, limit)) for slot in slots
    ]


def _memory_shortage(pod: Pod) -> str | None:
    if pod.main.terminated and pod.main.terminated.reason == "OOMKilled":
        return f"Pod {pod.name} ran out of memory (OOMKilled)."
    # The kubelet names the containers that used more than they requested.
    words = ("low on resource: memory", "Container worker was using")
    if pod.status.reason == "Evicted" and all(each in pod.status.message for each in words):
        return f"Pod {pod.name} was evicted: {pod.status.message}"
    return None


def _has_failed_by_itself(pod: Pod) -> bool:
    """The kubelet shows that it has stopped a container before it shows that this was an eviction."""
    if pod.status.phase in ("Succeeded", "Failed"):
        return True
    ended = pod.main.terminated
    return ended is not None and ended.exit_code not in _STOPPED_STATUSES


def _vacant(slot: WorkerSlot, placement: Placement | None = None) -> WorkerSlot:
    if placement is None or (slot.placement, placement) == ("Avoided", "Preferred"):
        placement = slot.placement
    return replace(slot, pod=None, placement=placement, joined=False, silent_since=None)


def _crashed(slot: WorkerSlot, pod: Pod, now: datetime) -> tuple[WorkerSlot, str]:
    found = obstacle(pod)
    cause = found.message if found else f"Pod {pod.name} exited before the job had ended."
    later = stamp(now + timedelta(seconds=2**slot.crashes))
    return replace(
        _vacant(slot, "Preferred"), crashes=slot.crashes + 1, not_before=later, last_failure=cause
    ), cause


def failure(slots: Sequence[WorkerSlot]) -> Finding | None:
    """A slot that keeps crashing is left empty, and the job runs on while any other slot can."""
    for slot in slots:
        if slot.disk_evictions >= MAX_DISK_EVICTIONS:
            return Finding(
                "OutOfDisk",
                f"A worker outgrew its disk {slot.disk_evictions} times. Map output stays on workers' disks: "
                f"use more workers, a combiner, or a larger `work` volume. {slot.last_failure}",
            )
        if slot.memory_kills >= MAX_MEMORY_KILLS:
            return Finding(
                "OutOfMemory",
                f"A worker ran out of memory {slot.memory_kills} times. Hold less at once, or raise the "
                f"memory request and limit in the job's `resources`. {slot.last_failure}",
            )
    if slots and all(slot.crashes >= MAX_CRASHES for slot in slots):
        return Finding(
            "WorkersCrashing", f"Each worker crashed {MAX_CRASHES} times. {slots[-1].last_failure}"
        )
    return None
