"""What all of our pods share, and how a user's podTemplate is laid over one."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from kubernetes.utils.quantity import parse_quantity

from kubereduce import metrics, names
from kubereduce.resources import API_VERSION, CLUSTER_LABEL, COMPONENT_LABEL, RACK_LABEL, Resources
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Cluster, Manifest, Node, Object, Pod
from kubereduce_operator.plan.actions import Delete, Merge

PART_OF_LABEL = "app.kubernetes.io/part-of"
USER_ID = 10001  # as in the Dockerfile
_MAX_LABEL = 63
_MERGE_KEYS = {"containers": "name", "initContainers": "name", "volumes": "name", "env": "name"}
_MERGE_KEYS |= {"volumeMounts": "mountPath", "ports": "containerPort", "imagePullSecrets": "name"}
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


@dataclass(frozen=True)
class Image:
    """The operator's own, which is the default for every pod."""

    name: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()


class BadTemplate(Exception):
    """A podTemplate is malformed, or asks for what it may not have."""


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def selector(cluster: str, component: str) -> dict[str, str]:
    return {CLUSTER_LABEL: cluster, COMPONENT_LABEL: component}


def labels(cluster: str, component: str) -> dict[str, str]:
    return selector(cluster, component) | {
        "app.kubernetes.io/name": "kubereduce",
        PART_OF_LABEL: "kubereduce",
    }


def owned_by(kind: str, owner: Object) -> list[Manifest]:
    identity = {"apiVersion": API_VERSION, "kind": kind, "name": owner.name, "uid": owner.metadata.uid}
    return [identity | {"controller": True, "blockOwnerDeletion": True}]


def rack_of(node: Node, rack_label: str) -> str:
    return node.metadata.labels.get(rack_label) or node.name


def rack_value(node: Node, rack_label: str) -> str:
    """A node's name may be longer than a label can be."""
    rack = rack_of(node, rack_label)
    return rack if len(rack) <= _MAX_LABEL else f"{rack[:46]}-{digest(rack)}"


def label_racks(pods: Iterable[Pod], nodes: Mapping[str, Node], rack_label: str) -> list[Merge]:
    racks = (
        (pod, rack_value(nodes[pod.spec.node_name], rack_label))
        for pod in pods
        if pod.spec.node_name in nodes
    )
    return [
        Merge("Pod", pod.name, {"metadata": {"labels": {RACK_LABEL: rack}}})
        for pod, rack in racks
        if pod.metadata.labels.get(RACK_LABEL) != rack and not pod.deleting
    ]


def delete_pods(unwanted: Iterable[Pod]) -> list[Delete]:
    return [Delete("Pod", pod.name, pod.metadata.uid) for pod in unwanted if not pod.deleting]


def variables(values: Mapping[str, object] = {}, fields: Mapping[str, str] = {}) -> list[Manifest]:
    return [
        *({"name": name, "value": str(value)} for name, value in values.items()),
        *({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()),
    ]


def with_defaults(given: Resources, defaults: Resources) -> Manifest:
    """A default never contradicts what was given: a lone limit is also the request, as in any pod."""
    requests = {name: amount for name, amount in defaults.requests.items() if name not in given.limits}
    requests |= given.requests
    limits = {
        name: max(amount, requests.get(name, 0), key=parse_quantity)
        for name, amount in defaults.limits.items()
    }
    return {"requests": requests, "limits": limits | given.limits}


def base_pod(cluster: Cluster, masters: int, role: Role, image: Image) -> Manifest:
    """Passes the `restricted` Pod Security level, and has no API token."""
    component = "worker" if role is Role.CLIENT else role.value
    found = names.pod_environment(cluster.name, cluster.metadata.namespace, masters)
    container = {
        "name": component,
        "image": cluster.spec.image or image.name,
        "imagePullPolicy": image.pull_policy,
        "command": ["python", "-m", f"kubereduce.{component}"],
        "env": variables(
            found | {"KUBEREDUCE_CLUSTER": cluster.name},
            {"POD_NAME": "metadata.name", "POD_IP": "status.podIP", "KUBEREDUCE_NODE": "spec.nodeName"},
        ),
        "ports": [
            {"name": "grpc", "containerPort": names.RPC_PORT},
            {"name": "metrics", "containerPort": metrics.PORT},
        ],
        "volumeMounts": [
            {"name": "tls", "mountPath": names.TLS_FOLDER, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
        "securityContext": {"readOnlyRootFilesystem": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return {
        "metadata": {
            "labels": labels(cluster.name, component),
            "annotations": {
                "prometheus.io/scrape": "true",
                "prometheus.io/port": str(metrics.PORT),
                "kubectl.kubernetes.io/default-container": component,
            },
        },
        "spec": {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "imagePullSecrets": [{"name": name} for name in image.pull_secrets],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": USER_ID,
                "runAsGroup": USER_ID,
                "fsGroup": USER_ID,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [
                {"name": "tls", "secret": {"secretName": names.secret(cluster.name, role.value)}},
                {"name": "tmp", "emptyDir": {}},
            ],
        },
    }


def overlay(base: Any, patch: Any, key: str = "podTemplate") -> Any:
    """Objects merge, named lists merge by name, null removes, and anything else replaces."""
    if base is not None and isinstance(base, dict | list) and type(patch) is not type(base):
        raise BadTemplate(f"{key} must be {'an object' if isinstance(base, dict) else 'a list'}")
    if isinstance(patch, dict):
        base = base if isinstance(base, dict) else {}
        merged = {
            name: overlay(base.get(name), value, name) for name, value in patch.items() if value is not None
        }
        return {name: value for name, value in base.items() if name not in patch} | merged
    if isinstance(patch, list) and key in _MERGE_KEYS:
        identity = _MERGE_KEYS[key]
        if not all(isinstance(item, dict) and isinstance(item.get(identity), str | int) for item in patch):
            raise BadTemplate(f"each of {key} needs a {identity}")
        items = {item[identity]: item for item in base or []}
        for item in patch:
            # Two sources for one volume or variable would be invalid, so those are replaced whole.
            old = None if key in ("volumes", "env") else items.get(item[identity])
            items[item[identity]] = overlay(old, item, key)
        return list(items.values())
    return patch


def customised(pod: Manifest, template: Manifest) -> Manifest:
    """Our labels stay, since Services and budgets select by them. Every container is confined."""
    if unknown := sorted(set(template) - {"metadata", "spec"}):
        raise BadTemplate(f'unknown field "{unknown[0]}"; a podTemplate has metadata and spec')
    for part in ("metadata", "spec"):
        if not isinstance(template.get(part, {}), dict):
            raise BadTemplate(f"{part} must be an object")
    merged = overlay(pod, template)
    metadata = merged["metadata"]
    if unknown := sorted(set(metadata) - {"labels", "annotations"}):
        raise BadTemplate(f"metadata takes only labels and annotations, not {unknown[0]}")
    spec = dict(merged["spec"])
    for kind in {"containers", "initContainers"} & set(spec):
        spec[kind] = [overlay({"securityContext": _CONFINED}, item) for item in overlay([], spec[kind], kind)]
    return {"metadata": overlay(metadata, {"labels": pod["metadata"]["labels"]}), "spec": spec}
