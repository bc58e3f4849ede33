"""Which certificates a cluster lacks, and the Secrets that hold them."""

import base64
from datetime import datetime

from kubereduce import names
from kubereduce.resources import CLUSTER_KIND
from kubereduce.rpc.authority import needs_renewal
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Cluster, Manifest
from kubereduce_operator.plan import pods
from kubereduce_operator.plan.actions import Action, IssueCertificate, MakeAuthority
from kubereduce_operator.plan.servers import ObservedCluster


def lacking(seen: ObservedCluster, now: datetime) -> list[Action]:
    if seen.authority is None:
        return [MakeAuthority()]
    return [
        IssueCertificate(role)
        for role in Role
        if (leaf := seen.leaves.get(role)) is None or leaf.ca != seen.authority.ca or needs_renewal(leaf, now)
    ]


def secret(cluster: Cluster, role: Role | None, credentials: Credentials) -> Manifest:
    """With no role it is the CA's, which has no owner: it outlives the DFSCluster, as the volumes do."""
    metadata = {
        "name": names.secret(cluster.name, role.value) if role else names.authority_secret(cluster.name),
        "labels": pods.labels(cluster.name, "certificate"),
        "ownerReferences": pods.owned_by(CLUSTER_KIND, cluster) if role else [],
    }
    data = {name: base64.b64encode(content).decode() for name, content in credentials.files().items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": metadata,
        "data": data,
    }
