"""One client for each cluster in a process, since fsspec makes a file system object for each thread."""

import atexit
import os
import threading

from kubereduce import names
from kubereduce.connect import connect
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.errors import DFSError

_clients: dict[tuple[str | None, ...], tuple[int, Client]] = {}  # with the id of the process that made it
_lock = threading.Lock()


def shared_client(cluster: str | None, namespace: str | None) -> Client:
    key = (cluster, namespace, os.environ.get(names.DEV_VARIABLE))
    with _lock:
        if any(process != os.getpid() for process, _ in _clients.values()):
            raise DFSError(
                "dfs:// cannot be used in a process that was forked after its parent used it; "
                'start processes with multiprocessing.get_context("spawn")'
            )
        if key not in _clients:
            _clients[key] = os.getpid(), Client(connect(cluster, namespace))
        return _clients[key][1]


@atexit.register
def _close_all() -> None:
    """Port-forwards that are left open complain on standard error."""
    while _clients:
        _, (process, client) = _clients.popitem()
        if process == os.getpid():
            client.connection.close()
