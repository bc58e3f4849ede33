"""What was seen of a MapReduceJob, and the number of workers that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubereduce.dfs.messages import Holding
from kubereduce.resources import ENDED_PHASES
from kubereduce.rpc.jobs import JobStatus
from kubereduce.sizes import MIB, parse_size
from kubereduce_operator.objects import Cluster, Job, Node, Pod
from kubereduce_operator.plan import pinning
from kubereduce_operator.plan.actions import Refusal
from kubereduce_operator.plan.conditions import Finding
from kubereduce_operator.plan.pods import Image

_WORTH_A_POD_BYTES = 32 * MIB


@dataclass(frozen=True)
class ObservedJob:
    job: Job
    cluster: Cluster | None
    pods: Sequence[Pod]
    nodes: Mapping[str, Node]
    image: Image
    uptime: float  # the operator's, in seconds
    master: JobStatus | None = None  # read after the pods; None unless a serving master has the job
    holdings: Sequence[Holding] = ()  # read only if needs_holdings()
    missing: Finding | None = None  # what the job needs before it can be given to the master
    refusal: Refusal | None = None


def has_ended(job: Job) -> bool:
    return job.status.phase in ENDED_PHASES


def needs_holdings(job: Job) -> bool:
    return not job.spec.suspend and len(job.status.slots) < (job.spec.workers or 1)


def worker_count(job: Job, cluster: Cluster, nodes: Mapping[str, Node], holdings: Sequence[Holding]) -> int:
    piece = min(job.spec.split_bytes, parse_size(cluster.spec.chunk_size), _WORTH_A_POD_BYTES)
    most = min(cluster.spec.chunkservers.replicas, len(usable(nodes)))
    default = len(job.status.slots) or pinning.default_workers(job.spec.input.paths, holdings, piece, most)
    return job.spec.workers or default


def usable(nodes: Mapping[str, Node]) -> set[str]:
    return {name for name, node in nodes.items() if node.ready and not node.spec.unschedulable}
