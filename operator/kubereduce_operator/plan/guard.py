"""Keeps a job from gaining rights through the operator, which makes its pods on the author's behalf."""

import re
from collections.abc import Iterator

from kubereduce import names
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Cluster, Job, Manifest
from kubereduce_operator.plan.pods import BadTemplate

# Names of any DFSCluster in the namespace, present or retained, and not only the job's own.
_CLUSTER_SECRET = re.compile(names.secret(".+", f"(ca|{'|'.join(role.value for role in Role)})"))
_CLUSTER_CLAIM = re.compile(f"data-({names.masters('.+')}|{names.chunkservers('.+')})-[0-9]+")

# Lists of what is allowed, so that a field which Kubernetes adds later is refused until it is judged.
_POD_FIELDS = frozenset(
    """affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks hostAliases
    imagePullSecrets initContainers nodeSelector priorityClassName resourceClaims runtimeClassName
    schedulerName securityContext serviceAccountName terminationGracePeriodSeconds tolerations
    topologySpreadConstraints volumes""".split()  # noqa: SIM905
)
_VOLUME_FIELDS = frozenset(
    "name configMap downwardAPI emptyDir ephemeral persistentVolumeClaim projected secret".split()  # noqa: SIM905
)
_FREE_SECURITY_FIELDS = ("readOnlyRootFilesystem", "fsGroup", "fsGroupChangePolicy", "supplementalGroups")
_FIXED_SECURITY_FIELDS: Manifest = {
    "runAsNonRoot": True,
    "privileged": False,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_SECRET_FIELDS = ("secret", "secretRef", "secretKeyRef", "imagePullSecrets")
_TOKEN_FIELDS = ("serviceAccountToken", "podCertificate", "automountServiceAccountToken")


def check_job(job: Job, cluster: Cluster) -> None:
    for secret in job.spec.env_from:
        if _CLUSTER_SECRET.fullmatch(secret):
            raise BadTemplate(f"envFrom names {secret}, a name that is kept for a DFSCluster's own Secret")
    spec = job.spec.pod_template.get("spec", {})
    if refused := sorted(set(spec) - _POD_FIELDS):
        raise BadTemplate(f"spec.{refused[0]} is misspelt, or is not allowed in a job's pods")
    account = spec.get("serviceAccountName")
    if account is not None and account not in cluster.spec.service_accounts:
        raise BadTemplate(
            f"the service account {account} is not in spec.serviceAccounts of DFSCluster {cluster.name}"
        )
    if str(spec.get("priorityClassName")).startswith("system-"):
        raise BadTemplate("a job may not use a system priority class")
    for volume in spec.get("volumes") or []:
        if refused := sorted(set(volume) - _VOLUME_FIELDS):
            raise BadTemplate(f"volume {volume['name']}: {refused[0]} is not allowed in a job's pods")
    for key in job.spec.pod_template.get("metadata", {}).get("annotations") or {}:
        if ".security." in key:
            raise BadTemplate(f"the annotation {key} is not allowed in a job's pods")
    for parent, field, value in _fields(spec):
        _check_field(parent, field, value, has_account=account is not None)


def _check_field(parent: str, field: str, value: object, has_account: bool) -> None:
    if field == "securityContext" and value is None:
        raise BadTemplate("securityContext cannot be removed")
    if parent == "securityContext" and field not in _FREE_SECURITY_FIELDS:
        ordinary_id = field in ("runAsUser", "runAsGroup") and isinstance(value, int) and value > 0
        if not ordinary_id and (value is None or _FIXED_SECURITY_FIELDS.get(field) != value):
            raise BadTemplate(f"securityContext.{field} may not loosen the `restricted` Pod Security level")
    if field == "hostPort" or (field == "host" and parent in ("httpGet", "tcpSocket")):
        raise BadTemplate(f"{field} is not allowed in a job's pods")
    if field in _TOKEN_FIELDS and value is not False and not has_account:
        raise BadTemplate(f"{field} needs a serviceAccountName that the DFSCluster lists")
    if parent in _SECRET_FIELDS and field in ("name", "secretName") and _CLUSTER_SECRET.fullmatch(str(value)):
        raise BadTemplate(f"{value} is a name that is kept for a DFSCluster's own Secret")
    if field == "claimName" and _CLUSTER_CLAIM.fullmatch(str(value)):
        raise BadTemplate(f"{value} is a DFSCluster's own volume")
    if field in ("dataSource", "dataSourceRef", "volumeName", "selector"):
        raise BadTemplate(f"{field} is not allowed: a job's ephemeral volume starts empty")


def _fields(value: object, parent: str = "spec") -> Iterator[tuple[str, str, object]]:
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, parent)
    elif isinstance(value, dict) and parent not in ("nodeSelector", "matchLabels", "metadata"):
        for field, inner in value.items():
            yield parent, field, inner
            yield from _fields(inner, field)
