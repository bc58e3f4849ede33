"""How far the bytes that this process reads have come, so that a task can report its true locality."""

import threading
from typing import Literal

from kubereduce.dfs.messages import Server

Distance = Literal["node", "rack", "remote"]
DISTANCES: tuple[Distance, ...] = ("node", "rack", "remote")
NODE_VARIABLE = "KUBEREDUCE_NODE"

_lock = threading.Lock()
_bytes_read: dict[str, int] = dict.fromkeys(DISTANCES, 0)


def distance(server: Server, node: str, rack: str) -> Distance:
    if node and server.node == node:
        return "node"
    return "rack" if rack and server.rack == rack else "remote"


def count_read(source: Distance, size: int) -> None:
    with _lock:
        _bytes_read[source] += size


def take_bytes_read() -> dict[str, int]:
    """By distance, since the last call."""
    with _lock:
        taken = _bytes_read.copy()
        _bytes_read.update(dict.fromkeys(DISTANCES, 0))
    return taken
