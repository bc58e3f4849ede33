"""When a server may go: for a restart, for an eviction, or for good."""

from datetime import datetime, timedelta

from kubereduce_operator.objects import Manifest, Pod
from kubereduce_operator.plan import pods
from kubereduce_operator.plan.servers import Group, ObservedCluster
from kubereduce_operator.plan.statefulsets import AUTHORITY_ANNOTATION, manifest

# A master is ready once it reaches its peers. They reach it a little later, when its Service has caught up.
_MASTER_SETTLES = timedelta(seconds=5)


def outdated(group: Group) -> list[Pod]:
    statefulset = group.statefulset
    if not statefulset or statefulset.status.observed_generation != statefulset.metadata.generation:
        return []
    revision = statefulset.status.update_revision
    return [pod for pod in group.pods if pod.metadata.labels.get("controller-revision-hash") != revision]


def restarts(seen: ObservedCluster, now: datetime) -> list[Pod]:
    """Outdated pods to delete now: any that serves nobody, or else one whose turn it is."""
    masters, chunkservers = outdated(seen.masters), outdated(seen.chunkservers)
    authority = pods.digest(seen.authority.ca if seen.authority else b"")
    useless = [
        pod
        for pod in (*masters, *chunkservers)
        if not pod.deleting
        and (not pod.ready or pod.metadata.annotations.get(AUTHORITY_ANNOTATION) != authority)
    ]
    if useless or not seen.masters.whole or (masters and not _settled(seen.masters, now)):
        return useless
    if masters:
        leaders = {name for name, status in seen.master_statuses.items() if status.leading}
        return [min(masters, key=lambda pod: (pod.name in leaders, -pod.ordinal))]
    if seen.chunkservers.whole and len(seen.serving) == seen.chunkservers.size:
        return [pod for pod in chunkservers if _may_stop(seen, pod.name)][-1:]
    return []


def draining(chunkservers: Group) -> list[str]:
    """All that will go are drained together, so that no chunk moves twice."""
    return [
        chunkservers.pod_name(ordinal) for ordinal in range(chunkservers.spec.replicas, chunkservers.size)
    ]


def drained(seen: ObservedCluster) -> str | None:
    """The highest chunkserver, once the master confirms that no chunk needs it."""
    leaving, health = draining(seen.chunkservers), seen.health
    if not leaving or not health or not health.settled:
        return None
    known = [each for each in health.servers if each.server.name == leaving[-1]]
    if known:
        return leaving[-1] if all(each.drained for each in known) else None
    # Nobody knows what one that never reported holds, so it goes only when the others lack nothing.
    lacking = health.missing or health.under_replicated or health.foreign_servers
    return leaving[-1] if health.writable and not lacking else None


def budget(seen: ObservedCluster, group: Group, now: datetime) -> Manifest:
    # A lone master may be evicted too: a drain that never ends is worse than a pause.
    masters_to_keep = group.size - _settled(group, now)
    spec: Manifest = {
        "selector": {"matchLabels": pods.selector(seen.cluster.name, group.component)},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "minAvailable": masters_to_keep if group.component == "master" else _chunkservers_to_keep(seen),
    }
    return manifest(seen, group, "policy/v1", "PodDisruptionBudget", spec)


def _settled(masters: Group, now: datetime) -> bool:
    ready = (pod.status.condition("Ready") for pod in masters.ready)
    since = [each.last_transition_time for each in ready if each and each.last_transition_time]
    return masters.size == 1 or all(now - moment >= _MASTER_SETTLES for moment in since)


def _chunkservers_to_keep(seen: ObservedCluster) -> int:
    """One fewer than are ready allows one eviction; the next waits until the data has healed."""
    group, masters = seen.chunkservers, seen.masters
    if 2 * sum(pod.unschedulable is not None for pod in masters.pods) > masters.size:
        return 0  # the masters' node is being drained too: nothing is served, so holding out gains nothing
    ready = {pod.name for pod in group.ready}
    if ready and ready == set(seen.serving) and all(_may_stop(seen, name) for name in ready):
        return len(ready) - 1
    return group.size


def _may_stop(seen: ObservedCluster, name: str) -> bool:
    """With one copy of each chunk no moment is safe, so waiting for one would block for ever."""
    if not seen.health or not seen.health.settled or name not in seen.serving:
        return False
    return seen.health.replication == 1 or seen.serving[name].may_restart
