"""The plan for a DFSCluster."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from kubereduce import names
from kubereduce.dfs.status import Configure
from kubereduce.resources import GROUP
from kubereduce_operator.objects import Manifest, Object
from kubereduce_operator.plan import certificates, conditions, disruptions, pods, statefulsets, volumes
from kubereduce_operator.plan.actions import Action, Announce, Apply, Delete, Plan, Refusal, WriteStatus
from kubereduce_operator.plan.cluster_status import cluster_status
from kubereduce_operator.plan.servers import Group, ObservedCluster

_APPLIED_ANNOTATION = f"{GROUP}/applied"
_QUIET_PASS_SECONDS, _BUSY_PASS_SECONDS = 15.0, 3.0


def configuration(seen: ObservedCluster) -> Configure:
    """What the master is told in each pass; its answer is the health that the plan goes by."""
    racks = {name: pods.rack_of(node, seen.cluster.spec.rack_label) for name, node in seen.nodes.items()}
    # One that was removed takes no new chunks while its pod ends.
    ending = [pod.name for pod in seen.chunkservers.pods if pod.ordinal >= seen.chunkservers.size]
    return Configure(racks, [*disruptions.draining(seen.chunkservers), *ending])


def plan_cluster(seen: ObservedCluster, now: datetime) -> Plan:
    changes = certificates.lacking(seen, now)
    again_in = 0.0 if changes and not seen.refusal else _BUSY_PASS_SECONDS
    try:
        changes = changes or _changes(seen, now)
    except pods.BadTemplate as error:
        seen = replace(seen, refusal=Refusal(f"A podTemplate is refused: {error}.", True, now))
    status, events = cluster_status(seen, now)
    if not changes and not conditions.holds(status.conditions, "Progressing") and status.health == "Healthy":
        again_in = _QUIET_PASS_SECONDS
    write = [WriteStatus(status)] if status != seen.cluster.status else []
    return Plan([*changes, *write, *events], again_in)


def _changes(seen: ObservedCluster, now: datetime) -> list[Action]:
    masters, chunkservers = seen.groups
    leaving = disruptions.drained(seen)
    actions: list[Action] = []
    for group in seen.groups:
        actions += _apply(statefulsets.service(seen, group), seen.services)
        actions += _apply(disruptions.budget(seen, group, now), seen.budgets)
    for name in names.master_pods(seen.cluster.name, masters.size):
        actions += _apply(statefulsets.master_service(seen, masters, name), seen.services)
    # The volume goes first: one that stayed would bring its server back.
    for claim in chunkservers.claims:
        if claim.name == f"data-{leaving}" and not claim.deleting:
            actions.append(Delete("PersistentVolumeClaim", claim.name, claim.metadata.uid))
    rollout = _statefulset(seen, masters, masters.size)
    rollout += _statefulset(seen, chunkservers, chunkservers.size - bool(leaving))
    actions += rollout
    if leaving:
        actions.append(Announce("Drained", f"{leaving} holds no chunk that is needed, and is removed."))
    for pod in [] if rollout else disruptions.restarts(seen, now):
        actions.append(Delete("Pod", pod.name, pod.metadata.uid))
        actions.append(Announce("PodReplaced", f"Pod {pod.name} is out of date, and is replaced."))
    actions += pods.label_racks([*masters.pods, *chunkservers.pods], seen.nodes, seen.cluster.spec.rack_label)
    return [*actions, *volumes.growth(masters), *volumes.growth(chunkservers)]


def _statefulset(seen: ObservedCluster, group: Group, replicas: int) -> list[Action]:
    unchanged = (
        [group.statefulset] if group.statefulset and group.statefulset.spec.replicas == replicas else []
    )
    return _apply(statefulsets.statefulset(seen, group, replicas), unchanged)


def _apply(body: Manifest, present: Sequence[Object]) -> list[Action]:
    applied = pods.digest(pods.overlay(body, {"spec": {"volumeClaimTemplates": None}}))
    name = body["metadata"]["name"]
    if any(
        each.name == name and each.metadata.annotations.get(_APPLIED_ANNOTATION) == applied
        for each in present
    ):
        return []
    return [Apply(pods.overlay(body, {"metadata": {"annotations": {_APPLIED_ANNOTATION: applied}}}))]
