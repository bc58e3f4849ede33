"""Grows volumes, and says why one has not grown or cannot be reached."""

from collections.abc import Mapping
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from kubereduce_operator.objects import Claim, Node
from kubereduce_operator.plan.actions import Merge
from kubereduce_operator.plan.conditions import Finding
from kubereduce_operator.plan.servers import Group

_SELECTED_NODE = "volume.kubernetes.io/selected-node"


def smallest(group: Group) -> str | None:
    return min(map(_requested, _kept(group)), key=parse_quantity, default=None)


def growth(group: Group) -> list[Merge]:
    patch = {"spec": {"resources": {"requests": {"storage": group.spec.storage.size}}}}
    return [
        Merge("PersistentVolumeClaim", claim.name, patch)
        for claim in _kept(group)
        if claim.status.phase == "Bound" and parse_quantity(_requested(claim)) < _wanted(group)
    ]


def growing(group: Group) -> Finding | None:
    for claim in _kept(group):
        size = claim.status.capacity.get("storage")
        if size and parse_quantity(size) < _wanted(group):
            details = " ".join(condition.message for condition in claim.status.conditions)
            message = f"Volume {claim.name} is growing from {size} to {group.spec.storage.size}. {details}"
            return Finding("GrowingVolumes", message.strip())
    return None


def stranded(group: Group, nodes: Mapping[str, Node], namespace: str) -> Finding | None:
    """Only a person knows whether a node will come back, so its volume is never deleted for them."""
    claims = {claim.ordinal: claim for claim in group.claims}
    for pod in group.pods:
        claim = claims.get(pod.ordinal)
        home = claim.metadata.annotations.get(_SELECTED_NODE) if claim and pod.unschedulable else None
        node = pod.spec.node_name or home
        if claim and node and not (node in nodes and nodes[node].ready):
            return Finding(
                "NodeLost",
                f"Pod {pod.name} and its volume are on node {node}, which is down or gone. If it will not "
                f"come back, start the pod elsewhere with an empty volume: "
                f"kubectl delete -n {namespace} pvc/{claim.name} pod/{pod.name} --force --wait=false",
            )
    return None


def _kept(group: Group) -> list[Claim]:
    return [claim for claim in group.claims if not claim.deleting and claim.ordinal < group.spec.replicas]


def _requested(claim: Claim) -> str:
    return claim.spec.resources.requests["storage"]


def _wanted(group: Group) -> Decimal:
    size: Decimal = parse_quantity(group.spec.storage.size)
    return size
