"""Objects for the plans to look at, and a job's story told one event at a time."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace as changed

from kubereduce.dfs.messages import Holding
from kubereduce.rpc.jobs import JobStatus
from kubereduce_operator.objects import Cluster, Job, Node, Pod
from kubereduce_operator.plan import actions, conditions
from kubereduce_operator.plan.job import plan_job
from kubereduce_operator.plan.observed_job import ObservedJob, needs_holdings
from kubereduce_operator.plan.pods import Image

IMAGE = Image("kubereduce:test")
ZONE = "topology.kubernetes.io/zone"
GIB = 2**30


def node(name, rack=None, ready=True, cordoned=False):
    body = {
        "metadata": {"name": name, "labels": {ZONE: rack} if rack else {}},
        "spec": {"unschedulable": cordoned},
        "status": {"conditions": [{"type": "Ready", "status": "True" if ready else "Unknown"}]},
    }
    return msgspec.convert(body, Node)


def four_nodes():
    return {f"n{index}": node(f"n{index}", "ab"[index % 2]) for index in range(4)}


def cluster(**spec):
    metadata = {"name": "dfs", "namespace": "space", "uid": "cluster-uid", "generation": 1}
    return msgspec.convert({"metadata": metadata, "spec": spec}, Cluster)


def job(name="count", **spec):
    given = {"input": {"paths": ["/in"]}, "output": {"path": "/out"}, "code": {"python": ""}}
    metadata = {"name": name, "namespace": "space", "uid": "1234567-uid", "generation": 1}
    return msgspec.convert({"metadata": metadata, "spec": given | spec}, Job)


def only(kind, done):
    return [action for action in done if isinstance(action, kind)]


def pinned_to(pod):
    affinity = pod["spec"]["affinity"].get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return required and required["nodeSelectorTerms"][0]["matchFields"][-1]["values"][0]


def container(state, **details):
    return {"containerStatuses": [{"name": "worker", "state": {state: details}}]}


class JobStory:
    """Keeps what the plans wrote, as the API server and the master would."""

    def __init__(self, name="count", **spec):
        self.now = self.operator_started = datetime(2030, 1, 1, tzinfo=UTC)
        self.job, self.cluster, self.nodes = job(name, **spec), cluster(), four_nodes()
        self.master = JobStatus(self.job.metadata.uid, name, "Pending")
        self.holdings = [Holding([name], GIB) for name in self.nodes]
        self.pods, self.made, self.refusal, self.deleted = {}, [], None, False

    @property
    def status(self):
        return self.job.status

    def condition(self, kind):
        return conditions.find(self.status.conditions, kind)

    def plan(self):
        pods = [msgspec.convert(pod, Pod) for pod in self.pods.values()]
        uptime = (self.now - self.operator_started).total_seconds()
        seen = ObservedJob(self.job, self.cluster, pods, self.nodes, IMAGE, uptime, self.master)
        holdings = self.holdings if needs_holdings(self.job) else []
        return plan_job(replace(seen, holdings=holdings, refusal=self.refusal), self.now)

    def passes(self, after=0, dies_after=None):
        """One pass, so many seconds later. Returns the actions that were done."""
        self.now += timedelta(seconds=after)
        done = self.plan().actions[:dies_after]
        for action in done:
            match action:
                case actions.WriteStatus(status):
                    self.job = changed(self.job, status=status)
                case actions.Create(body):
                    self.made.append(body["metadata"]["name"])
                    self.pods[self.made[-1]] = msgspec.json.decode(msgspec.json.encode(body))
                case actions.Delete("Pod", name):
                    del self.pods[name]
                case actions.Delete("MapReduceJob"):
                    self.deleted = True
                case actions.Merge("Pod", name, patch):
                    self.pods[name]["metadata"]["labels"] |= patch["metadata"]["labels"]
                case actions.Cancel(message):
                    self.master_says(phase="Failed", message=message)
                case actions.ReportGone(pod):
                    self.master_says(workers=[name for name in self.master.workers if name != pod])
        return done

    def pod(self, slot=0):
        return self.pods[self.status.slots[slot].pod]

    def edit(self, **fields):
        self.job = changed(self.job, spec=changed(self.job.spec, **fields))

    def master_says(self, **fields):
        self.master = changed(self.master, **fields)

    def workers_join(self):
        for pod in self.pods.values():
            pod["spec"].setdefault("nodeName", pinned_to(pod) or "n0")
            pod["status"] = {"phase": "Running", **container("running")}
        self.master_says(phase="Running", workers=list(self.pods))

    def starts(self):
        self.passes()
        self.workers_join()
        self.passes()
        return self
