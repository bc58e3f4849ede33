"""Finds a DFSCluster through the Kubernetes API, and opens a connection to it."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from msgspec import Struct, field

from kubereduce import names
from kubereduce.errors import KubereduceError, OptionError
from kubereduce.kube.api import Api
from kubereduce.kube.session import ApiError, user_session
from kubereduce.resources import CLUSTER_KIND
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.methods import Role


class _Metadata(Struct):
    name: str


class _Masters(Struct):
    replicas: int = 3


class _Spec(Struct):
    """Only what a client needs, so that it can read what a later operator writes."""

    masters: _Masters = field(default_factory=_Masters)


class _DFSCluster(Struct):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)


class _Secret(Struct):
    data: dict[str, bytes]  # msgspec decodes base64


@dataclass(frozen=True)
class Cluster:
    api: Api
    name: str
    master_count: int

    def connect(self) -> Connection:
        masters = names.master_addresses(self.name, self.api.namespace, self.master_count)
        credentials = self._credentials()
        if self.api.session.in_pod:
            return Connection(masters, credentials)
        from kubereduce.kube.tunnels import PortForwards

        return Connection(masters, credentials, PortForwards(self.api.session, self.api.namespace))

    def _credentials(self) -> Credentials:
        secret = names.secret(self.name, Role.CLIENT)
        found = self.api.get("Secret", secret, _Secret)
        if found is None:
            raise KubereduceError(
                f"The DFSCluster {self.name} has no Secret {secret} yet. "
                f"Does the operator run, and watch the namespace {self.api.namespace}?"
            )
        return Credentials.from_files(found.data)


def find_cluster(name: str | None = None, namespace: str | None = None) -> Cluster:
    """With no name, the only one in the namespace."""
    if namespace is not None:
        check_name("--namespace", namespace)
    session, default = user_session()
    api = Api(session, namespace or default)
    try:
        listed = api.find(CLUSTER_KIND, _DFSCluster)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        raise KubereduceError(
            f"kubereduce is not installed on {session.configuration.host}. Install its Helm chart first."
        ) from None
    clusters = {cluster.metadata.name: cluster for cluster in listed}
    name = choose_cluster(name, sorted(clusters), api.namespace)
    return Cluster(api, name, clusters[name].spec.masters.replicas)


def choose_cluster(wanted: str | None, present: list[str], namespace: str) -> str:
    if not present:
        raise KubereduceError(f"The namespace {namespace} has no DFSCluster. Name another one with -n.")
    if wanted is None and len(present) > 1:
        raise KubereduceError(f"The namespace {namespace} has {', '.join(present)}. Name one with --cluster.")
    if wanted is not None and wanted not in present:
        raise KubereduceError(
            f"The namespace {namespace} has no DFSCluster {wanted}, only {', '.join(present)}."
        )
    return wanted or present[0]


def check_name(what: str, name: str) -> None:
    """Names go into URLs."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise OptionError(f"{what}: {name!r} must be up to 63 of a-z, 0-9 and inner hyphens")
