"""Finds the cluster that a command or a `dfs://` path means."""

import os
from pathlib import Path

from kubereduce import names
from kubereduce.devfolder import DevFolder
from kubereduce.errors import KubereduceError
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.methods import Role


def connect(cluster: str | None = None, namespace: str | None = None) -> Connection:
    """A cluster that is named wins; then $KUBEREDUCE_DFS, this pod's own cluster, and the kubeconfig."""
    if cluster is None and namespace is None:
        if folder := os.environ.get(names.DEV_VARIABLE):
            return _to_dev(DevFolder(folder))
        if os.environ.get(names.MASTERS_VARIABLE):
            return from_environment()
    from kubereduce.kube.cluster import find_cluster

    return find_cluster(cluster, namespace).connect()


def from_environment() -> Connection:
    """The cluster that this server or worker is part of."""
    try:
        masters, tls = os.environ[names.MASTERS_VARIABLE], os.environ[names.TLS_VARIABLE]
    except KeyError as error:
        raise KubereduceError(f"The environment variable {error.args[0]} is not set.") from None
    return Connection(masters.split(","), Credentials.load(Path(tls)))


def _to_dev(folder: DevFolder) -> Connection:
    if not folder.sockets.exists():
        raise KubereduceError(
            f"No file system is running in {folder.path}, which {names.DEV_VARIABLE} names. "
            f"Start it with: kubereduce dev {folder.path}"
        )
    return Connection([folder.address("master")], folder.credentials(Role.CLIENT))
