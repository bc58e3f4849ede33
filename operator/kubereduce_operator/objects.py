"""The parts of Kubernetes objects that the operator reads, as types. The rest is ignored."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

from kubereduce.resources import (
    COMPONENT_LABEL,
    DFSClusterSpec,
    DFSClusterStatus,
    MapReduceJobSpec,
    MapReduceJobStatus,
)

Manifest = dict[str, Any]  # an object, or part of one, as it is sent to the API server


class View(Struct, rename="camel", frozen=True):
    pass


class Owner(View, frozen=True):
    uid: str


class Metadata(View, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []
    deletion_timestamp: datetime | None = None


class Object(View, frozen=True):
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ordinal(self) -> int:
        """Of a StatefulSet's pod or volume claim."""
        return int(self.name.rpartition("-")[2])

    @property
    def component(self) -> str:
        return self.metadata.labels.get(COMPONENT_LABEL, "")

    def owned_by(self, owner: "Object") -> bool:
        return any(reference.uid == owner.metadata.uid for reference in self.metadata.owner_references)


class Observation(View, frozen=True):
    """A condition of a built-in kind."""

    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Conditioned(View, frozen=True):
    conditions: list[Observation] = []

    def condition(self, kind: str, status: str = "True") -> Observation | None:
        return next((c for c in self.conditions if (c.type, c.status) == (kind, status)), None)


class Cause(View, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class ContainerState(View, frozen=True):
    waiting: Cause | None = None
    running: Cause | None = None
    terminated: Cause | None = None


class ContainerStatus(View, frozen=True):
    name: str
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodSpec(View, frozen=True):
    node_name: str = ""


class PodStatus(Conditioned, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def ready(self) -> bool:
        return not self.deleting and self.status.condition("Ready") is not None

    @property
    def main(self) -> ContainerState:
        """The state of our own container, whatever sidecars do."""
        states = (status.state for status in self.status.container_statuses if status.name == self.component)
        return next(states, ContainerState())

    @property
    def unschedulable(self) -> Observation | None:
        unscheduled = self.status.condition("PodScheduled", "False")
        return unscheduled if unscheduled and unscheduled.reason == "Unschedulable" else None


class NodeSpec(View, frozen=True):
    unschedulable: bool = False


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: Conditioned = field(default_factory=Conditioned)

    @property
    def ready(self) -> bool:
        return self.status.condition("Ready") is not None


class ClaimResources(View, frozen=True):
    requests: dict[str, str]


class ClaimSpec(View, frozen=True):
    resources: ClaimResources


class ClaimStatus(Conditioned, frozen=True):
    phase: str = "Pending"
    capacity: dict[str, str] = {}


class Claim(Object, frozen=True):
    spec: ClaimSpec
    status: ClaimStatus = field(default_factory=ClaimStatus)


class StatefulSetSpec(View, frozen=True):
    replicas: int
    volume_claim_templates: list[Manifest]


class StatefulSetStatus(View, frozen=True):
    observed_generation: int = 0
    update_revision: str = ""


class StatefulSet(Object, frozen=True):
    spec: StatefulSetSpec
    status: StatefulSetStatus = StatefulSetStatus()


class Secret(Object, frozen=True):
    data: dict[str, bytes] = {}


class ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


class Cluster(Object, frozen=True):
    spec: DFSClusterSpec
    status: DFSClusterStatus = field(default_factory=DFSClusterStatus)


class Job(Object, frozen=True):
    spec: MapReduceJobSpec
    status: MapReduceJobStatus = field(default_factory=MapReduceJobStatus)
