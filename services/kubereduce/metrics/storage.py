"""The file system's metrics, worked out from the leader's Health at each scrape."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from kubereduce.dfs.status import Health, ServerHealth
from kubereduce.metrics import master

_ALWAYS = {
    "settled": ("settled", "1 once the chunkservers have reported to this leader."),
    "writable": ("writable", "1 while enough servers have room to take a write."),
    "replication": ("replication", "Copies that each chunk should have."),
    "files": ("files", "Files, as `fs du /` counts them."),
    "file_bytes": ("size", "The size of all files, as `fs du /` gives it."),
    "trash_bytes": ("trash_size", "The size of the files in the trash."),
    "chunks": ("chunks", "Chunks that files refer to."),
}
# A new leader has heard of no copies yet. To publish these then would cry that all data is missing.
_WHEN_SETTLED = {
    "missing_chunks": ("missing", "Chunks with no good copy on a server that is up."),
    "last_copy_chunks": ("last_copy", "Under-replicated chunks with one copy left."),
    "under_replicated_chunks": ("under_replicated", "Chunks with fewer copies than they should have."),
    "misplaced_chunks": ("misplaced", "Chunks that could be spread over more racks or nodes."),
    "corrupt_copies": ("corrupt_copies", "Copies that fail their checksum and are not yet replaced."),
    "repairs_waiting": ("repairs_waiting", "Chunks that wait to be copied."),
    "repairs_running": ("repairs_running", "Copies that are being made."),
}
_OF_SERVERS: dict[str, tuple[Callable[[ServerHealth], float], str]] = {
    "up": (lambda server: server.state == "up", "1 while the master hears from the server."),
    "failing": (lambda server: server.failing, "1 while the server's disk gives errors."),
    "draining": (lambda server: server.draining, "1 while the server is being emptied."),
    "capacity_bytes": (lambda server: server.capacity, "The size of the server's volume."),
    "free_bytes": (lambda server: server.free, "Room left on the server's volume."),
    "used_bytes": (lambda server: server.used, "The size of the server's chunks."),
    "chunks": (lambda server: server.chunks, "Copies on the server."),
}


def storage_metrics(health: Health) -> Iterator[Metric]:
    for name, (field, meaning) in (_ALWAYS | _WHEN_SETTLED if health.settled else _ALWAYS).items():
        yield GaugeMetricFamily(f"kubereduce_dfs_{name}", meaning, getattr(health, field))
    yield CounterMetricFamily("kubereduce_dfs_repairs", "Repairs done by this leader.", health.repairs_done)

    # A pod that came back with a blank disk is known twice under one name; the one that answers counts.
    by_liveness = sorted(health.servers, key=lambda server: ("dead", "silent", "up").index(server.state))
    servers = {server.server.name: server for server in by_liveness}
    for name, (read, meaning) in _OF_SERVERS.items():
        # Not `node`: common scrape configurations set that label to the master's own node.
        labels = ["server", "server_node", "rack"]
        family = GaugeMetricFamily(f"kubereduce_dfs_server_{name}", meaning, labels=labels)
        for server in servers.values():
            family.add_metric([server.server.name, server.server.node, server.server.rack], read(server))
        yield family


def export(read: Callable[[], Health]) -> None:
    master.export("storage", lambda: storage_metrics(read()))
