"""A job's worker pod: its size, its place, and what it is told."""

from kubernetes.utils.quantity import parse_quantity

from kubereduce.resources import JOB_KIND, JOB_LABEL, MapReduceJobSpec, Resources, WorkerSlot, in_dfs
from kubereduce.rpc.methods import Role
from kubereduce.sizes import MIB
from kubereduce.supervisor.limits import process_memory_limit
from kubereduce_operator.objects import Cluster, Job, Manifest, Node
from kubereduce_operator.plan import guard, pods

_WORK_FOLDER = "/work"
_LEAST_REQUEST_MIB = 256
# Its own, and what a task can take between two of its checks: the kernel would kill the whole container.
_SUPERVISOR_MIB = 512
# Small enough that a few workers fit beside a default cluster on a small minikube.
_DEFAULT_CPU = "100m"


def processes(spec: MapReduceJobSpec) -> int:
    """Task processes in each worker."""
    cpu = spec.resources.requests.get("cpu", spec.resources.limits.get("cpu", _DEFAULT_CPU))
    return max(1, int(parse_quantity(cpu)))


def pod_name(job: Job, slot: int, serial: int) -> str:
    suffix = f"-{job.metadata.uid[:5]}-{slot}-{serial}"
    return job.name[: 63 - len(suffix)].replace(".", "-") + suffix


def worker_template(job: Job, cluster: Cluster, image: pods.Image) -> Manifest:
    """Raises BadTemplate."""
    spec = job.spec
    budget_mib = -(-processes(spec) * spec.memory_bytes // MIB)
    limit_mib = -(-processes(spec) * process_memory_limit(spec.memory_bytes) // MIB) + _SUPERVISOR_MIB
    defaults = Resources(
        requests={"cpu": _DEFAULT_CPU, "memory": f"{max(budget_mib // 2, _LEAST_REQUEST_MIB)}Mi"},
        limits={"memory": f"{limit_mib}Mi"},
    )
    told = {
        "KUBEREDUCE_JOB": job.metadata.uid,
        "KUBEREDUCE_JOB_NAME": job.name,
        "KUBEREDUCE_SLOTS": processes(spec),
        "KUBEREDUCE_WORK": _WORK_FOLDER,
    }
    container: Manifest = {
        "name": "worker",
        "env": pods.variables(told),
        "envFrom": [{"secretRef": {"name": name}} for name in spec.env_from],
        "resources": pods.with_defaults(spec.resources, defaults),
        "volumeMounts": [{"name": "work", "mountPath": _WORK_FOLDER}],
    }
    ours = {
        "metadata": {"labels": {JOB_LABEL: job.name}},
        "spec": {
            "restartPolicy": "Never",
            # The workers of a job that has ended remove what it staged in an object store.
            "terminationGracePeriodSeconds": 5 if in_dfs(spec.output.path) else 30,
            "containers": [container | ({"image": spec.image} if spec.image else {})],
            "volumes": [{"name": "work", "emptyDir": {}}],
        },
    }
    base = pods.base_pod(cluster, cluster.spec.masters.replicas, Role.CLIENT, image)
    template = pods.customised(pods.overlay(base, ours), spec.pod_template)
    guard.check_job(job, cluster)
    return template


def worker_pod(
    job: Job, template: Manifest, slot: WorkerSlot, node: Node | None, rack_label: str
) -> Manifest:
    metadata = {"name": slot.pod, "ownerReferences": pods.owned_by(JOB_KIND, job)}
    pod = {"apiVersion": "v1", "kind": "Pod", **pods.overlay(template, {"metadata": metadata})}
    given = pods.overlay({"nodeAffinity": {}}, template["spec"].get("affinity", {}), "affinity")[
        "nodeAffinity"
    ]
    affinity = {"nodeAffinity": _node_affinity(given, slot, node, rack_label)} if node else {}
    placed: Manifest = pods.overlay(pod, {"spec": {"affinity": affinity}})
    return placed


def _node_affinity(given: Manifest, slot: WorkerSlot, node: Node, rack_label: str) -> Manifest:
    """Narrows the affinity that the podTemplate gives, and never widens it."""
    required, preferred = (
        f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred")
    )
    operator = "NotIn" if slot.placement == "Avoided" else "In"
    this_node = {"key": "metadata.name", "operator": operator, "values": [node.name]}
    given = pods.overlay({required: {"nodeSelectorTerms": [{}]}, preferred: []}, given)
    if slot.placement == "Pinned":
        terms = [pods.overlay({"matchFields": []}, term) for term in given[required]["nodeSelectorTerms"]]
        pinned = [term | {"matchFields": [*term["matchFields"], this_node]} for term in terms]
        return {required: {"nodeSelectorTerms": pinned}}
    wishes = [{"weight": 100, "preference": {"matchFields": [this_node]}}]
    if slot.placement == "Preferred" and (rack := node.metadata.labels.get(rack_label)):
        this_rack = {"key": rack_label, "operator": "In", "values": [rack]}
        wishes.append({"weight": 50, "preference": {"matchExpressions": [this_rack]}})
    return {preferred: [*given[preferred], *wishes]}
