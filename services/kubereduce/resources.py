"""The two custom resources. The CRDs are generated from these models; see scripts/generate_crds.py."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from kubereduce.spec import JobSpec, Model, Name, Natural, Positive, Size, doc

GROUP, VERSION = "kubereduce.dev", "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
CLUSTER_KIND, CLUSTER_PLURAL = "DFSCluster", "dfsclusters"
JOB_KIND, JOB_PLURAL = "MapReduceJob", "mapreducejobs"
DFS_SCHEME = "dfs://"

COMPONENT_LABEL = "app.kubernetes.io/component"
CLUSTER_LABEL, JOB_LABEL, RACK_LABEL = f"{GROUP}/cluster", f"{GROUP}/job", f"{GROUP}/rack"

# A StatefulSet's name, NAME-chunkserver, must leave room for a revision hash in a label of 63.
MAX_CLUSTER_NAME, MAX_JOB_NAME = 40, 63

Quantity = (
    Annotated[int, Meta(ge=0)]
    | Annotated[
        str, Meta(pattern=r"^[0-9]{1,18}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$", max_length=32)
    ]
)
PodTemplate = Annotated[
    dict[str, Any],
    doc("Metadata and spec, merged into each pod. Containers, volumes and env are merged by name."),
]
Phase = Literal["Pending", "Running", "Suspended", "Complete", "Failed"]
ENDED_PHASES = ("Complete", "Failed")
Placement = Literal["Pinned", "Preferred", "Avoided"]


class Resources(Model, frozen=True):
    requests: Annotated[dict[str, Quantity], doc("What the scheduler sets aside, by resource name.")] = {}
    limits: Annotated[dict[str, Quantity], doc("The most that may be used, by resource name.")] = {}


class MasterStorage(Model, frozen=True):
    size: Annotated[Quantity, doc("The size of each volume. It can grow, and never shrink.")] = "4Gi"
    storage_class_name: Annotated[Name | None, doc("The default is the cluster's default class.")] = None


class ChunkserverStorage(MasterStorage, frozen=True):
    size: Annotated[Quantity, doc("The size of each volume. It can grow, and never shrink.")] = "10Gi"


class Servers(Model, frozen=True):
    storage_class_name: Annotated[Name | None, doc("The same as storage.storageClassName.")] = None
    resources: Annotated[Resources, doc("CPU and memory for each pod.")] = field(default_factory=Resources)
    pod_template: PodTemplate = {}


class Masters(Servers, frozen=True):
    replicas: Annotated[Literal[1, 3], doc("One master, or three that survive the loss of one.")] = 3
    storage: Annotated[MasterStorage, doc("The volume of each master.")] = field(
        default_factory=MasterStorage
    )


class Chunkservers(Servers, frozen=True):
    replicas: Annotated[Positive, doc("How many. A server is drained before it is removed.")] = 4
    storage: Annotated[ChunkserverStorage, doc("The volume of each chunkserver.")] = field(
        default_factory=ChunkserverStorage
    )


class DFSClusterSpec(Model, frozen=True):
    replication: Annotated[int, Meta(ge=1, le=9), doc("Copies of each chunk.")] = 3
    chunk_size: Annotated[Size, doc("The size at which new files are cut into chunks.")] = "64Mi"
    rack_label: Annotated[
        str, Meta(min_length=1), doc("The node label that names a rack. A node without it is its own rack.")
    ] = "topology.kubernetes.io/zone"
    masters: Annotated[Masters, doc("The servers that keep the namespace and schedule jobs.")] = field(
        default_factory=Masters
    )
    chunkservers: Annotated[Chunkservers, doc("The servers that keep the data.")] = field(
        default_factory=Chunkservers
    )
    image: Annotated[str | None, doc("The image of servers and workers. The default is the operator's.")] = (
        None
    )
    service_accounts: Annotated[list[Name], doc("Service accounts that a job's podTemplate may name.")] = []


class MapReduceJobSpec(JobSpec, frozen=True):
    """In a manifest, a bare path is in the DFS."""

    cluster: Annotated[Name, doc("The DFSCluster, in the job's namespace, that runs the job.")] = "dfs"
    image: Annotated[str | None, doc("The workers' image, built FROM kubereduce's own.")] = None
    requirements: Annotated[str, doc("The text of a pip requirements file, for each worker to install.")] = ""
    env_from: Annotated[list[Name], doc("Secrets whose keys become environment variables.")] = []
    resources: Annotated[
        Resources, doc("CPU and memory for each worker, which runs a task process for each core it requests.")
    ] = field(default_factory=Resources)
    pod_template: PodTemplate = {}
    suspend: Annotated[bool, doc("Free the job's pods, and keep its finished steps.")] = False
    active_deadline_seconds: Annotated[
        Positive | None, doc("Fail the job this long after it starts or resumes.")
    ] = None
    start_deadline_seconds: Annotated[
        Positive, doc("Fail the job when it has waited this long for its cluster or for any worker to run.")
    ] = 600
    ttl_seconds_after_finished: Annotated[
        Natural | None, doc("Delete this resource so long after the job ends. The output stays.")
    ] = None


class Status(Struct, rename="camel", frozen=True):
    """Part of a resource that the operator writes. A field that is None is left out."""


class Condition(Status, frozen=True):
    type: Annotated[str, doc("What the condition is about.")]
    status: Annotated[Literal["True", "False", "Unknown"], doc("Whether it holds.")]
    reason: Annotated[str, doc("The cause, in one word for programs.")]
    message: Annotated[str, doc("The cause, and what to do about it.")] = ""
    observed_generation: Annotated[int, doc("The generation of the spec that this describes.")] = 0
    last_transition_time: Annotated[str, doc("When the status last changed.")] = ""


class DFSClusterStatus(Status, frozen=True):
    conditions: Annotated[list[Condition], doc("Ready, Degraded, Progressing and RackTolerant.")] = []
    observed_generation: Annotated[int, doc("The generation of the spec that this describes.")] = 0
    health: Annotated[str, doc("Healthy, Degraded, DataMissing or Unavailable.")] = "Unavailable"
    masters: Annotated[str, doc("Ready masters, of those wanted.")] = ""
    chunkservers: Annotated[str, doc("Chunkservers that serve, of those wanted.")] = ""
    racks: Annotated[int, doc("Racks with a chunkserver that serves.")] = 0
    used: Annotated[str, doc("Space that chunks take, all copies counted.")] = ""
    capacity: Annotated[str, doc("Space on the chunkservers' volumes.")] = ""
    master_volume_size: Annotated[str | None, doc("The size of the smallest master volume.")] = None
    chunkserver_volume_size: Annotated[str | None, doc("The size of the smallest chunkserver volume.")] = None
    under_replicated_chunks: Annotated[int, doc("Chunks with fewer copies than spec.replication.")] = 0
    missing_chunks: Annotated[int, doc("Chunks with no copy on a chunkserver that serves.")] = 0


class TaskCounts(Status, frozen=True):
    total: Annotated[int, doc("Tasks planned so far.")] = 0
    running: Annotated[int, doc("Tasks that run now.")] = 0
    done: Annotated[int, doc("Tasks that have finished.")] = 0
    failed: Annotated[int, doc("Attempts that failed.")] = 0


class Locality(Status, frozen=True):
    node: Annotated[int, doc("Bytes read on the node that holds them.")] = 0
    rack: Annotated[int, doc("Bytes read from another node of the same rack.")] = 0
    remote: Annotated[int, doc("Bytes read from another rack, or from outside the DFS.")] = 0


class WorkerSlot(Status, frozen=True):
    pod: Annotated[str | None, doc("The slot's present pod.")] = None
    node: Annotated[str | None, doc("The node that `placement` speaks of.")] = None
    placement: Annotated[Placement, doc("Whether the pod must, should or should not run there.")] = "Pinned"
    joined: Annotated[bool, doc("Whether the master has heard from the pod.")] = False
    silent_since: Annotated[str | None, doc("When the master stopped hearing from it.")] = None
    crashes: Annotated[int, doc("Pods of this slot that crashed.")] = 0
    memory_kills: Annotated[int, doc("Pods of this slot that were killed or evicted for memory.")] = 0
    disk_evictions: Annotated[int, doc("Pods of this slot that were evicted for want of disk.")] = 0
    not_before: Annotated[str | None, doc("When the back-off before the next pod ends.")] = None
    last_failure: Annotated[str | None, doc("Why the last pod crashed or was evicted.")] = None


class MapReduceJobStatus(Status, frozen=True):
    phase: Annotated[Phase, doc("Where the job stands.")] = "Pending"
    conditions: Annotated[list[Condition], doc("Complete, Failed, Suspended and WorkersReady.")] = []
    observed_generation: Annotated[int, doc("The generation of the spec that this describes.")] = 0
    start_time: Annotated[str | None, doc("When the job started, or last resumed.")] = None
    completion_time: Annotated[str | None, doc("When the job completed or failed.")] = None
    waiting_since: Annotated[str | None, doc("Since when no worker has run.")] = None
    progress: Annotated[str, doc("The present step and its finished tasks, for people.")] = ""
    maps: Annotated[TaskCounts, doc("Map tasks of all steps.")] = field(default_factory=TaskCounts)
    reduces: Annotated[TaskCounts, doc("Reduce tasks of all steps.")] = field(default_factory=TaskCounts)
    counters: Annotated[dict[str, int], doc("Counters, from winning attempts.")] = {}
    locality: Annotated[Locality, doc("Where map input was read from.")] = field(default_factory=Locality)
    node_local: Annotated[str, doc("The share of map input read on its own node, for people.")] = ""
    workers: Annotated[int, doc("Worker pods that run now.")] = 0
    slots: Annotated[list[WorkerSlot], doc("The operator's record of each worker's pods.")] = []
    pods_made: Annotated[int, doc("Pod names used so far. None is used twice.")] = 0


def in_dfs(path: str) -> str | None:
    """A manifest's path is in the DFS unless it is a URL of another kind, which gives None."""
    if not path.startswith(DFS_SCHEME) and re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", path):
        return None
    return "/" + path.removeprefix(DFS_SCHEME).lstrip("/")
