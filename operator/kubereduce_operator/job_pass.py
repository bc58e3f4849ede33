"""One pass over a MapReduceJob: read, tell the master, plan, apply."""

from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from kubereduce.dfs.errors import InvalidRequest, NotReady
from kubereduce.errors import OptionError
from kubereduce.kube.api import Api
from kubereduce.metrics import operator as metrics
from kubereduce.resources import CLUSTER_KIND, COMPONENT_LABEL, JOB_KIND, JOB_LABEL
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.jobs import LOCATE_INPUT, SYNC_JOB, JobStatus, LocateInput, SyncJob
from kubereduce.spec import Code, JobSpec
from kubereduce_operator.apply import Hands
from kubereduce_operator.masters import Link
from kubereduce_operator.objects import Cause, Cluster, ConfigMap, Job, Pod
from kubereduce_operator.plan import conditions
from kubereduce_operator.plan.actions import Create, Refusal
from kubereduce_operator.plan.conditions import Finding
from kubereduce_operator.plan.job import plan_job
from kubereduce_operator.plan.observed_job import ObservedJob, has_ended, needs_holdings, worker_count
from kubereduce_operator.plan.worker_pod import processes
from kubereduce_operator.work_queue import Key
from kubereduce_operator.world import World


class JobPass:
    def __init__(self, world: World) -> None:
        self._world = world
        self._refusals: dict[Key, tuple[str, Refusal]] = {}  # with the job's UID

    def __call__(self, key: Key) -> float | None:
        with metrics.timed_pass("MapReduceJob"):
            api = Api(self._world.session, key.namespace)
            job = api.get(JOB_KIND, key.name, Job)
            live = job if job and not job.deleting else None
            if live and has_ended(live):
                self._world.ended[key] = live.metadata.uid
            else:
                self._world.ended.pop(key, None)
            links = self._world.links.within(key.namespace)
            # Before a successor of the same name starts, since it may write to the same output.
            for link in links.values():
                for known in link.jobs_named(key.name).values():
                    if not (live and live.metadata.uid == known.uid):
                        link.forget(known)
            if live is None:
                self._refusals.pop(key, None)
                metrics.forget("MapReduceJob", *key)
                return None
            return self._pass(key, api, live, links.get(live.spec.cluster))

    def _pass(self, key: Key, api: Api, job: Job, link: Link | None) -> float:
        workers = api.find("Pod", Pod, f"{JOB_LABEL}={job.name},{COMPONENT_LABEL}=worker")
        pods = [pod if has_ended(job) else _with_eviction(api, pod) for pod in workers if pod.owned_by(job)]
        refused_uid, refusal = self._refusals.get(key, ("", None))
        seen = ObservedJob(
            job,
            None if has_ended(job) else api.get(CLUSTER_KIND, job.spec.cluster, Cluster),
            pods,
            self._world.nodes({pod.spec.node_name for pod in pods}),
            self._world.image,
            self._world.uptime,
            refusal=refusal if refused_uid == job.metadata.uid else None,
        )
        if link:
            seen = _ask_master(api, link, seen)
        plan = plan_job(seen, datetime.now(UTC))
        refusal = Hands(api, job, link).carry_out(plan)
        metrics.saw_job(key.namespace, job.spec.cluster, job.name, job.status.phase)
        if any(isinstance(action, Create) for action in plan.actions):
            self._refusals.pop(key, None)
            if refusal:
                self._refusals[key] = (job.metadata.uid, refusal)
                return 0.0
        return plan.again_in


def _with_eviction(api: Api, pod: Pod) -> Pod:
    """A pod that the kubelet evicted may show as merely Completed. Its event still tells the cause."""
    if pod.deleting or pod.status.reason or not pod.main.terminated:
        return pod
    events = api.find("Event", Cause, fields=f"involvedObject.uid={pod.metadata.uid},reason=Evicted")
    if not events:
        return pod
    status = msgspec.structs.replace(pod.status, phase="Failed", reason="Evicted", message=events[0].message)
    return msgspec.structs.replace(pod, status=status)


def _ask_master(api: Api, link: Link, seen: ObservedJob) -> ObservedJob:
    job, cluster = seen.job, seen.cluster
    known = link.jobs_named(job.name).get(job.metadata.uid)
    if has_ended(job):
        return replace(seen, master=JobStatus(known.uid, known.name, known.phase) if known else None)
    if not link.serving or cluster is None:
        return seen
    begun = known is not None or bool(job.status.slots)
    if not begun and (job.spec.suspend or not conditions.holds(cluster.status.conditions, "Ready")):
        return seen
    code = job.spec.code
    if code.config_map and not known:  # the master keeps the code that it was first given
        source = api.get("ConfigMap", code.config_map.name, ConfigMap)
        if source is None or code.config_map.key not in source.data:
            message = f"There is no ConfigMap {code.config_map.name} with the key {code.config_map.key}."
            return replace(seen, missing=Finding("CodeNotFound", message))
        code = Code(python=source.data[code.config_map.key].removeprefix("\ufeff"))
    fields = {name: getattr(job.spec, name) for name in JobSpec.__struct_fields__}
    spec = msgspec.structs.replace(JobSpec(**fields), code=code)
    try:
        holdings = (
            link.call(LOCATE_INPUT, LocateInput(spec.input.paths)).holdings if needs_holdings(job) else []
        )
        slots = worker_count(job, cluster, seen.nodes, holdings) * processes(job.spec)
        request = SyncJob(job.metadata.uid, job.name, spec, slots, job.spec.requirements, job.spec.suspend)
        return replace(seen, holdings=holdings, master=link.call(SYNC_JOB, request))
    except (Unreachable, NotReady):
        return seen
    except (InvalidRequest, OptionError) as error:
        return replace(seen, refusal=Refusal(str(error), invalid=True, at=datetime.now(UTC)))
