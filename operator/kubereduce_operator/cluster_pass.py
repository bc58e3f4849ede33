"""One pass over a DFSCluster: read, plan, apply."""

from dataclasses import replace
from datetime import UTC, datetime

from kubereduce import names
from kubereduce.kube.api import Api
from kubereduce.metrics import operator as metrics
from kubereduce.resources import CLUSTER_KIND, CLUSTER_LABEL, COMPONENT_LABEL
from kubereduce.rpc.credentials import FILES, Credentials
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.files import CONFIGURE
from kubereduce.rpc.methods import Role
from kubereduce_operator.apply import Hands
from kubereduce_operator.objects import Claim, Cluster, Object, Pod, Secret, StatefulSet
from kubereduce_operator.plan.actions import Refusal
from kubereduce_operator.plan.cluster import configuration, plan_cluster
from kubereduce_operator.plan.servers import ObservedCluster
from kubereduce_operator.work_queue import Key
from kubereduce_operator.world import World

_REFUSED_SECONDS = 10.0


class ClusterPass:
    def __init__(self, world: World) -> None:
        self._world = world
        self._refusals: dict[Key, Refusal | None] = {}

    def __call__(self, key: Key) -> float | None:
        with metrics.timed_pass("DFSCluster"):
            api = Api(self._world.session, key.namespace)
            cluster = api.get(CLUSTER_KIND, key.name, Cluster)
            if cluster is None or cluster.deleting:
                self._world.links.close(key)
                self._refusals.pop(key, None)
                metrics.forget("DFSCluster", *key)
                return None
            seen = self._ask_masters(key, self._read(api, cluster, self._refusals.get(key)))
            for group in seen.groups:
                metrics.saw_pods(*key, group.component, len(group.ready), group.size)
            plan = plan_cluster(seen, datetime.now(UTC))
            refusal = self._refusals[key] = Hands(api, cluster, authority=seen.authority).carry_out(plan)
            if (refusal is None) != (seen.refusal is None):
                return 0.0
            return _REFUSED_SECONDS if refusal else plan.again_in

    def _read(self, api: Api, cluster: Cluster, refusal: Refusal | None) -> ObservedCluster:
        servers = f"{CLUSTER_LABEL}={cluster.name},{COMPONENT_LABEL} in (master,chunkserver)"
        secrets = {
            secret.name: secret for secret in api.find("Secret", Secret, f"{CLUSTER_LABEL}={cluster.name}")
        }
        leaves = {role: secrets.get(names.secret(cluster.name, role.value)) for role in Role}
        # One that a person brought may have no labels.
        name = names.authority_secret(cluster.name)
        authority = secrets.get(name) or api.get("Secret", name, Secret)
        statefulsets = api.find("StatefulSet", StatefulSet, servers)
        pods = api.find("Pod", Pod, servers)
        return ObservedCluster(
            cluster,
            self._world.image,
            self._world.nodes({pod.spec.node_name for pod in pods}),
            authority=Credentials.from_files(authority.data) if authority else None,
            leaves={
                role: Credentials.from_files(secret.data)
                for role, secret in leaves.items()
                if secret and secret.owned_by(cluster) and all(map(secret.data.get, FILES))
            },
            statefulsets=statefulsets,
            services=api.find("Service", Object, servers),
            budgets=api.find("PodDisruptionBudget", Object, servers),
            pods=pods,
            claims=api.find("PersistentVolumeClaim", Claim, servers),
            refusal=refusal,
        )

    def _ask_masters(self, key: Key, seen: ObservedCluster) -> ObservedCluster:
        # Its pods come after its Services. A name that is looked up too early stays unknown for 30 s.
        if Role.OPERATOR not in seen.leaves or not seen.masters.statefulset or not seen.masters.pods:
            return seen
        count = seen.masters.statefulset.spec.replicas
        link = self._world.links.open(key, count, seen.leaves[Role.OPERATOR])
        nodes = {name for name, node in seen.nodes.items() if node.ready}
        wanted = (pod for pod in seen.masters.pods if pod.ordinal < count)
        running = [pod for pod in wanted if pod.main.running and pod.spec.node_name in nodes]
        statuses = {pod.name: status for pod in running if (status := link.status_of(pod.ordinal))}
        try:
            serving = any(status.ready for status in statuses.values())
            health = link.call(CONFIGURE, configuration(seen), patient=True) if serving else None
        except Unreachable:
            health = None
        return replace(seen, health=health, master_statuses=statuses)
