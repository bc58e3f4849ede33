"""The StatefulSets of masters and chunkservers, and their Services."""

from kubereduce import metrics, names
from kubereduce.resources import CLUSTER_KIND, GROUP, Resources
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Manifest
from kubereduce_operator.plan import pods
from kubereduce_operator.plan.servers import Group, ObservedCluster

AUTHORITY_ANNOTATION = f"{GROUP}/authority"
_CERTIFICATE_ANNOTATION = f"{GROUP}/certificate"

# With these, a default cluster and a job fit in 1 CPU and 2 GiB.
_RESOURCES = {
    "master": Resources(requests={"cpu": "50m", "memory": "128Mi"}),
    "chunkserver": Resources(requests={"cpu": "50m", "memory": "96Mi"}),
}


def manifest(seen: ObservedCluster, group: Group, api_version: str, kind: str, spec: Manifest) -> Manifest:
    metadata = {
        "name": group.name,
        "labels": pods.labels(seen.cluster.name, group.component),
        "ownerReferences": pods.owned_by(CLUSTER_KIND, seen.cluster),
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def service(seen: ObservedCluster, group: Group) -> Manifest:
    spec = {
        "clusterIP": "None",
        "selector": pods.selector(seen.cluster.name, group.component),
        "ports": [{"name": "grpc", "port": names.RPC_PORT}, {"name": "metrics", "port": metrics.PORT}],
    }
    return manifest(seen, group, "v1", "Service", spec)


def master_service(seen: ObservedCluster, group: Group, pod: str) -> Manifest:
    spec = {
        "publishNotReadyAddresses": True,  # masters must find each other to become ready
        # With the component too, which a job's podTemplate cannot set.
        "selector": pods.selector(seen.cluster.name, "master") | {"statefulset.kubernetes.io/pod-name": pod},
        "ports": [{"name": "grpc", "port": names.RPC_PORT}, {"name": "etcd", "port": names.ETCD_PEER_PORT}],
    }
    made = manifest(seen, group, "v1", "Service", spec)
    return made | {"metadata": made["metadata"] | {"name": pod}}


def statefulset(seen: ObservedCluster, group: Group, replicas: int) -> Manifest:
    """Raises BadTemplate."""
    # Kubernetes never lets claim templates change, so volumes are grown one by one.
    claims = group.statefulset.spec.volume_claim_templates if group.statefulset else [_claim(seen, group)]
    spec = {
        "replicas": replicas,
        "serviceName": group.name,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},  # the data's health decides when a pod may go
        "selector": {"matchLabels": pods.selector(seen.cluster.name, group.component)},
        "template": pods.customised(_pod(seen, group), group.spec.pod_template),
        "volumeClaimTemplates": claims,
    }
    return manifest(seen, group, "apps/v1", "StatefulSet", spec)


def _claim(seen: ObservedCluster, group: Group) -> Manifest:
    storage_class = group.spec.storage.storage_class_name or group.spec.storage_class_name
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": group.spec.storage.size}}}
    return {
        "metadata": {"name": "data", "labels": pods.labels(seen.cluster.name, group.component)},
        "spec": spec | ({"storageClassName": storage_class} if storage_class else {}),
    }


def _pod(seen: ObservedCluster, group: Group) -> Manifest:
    role = Role(group.component)
    container = {
        "name": group.component,
        "args": _arguments(seen, group),
        "resources": pods.with_defaults(group.spec.resources, _RESOURCES[group.component]),
        "volumeMounts": [{"name": "data", "mountPath": names.DATA_FOLDER}],
        "readinessProbe": {
            "httpGet": {"path": metrics.READY_PATH, "port": "metrics"},
            "periodSeconds": 2,
            "timeoutSeconds": 5,
        },
    }
    leaf = seen.leaves[role]
    ours = {
        # A renewed certificate changes the template, which restarts the pods in turn.
        "metadata": {
            "annotations": {
                _CERTIFICATE_ANNOTATION: pods.digest(leaf.certificate),
                AUTHORITY_ANNOTATION: pods.digest(leaf.ca),
            }
        },
        "spec": {"containers": [container], "affinity": _spread(seen, group)},
    }
    pod: Manifest = pods.overlay(pods.base_pod(seen.cluster, seen.masters.size, role, seen.image), ours)
    return pod


def _arguments(seen: ObservedCluster, group: Group) -> list[str]:
    cluster = seen.cluster
    if group.component == "master":
        return [
            *names.master_arguments(cluster.name, cluster.metadata.namespace, group.size),
            f"--replication={cluster.spec.replication}",
            f"--chunk-size={cluster.spec.chunk_size}",
        ]
    return [
        f"--data={names.DATA_FOLDER}",
        "--name=$(POD_NAME)",
        "--node=$(KUBEREDUCE_NODE)",
        f"--metrics-port={metrics.PORT}",
    ]


def _spread(seen: ObservedCluster, group: Group) -> Manifest:
    """Soft, so that one node will do. A node of its own counts for more than a rack of its own."""
    peers = {"matchLabels": pods.selector(seen.cluster.name, group.component)}
    terms = [
        {"weight": weight, "podAffinityTerm": {"labelSelector": peers, "topologyKey": key}}
        for key, weight in (("kubernetes.io/hostname", 100), (seen.cluster.spec.rack_label, 30))
    ]
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
