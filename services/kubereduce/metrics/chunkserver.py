"""A chunkserver's metrics. Capacity and chunk health come from the master, which also knows dead servers."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter

from kubereduce.metrics import rpc
from kubereduce.metrics.endpoint import Endpoint

REGISTRY = CollectorRegistry()


def _counter(name: str, meaning: str) -> Counter:
    return Counter(f"kubereduce_chunkserver_{name}", meaning, registry=REGISTRY)


READ_BYTES = _counter("read_bytes", "Chunk bytes sent to readers.")
WRITTEN_BYTES = _counter("written_bytes", "Chunk bytes stored, repairs included.")
REPAIRED_BYTES = _counter("repaired_bytes", "Chunk bytes copied at the master's command.")
SCRUBBED_BYTES = _counter("scrubbed_bytes", "Chunk bytes that the scrubber has checked.")
CORRUPT_CHUNKS = _counter("corrupt_chunks", "Copies found to fail their checksum.")


def serve(port: int, cluster: str, ready: Callable[[], bool]) -> Endpoint:
    return Endpoint(port, "chunkserver", {"dfs_cluster": cluster}, [REGISTRY, rpc.REGISTRY], ready)
