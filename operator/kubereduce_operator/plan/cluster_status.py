"""A DFSCluster's status: whether it serves, what is wrong, and what is under way."""

from collections import Counter
from datetime import datetime

from kubereduce.resources import DFSClusterStatus
from kubereduce.sizes import format_size
from kubereduce_operator.plan import conditions, disruptions, pods, volumes
from kubereduce_operator.plan.actions import Announce
from kubereduce_operator.plan.conditions import Finding, Verdict
from kubereduce_operator.plan.servers import ObservedCluster


def cluster_status(seen: ObservedCluster, now: datetime) -> tuple[DFSClusterStatus, list[Announce]]:
    cluster, health = seen.cluster, seen.health
    ready = _ready(seen)
    starting = ready.finding.reason == "Starting"
    damage = _stuck_pod(seen) if starting else _damage(seen)
    work = Finding("Starting", "The servers are starting.") if starting else _work(seen)
    healthy = Finding("Starting" if starting else "Healthy", "Nothing is known to be wrong.")
    planned = damage and damage.reason == "ServersDown" and work
    verdicts = [
        ready,
        Verdict(
            "Degraded", damage is not None, damage or healthy, warning=damage is not None and not planned
        ),
        _progressing(seen, work),
        _rack_tolerant(seen),
    ]
    generation = cluster.metadata.generation
    recorded, events = conditions.record(verdicts, cluster.status.conditions, generation, now)
    settled = health if health and health.settled else None
    if settled and settled.missing:
        word = "DataMissing"
    else:
        word = "Unavailable" if not ready.holds else "Degraded" if damage else "Healthy"
    # The master takes a server that was just removed to be up for a few seconds more.
    serving = seen.serving.keys() & map(seen.chunkservers.pod_name, range(seen.chunkservers.size))
    status = DFSClusterStatus(
        conditions=recorded,
        observed_generation=generation,
        health=word,
        masters=f"{len(seen.masters.ready)}/{seen.masters.size}",
        chunkservers=f"{len(serving)}/{cluster.spec.chunkservers.replicas}",
        racks=len({seen.serving[name].server.rack for name in serving}),
        used=format_size(health.used) if health else "",
        capacity=format_size(health.capacity) if health else "",
        master_volume_size=volumes.smallest(seen.masters),
        chunkserver_volume_size=volumes.smallest(seen.chunkservers),
        under_replicated_chunks=settled.under_replicated if settled else 0,
        missing_chunks=settled.missing if settled else 0,
    )
    return status, events


def _ready(seen: ObservedCluster) -> Verdict:
    """The first time it waits for every server, so that the first files get all their copies."""
    health, before = seen.health, conditions.find(seen.cluster.status.conditions, "Ready")
    first_time = before is None or before.reason == "Starting"
    all_up = all(group.whole for group in seen.groups) and len(seen.serving) == seen.chunkservers.size
    new_leader = health and not health.settled and before and before.status == "True"
    if new_leader or (health and health.settled and health.writable and (all_up or not first_time)):
        return Verdict("Ready", True, Finding("Serving", "Files can be read and written."))
    stuck = _stuck_pod(seen)
    waits = [f"{pod}: {status.problem}." for pod, status in seen.master_statuses.items() if status.problem]
    problems = [
        seen.refusal.message if seen.refusal else "",
        stuck.message if stuck else "",
        *([health.problem] if health else ["No master leads.", *waits]),
    ]
    counts = " and ".join(f"{len(group.ready)} of {group.size} {group.component}s" for group in seen.groups)
    message = " ".join(filter(None, [f"{counts} are ready.", *problems]))
    if first_time:
        return Verdict("Ready", False, Finding("Starting", message))
    return Verdict("Ready", False, Finding("NotWritable" if health else "NoLeader", message), warning=True)


def _stuck_pod(seen: ObservedCluster) -> Finding | None:
    namespace = seen.cluster.metadata.namespace
    lost = [found for group in seen.groups if (found := volumes.stranded(group, seen.nodes, namespace))]
    if lost:
        return Finding("NodeLost", "\n".join(found.message for found in lost))
    for group in seen.groups:
        for pod in group.pods:
            if not pod.ready and (found := conditions.obstacle(pod)):
                return found
    return None


