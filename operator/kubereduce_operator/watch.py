"""kopf's watches. A handler only names the resource that needs a pass; the pass reads what is true."""

from typing import Any

import kopf
import msgspec

from kubereduce.kube.api import PAGE_SIZE
from kubereduce.resources import CLUSTER_LABEL, CLUSTER_PLURAL, GROUP, JOB_LABEL, JOB_PLURAL, VERSION
from kubereduce_operator.objects import Node
from kubereduce_operator.work_queue import Key
from kubereduce_operator.world import World

_WATCH_SECONDS = 300


def settings() -> kopf.OperatorSettings:
    chosen = kopf.OperatorSettings()
    chosen.scanning.disabled = True  # it would need the right to list all namespaces and CRDs
    chosen.posting.enabled = False
    chosen.watching.chunk_size = PAGE_SIZE
    chosen.watching.server_timeout = _WATCH_SECONDS
    chosen.watching.client_timeout = _WATCH_SECONDS + 30
    chosen.watching.label_selectors["v1", "pods"] = CLUSTER_LABEL
    chosen.watching.label_selectors["apps", "v1", "statefulsets"] = CLUSTER_LABEL
    return chosen


def registry(world: World) -> kopf.OperatorRegistry:
    handlers = kopf.OperatorRegistry()
    last_seen: dict[str, object] = {}

    def is_news(event: kopf.RawEvent, essence: object) -> bool:
        """Most events are our own writes of a status, or a node's heartbeat."""
        uid = event["object"]["metadata"]["uid"]
        before = last_seen.pop(uid, None)
        if event["type"] == "DELETED":
            return True
        last_seen[uid] = essence
        return before != essence

    @kopf.on.login(registry=handlers)
    def log_in(**arguments: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**arguments)

    @kopf.on.event(GROUP, VERSION, CLUSTER_PLURAL, registry=handlers)
    async def cluster_changed(event: kopf.RawEvent, meta: kopf.Meta, status: kopf.Status, **_: Any) -> None:
        ready = [each["status"] for each in status.get("conditions", []) if each["type"] == "Ready"]
        if is_news(event, (meta["generation"], ready)):
            world.clusters.add(_key(meta))
            world.wake_jobs(meta["namespace"])

    @kopf.on.event(GROUP, VERSION, JOB_PLURAL, registry=handlers)
    async def job_changed(event: kopf.RawEvent, meta: kopf.Meta, status: kopf.Status, **_: Any) -> None:
        if is_news(event, (meta["generation"], status.get("phase", "Pending"))):
            world.jobs.add(_key(meta))

    @kopf.on.event("v1", "pods", registry=handlers)
    @kopf.on.event("apps", "v1", "statefulsets", registry=handlers)
    async def part_changed(meta: kopf.Meta, labels: kopf.Labels, **_: Any) -> None:
        if JOB_LABEL in labels:
            world.jobs.add(Key(meta["namespace"], labels[JOB_LABEL]))
        elif CLUSTER_LABEL in labels:
            world.clusters.add(Key(meta["namespace"], labels[CLUSTER_LABEL]))

    @kopf.on.event("v1", "nodes", registry=handlers)
    async def node_changed(event: kopf.RawEvent, **_: Any) -> None:
        node = msgspec.convert(event["object"], Node)
        if is_news(event, (node.metadata.labels, node.spec, node.ready)):
            world.nodes_changed()

    return handlers


def _key(meta: kopf.Meta) -> Key:
    return Key(meta["namespace"], meta["name"])
