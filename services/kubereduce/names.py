"""The names, ports and addresses that the operator gives out, and that servers and users look for."""

import os

from kubereduce import metrics

RPC_PORT = 7070  # masters, chunkservers and workers alike
ETCD_PEER_PORT = 2380

DATA_FOLDER = "/data"
TLS_FOLDER = "/etc/kubereduce/tls"

DEV_VARIABLE = "KUBEREDUCE_DFS"
MASTERS_VARIABLE = "KUBEREDUCE_MASTERS"
TLS_VARIABLE = "KUBEREDUCE_TLS"
CLUSTER_VARIABLE = "KUBEREDUCE_CLUSTER"

_MOST_MASTERS = 3


def masters(cluster: str) -> str:
    """The masters' StatefulSet and headless Service."""
    return f"{cluster}-master"


def master_pods(cluster: str, replicas: int) -> list[str]:
    """Each has a Service of its own name, whose address outlives the pod.

    Cluster DNS would remember for 30 s that a pod had no address, or had another.
    """
    return [f"{masters(cluster)}-{index}" for index in range(replicas)]


def chunkservers(cluster: str) -> str:
    """The chunkservers' StatefulSet and headless Service."""
    return f"{cluster}-chunkserver"


def secret(cluster: str, role: str) -> str:
    return f"{cluster}-{role}-tls"


def authority_secret(cluster: str) -> str:
    return secret(cluster, "ca")


def master_hosts(cluster: str, namespace: str) -> list[str]:
    """The DNS names in the masters' certificate."""
    return [f"{pod}.{namespace}.svc" for pod in master_pods(cluster, _MOST_MASTERS)]


def master_addresses(cluster: str, namespace: str, replicas: int) -> list[str]:
    return [_master_address(pod, namespace) for pod in master_pods(cluster, replicas)]


def pod_environment(cluster: str, namespace: str, replicas: int) -> dict[str, str]:
    """How a pod finds its cluster. It also needs POD_NAME and POD_IP from the downward API."""
    addresses = master_addresses(cluster, namespace, replicas)
    return {MASTERS_VARIABLE: ",".join(addresses), TLS_VARIABLE: TLS_FOLDER, CLUSTER_VARIABLE: cluster}


def master_arguments(cluster: str, namespace: str, replicas: int) -> list[str]:
    """For `python -m kubereduce.master`, less --replication and --chunk-size. The kubelet fills in $(...)."""
    peers = [f"https://{host}:{ETCD_PEER_PORT}" for host in master_hosts(cluster, namespace)[:replicas]]
    return [
        f"--data={DATA_FOLDER}",
        f"--address={_master_address('$(POD_NAME)', namespace)}",
        f"--listen={any_address(RPC_PORT)}",
        f"--etcd-peers={','.join(peers)}",
        f"--etcd-listen=https://0.0.0.0:{ETCD_PEER_PORT}",
        f"--metrics-port={metrics.PORT}",
    ]


def any_address(port: int) -> str:
    """Listens on IPv4 and IPv6."""
    return f"[::]:{port}"


def own_address(port: int) -> str:
    """This pod's address. It holds the pod's name too, which is what a port-forward needs."""
    ip = os.environ["POD_IP"]
    host = f"[{ip}]" if ":" in ip else ip
    return f"{os.environ['POD_NAME']}@{host}:{port}"


def split_address(address: str) -> tuple[str, str]:
    """The pod's name, which is empty outside Kubernetes, and what to dial."""
    pod, _, target = address.rpartition("@")
    return pod, target


def display_name(address: str) -> str:
    pod, target = split_address(address)
    return pod or target


def _master_address(pod: str, namespace: str) -> str:
    return f"{pod}@{pod}.{namespace}.svc:{RPC_PORT}"