def _damage(seen: ObservedCluster) -> Finding | None:
    """The worst thing that is wrong, and then its likely cause."""
    health, cause = seen.health, _stuck_pod(seen)
    if health and health.foreign_servers:
        return Finding(
            "ForeignData",
            f"{', '.join(health.foreign_servers)} hold the data of another file system than the masters'. "
            "If the masters' volumes were lost, run `kubereduce fs restore`.",
        )
    if health and health.settled and health.missing:
        missing = f"{health.missing} chunks cannot be read; `kubereduce fs fsck` lists the files."
        return Finding("DataMissing", f"{missing} {cause.message}" if cause else missing)
    if cause:
        return cause
    for group in seen.groups:
        up = {pod.name for pod in group.ready}
        if health and health.settled and group.component == "chunkserver":
            up &= set(seen.serving)
        if down := [name for name in map(group.pod_name, range(group.size)) if name not in up]:
            hint = f"See: kubectl describe statefulset/{group.name} pod/{down[0]}"
            return Finding("ServersDown", f"Not serving: {', '.join(down)}. {hint}")
    if health and health.settled and health.under_replicated:
        count = health.under_replicated
        return Finding("UnderReplicated", f"{count} chunks have too few copies, and are being repaired.")
    return None


def _work(seen: ObservedCluster) -> Finding | None:
    if leaving := disruptions.draining(seen.chunkservers):
        left = sum(seen.serving[name].chunks for name in leaving if name in seen.serving)
        return Finding(
            "Draining",
            f"Moving {left} chunks off {', '.join(leaving)}; the other servers need room for them.",
        )
    if old := [pod.name for group in seen.groups for pod in disruptions.outdated(group)]:
        rule = "Each waits until all servers are ready and no chunk depends on it alone."
        return Finding("Restarting", f"Still to restart: {', '.join(old)}. {rule}")
    for group in seen.groups:
        statefulset = group.statefulset
        if statefulset and (
            len(group.pods) != group.size
            or statefulset.status.observed_generation != statefulset.metadata.generation
        ):
            return Finding("Updating", f"StatefulSet {group.name} is making or removing pods.")
    return volumes.growing(seen.masters) or volumes.growing(seen.chunkservers)


def _progressing(seen: ObservedCluster, work: Finding | None) -> Verdict:
    if seen.refusal:
        return Verdict("Progressing", False, Finding("ChangeRefused", seen.refusal.message), warning=True)
    if seen.masters.size > seen.masters.spec.replicas:
        kept = "Volumes of three masters exist, and masters cannot shrink: set masters.replicas to 3."
        return Verdict("Progressing", False, Finding("ChangeRefused", kept), warning=True)
    return Verdict(
        "Progressing", work is not None, work or Finding("UpToDate", "The servers match the spec.")
    )


def _rack_tolerant(seen: ObservedCluster) -> Verdict:
    label = seen.cluster.spec.rack_label
    masters, chunkservers = (
        Counter(
            pods.rack_of(seen.nodes[pod.spec.node_name], label)
            for pod in group.pods
            if pod.spec.node_name in seen.nodes
        )
        for group in seen.groups
    )
    if masters.total() < seen.masters.size or chunkservers.total() < seen.chunkservers.size:
        # A pod that is being replaced comes back to its volume, so what held before still does.
        before = conditions.find(seen.cluster.status.conditions, "RackTolerant")
        if before:
            return Verdict(before.type, before.status == "True", Finding(before.reason, before.message))
        return Verdict("RackTolerant", False, Finding("Starting", "Some servers have no node yet."))
    rack, most = masters.most_common(1)[0]
    if len(chunkservers) < 2 or seen.cluster.spec.replication < 2:
        advice = f"It takes replication of 2 or more, and nodes that differ in the label {label}."
        finding = Finding("CopiesShareRack", f"Some chunks have all their copies on one rack. {advice}")
    elif 2 * most >= seen.masters.size:
        lost = f"{rack} has {most} of {seen.masters.size} masters, so the cluster stops while it is down."
        finding = Finding("MastersShareRack", f"{lost} It takes three masters on three racks.")
    else:
        return Verdict(
            "RackTolerant", True, Finding("SpreadOverRacks", "The cluster survives the loss of any rack.")
        )
    return Verdict("RackTolerant", False, finding)
