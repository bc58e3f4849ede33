"""A master's own metrics. The leader adds those of storage and jobs, from `storage` and `jobs` here."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric

from kubereduce.metrics import rpc
from kubereduce.metrics.endpoint import Endpoint

REGISTRY = CollectorRegistry()

_LEADER = Gauge("kubereduce_master_leader", "1 on the master that leads.", registry=REGISTRY)
_ELECTIONS = Counter("kubereduce_master_elections_won", "Elections won by this process.", registry=REGISTRY)
COMMIT_SECONDS = Histogram(
    "kubereduce_master_commit_duration_seconds",
    "Time to commit a group of metadata changes.",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
    registry=REGISTRY,
)

_exports: dict[str, Callable[[], Iterable[Metric]]] = {}


class _Exports:
    def collect(self) -> Iterable[Metric]:
        for read in list(_exports.values()):
            yield from read()


def became_leader() -> None:
    """A leader that loses its lease exits, so nothing undoes this."""
    _LEADER.set(1)
    _ELECTIONS.inc()


def export(name: str, read: Callable[[], Iterable[Metric]]) -> None:
    """Add metrics that are worked out at each scrape, on the endpoint's thread."""
    _exports[name] = read


def serve(port: int, cluster: str, ready: Callable[[], bool]) -> Endpoint:
    return Endpoint(port, "master", {"dfs_cluster": cluster}, [REGISTRY, rpc.REGISTRY, _Exports()], ready)
