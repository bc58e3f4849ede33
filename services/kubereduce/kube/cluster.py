"""Finds a DFSCluster through the Kubernetes API, and opens a connection to it."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from msgspec import Struct

from kubereduce import names
from kubereduce.errors import KubereduceError, OptionError
from kubereduce.kube.api import Api, ApiError
from kubereduce.resources import API_VERSION, CLUSTER_PLURAL
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.methods import Role


class Metadata(Struct):
    name: str
    uid: str


class _Masters(Struct):
    replicas: int = 3


class _Spec(Struct):
    """Only what a client needs, so that it can read what a later operator writes."""

    masters: _Masters | None = None


class _DFSCluster(Struct):
    metadata: Metadata
    spec: _Spec | None = None


class _DFSClusters(Struct):
    items: list[_DFSCluster]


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
        if self.api.in_pod:
            return Connection(masters, credentials)
        from kubereduce.kube.tunnels import PortForwards

        return Connection(masters, credentials, PortForwards(self.api))

    def _credentials(self) -> Credentials:
        secret = names.secret(self.name, Role.CLIENT)
        try:
            found = self.api.request(
                "GET", f"/api/v1/namespaces/{self.api.namespace}/secrets/{secret}", _Secret
            )
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            raise KubereduceError(
                f"The DFSCluster {self.name} has no Secret {secret} yet. "
                f"Does the operator run, and watch the namespace {self.api.namespace}?"
            ) from None
        return Credentials.from_files(found.data)


def find_cluster(name: str | None = None, namespace: str | None = None) -> Cluster:
    """With no name, the only one in the namespace."""
    if namespace is not None:
        check_name("--namespace", namespace)
    api = Api(namespace)
    try:
        listed = api.request("GET", collection(api, CLUSTER_PLURAL), _DFSClusters)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        raise KubereduceError(
            f"kubereduce is not installed on {api.configuration.host}. Install its Helm chart first."
        ) from None
    clusters = {cluster.metadata.name: cluster for cluster in listed.items}
    name = choose_cluster(name, sorted(clusters), api.namespace)
    return Cluster(api, name, ((clusters[name].spec or _Spec()).masters or _Masters()).replicas)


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


def collection(api: Api, plural: str) -> str:
    return f"/apis/{API_VERSION}/namespaces/{api.namespace}/{plural}"


def check_name(what: str, name: str) -> None:
    """Names go into URLs."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise OptionError(f"{what}: {name!r} must be up to 63 of a-z, 0-9 and inner hyphens")
