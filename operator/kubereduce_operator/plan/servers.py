"""What was seen of a DFSCluster, and of each of its two groups of servers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from kubereduce import names
from kubereduce.dfs.status import Health, ServerHealth
from kubereduce.resources import Chunkservers, Masters
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.masters import MasterStatus
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Claim, Cluster, Node, Object, Pod, StatefulSet
from kubereduce_operator.plan.actions import Refusal
from kubereduce_operator.plan.pods import Image

Component = Literal["master", "chunkserver"]


@dataclass(frozen=True)
class Group:
    component: Component
    name: str  # of its StatefulSet, Service and budget
    spec: Masters | Chunkservers
    statefulset: StatefulSet | None
    pods: list[Pod]
    claims: list[Claim]

    @property
    def size(self) -> int:
        """Every volume that was kept gets a server, whatever the spec says: it may hold the only copy."""
        kept = [claim.ordinal + 1 for claim in self.claims if not claim.deleting]
        return max(self.spec.replicas, self.statefulset.spec.replicas if self.statefulset else 0, *kept)

    @property
    def ready(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.ready]

    @property
    def whole(self) -> bool:
        return len(self.ready) == len(self.pods) == self.size

    def pod_name(self, ordinal: int) -> str:
        return f"{self.name}-{ordinal}"


@dataclass(frozen=True)
class ObservedCluster:
    cluster: Cluster
    image: Image
    nodes: Mapping[str, Node]
    authority: Credentials | None = None
    leaves: Mapping[Role, Credentials] = field(default_factory=dict)  # those that this resource owns
    statefulsets: Sequence[StatefulSet] = ()
    services: Sequence[Object] = ()
    budgets: Sequence[Object] = ()
    pods: Sequence[Pod] = ()
    claims: Sequence[Claim] = ()
    health: Health | None = None  # read after the pods; None while no master serves
    master_statuses: Mapping[str, MasterStatus] = field(default_factory=dict)  # by pod
    refusal: Refusal | None = None

    @cached_property
    def masters(self) -> Group:
        return self._group("master", names.masters(self.cluster.name), self.cluster.spec.masters)

    @cached_property
    def chunkservers(self) -> Group:
        return self._group(
            "chunkserver", names.chunkservers(self.cluster.name), self.cluster.spec.chunkservers
        )

    @property
    def groups(self) -> tuple[Group, Group]:
        return self.masters, self.chunkservers

    @property
    def serving(self) -> dict[str, ServerHealth]:
        """The chunkservers that the master hears from, by pod."""
        servers = self.health.servers if self.health else []
        return {each.server.name: each for each in servers if each.state == "up"}

    def _group(self, component: Component, name: str, spec: Masters | Chunkservers) -> Group:
        """Pods of a deleted DFSCluster of the same name are on their way out, and are not counted."""
        own = next((statefulset for statefulset in self.statefulsets if statefulset.name == name), None)
        pods = [pod for pod in self.pods if own and own.owned_by(self.cluster) and pod.owned_by(own)]
        claims = [claim for claim in self.claims if re.fullmatch(f"data-{name}-[0-9]+", claim.name)]
        return Group(component, name, spec, own, sorted(pods, key=lambda pod: pod.ordinal), claims)
