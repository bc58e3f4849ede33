"""The operator's metrics. It also says what should exist, so alerts fire even with no master left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from kubereduce.metrics.endpoint import Endpoint

Kind = Literal["DFSCluster", "MapReduceJob"]

REGISTRY = CollectorRegistry()

_SECONDS = Histogram(
    "kubereduce_operator_pass_duration_seconds",
    "Time for one pass over one resource.",
    ["kind"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 30),
    registry=REGISTRY,
)
_ERRORS = Counter("kubereduce_operator_pass_errors", "Passes that failed.", ["kind"], registry=REGISTRY)
# Prometheus sets `namespace` to the operator's own, so the resource's has another name.
_WANTED = Gauge(
    "kubereduce_operator_wanted_pods",
    "Pods that a DFSCluster asks for.",
    ["resource_namespace", "dfs_cluster", "role"],
    registry=REGISTRY,
)
_READY = Gauge(
    "kubereduce_operator_ready_pods",
    "Pods of a DFSCluster that are ready.",
    ["resource_namespace", "dfs_cluster", "role"],
    registry=REGISTRY,
)
_PHASE = Gauge(
    "kubereduce_operator_job_phase",
    "1 for the phase that a MapReduceJob is in, even if it never reached a master.",
    ["resource_namespace", "dfs_cluster", "mapreduce_job", "phase"],
    registry=REGISTRY,
)
_job_labels: dict[tuple[str, str], tuple[str, ...]] = {}  # so that no job's pass searches the others' series
for _kind in get_args(Kind):
    _SECONDS.labels(_kind)
    _ERRORS.labels(_kind)


@contextmanager
def timed_pass(kind: Kind) -> Iterator[None]:
    with _SECONDS.labels(kind).time(), _ERRORS.labels(kind).count_exceptions():
        yield


def saw_pods(
    namespace: str, cluster: str, role: Literal["master", "chunkserver"], ready: int, wanted: int
) -> None:
    _READY.labels(namespace, cluster, role).set(ready)
    _WANTED.labels(namespace, cluster, role).set(wanted)


def saw_job(namespace: str, cluster: str, job: str, phase: str) -> None:
    labels = (namespace, cluster, job, phase)
    _PHASE.labels(*labels).set(1)
    if (before := _job_labels.get((namespace, job), labels)) != labels:
        _PHASE.remove(*before)
    _job_labels[namespace, job] = labels


def forget(kind: Kind, namespace: str, name: str) -> None:
    if kind == "MapReduceJob":
        if labels := _job_labels.pop((namespace, name), None):
            _PHASE.remove(*labels)
    else:
        for gauge in (_READY, _WANTED):
            gauge.remove_by_labels({"resource_namespace": namespace, "dfs_cluster": name})


def serve(port: int, ready: Callable[[], bool]) -> Endpoint:
    return Endpoint(port, "operator", {}, [REGISTRY], ready)
