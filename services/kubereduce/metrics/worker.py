"""A worker's metrics. A job's totals come from the master, which outlives the job's pods."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge

from kubereduce.metrics import rpc
from kubereduce.metrics.endpoint import Endpoint

REGISTRY = CollectorRegistry()

SLOTS = Gauge("kubereduce_worker_slots", "Tasks that this worker can run at once.", registry=REGISTRY)
RUNNING = Gauge("kubereduce_worker_running_tasks", "Tasks that this worker is running.", registry=REGISTRY)
SHUFFLE_BYTES = Counter(
    "kubereduce_worker_shuffle_sent_bytes", "Map output sent to other workers.", registry=REGISTRY
)


def serve(port: int, cluster: str, job: str, ready: Callable[[], bool]) -> Endpoint:
    labels = {"dfs_cluster": cluster, "mapreduce_job": job}
    return Endpoint(port, "worker", labels, [REGISTRY, rpc.REGISTRY], ready)
