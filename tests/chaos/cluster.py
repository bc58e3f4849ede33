"""The cluster under test: its pods, their processes on this machine, and whether it has healed."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from kubereduce import names
from kubereduce.dfs.filesystem import DFSFileSystem
from kubereduce.errors import KubereduceError
from kubereduce.kube.cluster import find_cluster
from kubereduce.rpc import methods
from kubereduce.rpc.files import HEALTH
from kubereduce.rpc.masters import STATUS
from kubereduce.rpc.methods import Empty
from tests.chaos.record import Violation
from tests.e2e.sites import ApiError, Site, condition, wait_for

CHUNKSERVERS = 5
_HEALING_SECONDS = 600
_API_TRIES = 20


def name_of(pod):
    return pod["metadata"]["name"]


def node_of(pod):
    return pod["spec"]["nodeName"]


def processes(pod):
    """Those of its container, the first one first. The lab's pods are processes of this machine."""
    (status,) = pod["status"]["containerStatuses"]
    container, found = status["containerID"].rpartition("/")[2], []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if container in Path(f"/proc/{pid}/cgroup").read_text():
                found.append((psutil.Process(pid).ppid(), psutil.Process(pid)))
    inside = {process.pid for _, process in found}
    return [process for parent, process in sorted(found, key=lambda each: each[0] in inside)]


class PatientSite(Site):
    """On a loaded machine the API server fails a request now and then."""

    def request(self, method, path, body=None, **query):
        for _ in range(_API_TRIES - 1):
            try:
                return super().request(method, path, body, **query)
            except Exception as error:
                if isinstance(error, ApiError) and '"AlreadyExists"' in str(error):
                    return None  # the last try went through
                time.sleep(3)
        return super().request(method, path, body, **query)


class Cluster:
    def __init__(self, site, folder):
        self.site, self.size = site, CHUNKSERVERS
        site.install()
        site.apply_cluster(chunkSize="256Ki", chunkservers={"replicas": self.size})
        with find_cluster(namespace=site.namespace).connect() as found:
            found.credentials.save(folder / "tls")
            os.environ[names.MASTERS_VARIABLE] = ",".join(found.masters)
            os.environ[names.TLS_VARIABLE] = str(folder / "tls")
        self.dfs = DFSFileSystem()  # dials the servers, as a pod does
        self.laptop = DFSFileSystem(namespace=site.namespace)  # through port-forwards

    def running(self, component):
        pods = [pod for pod in self.site.pods(component) if "deletionTimestamp" not in pod["metadata"]]
        return sorted((pod for pod in pods if pod["status"]["phase"] == "Running"), key=name_of)

    def health(self):
        return self.dfs.client.call(HEALTH, Empty())

    def masters(self):
        """The status of each that answers, by pod."""
        connection, found = self.dfs.client.connection, {}
        for address in connection.masters:
            with suppress(KubereduceError):
                status = connection.master(address).call(STATUS, methods.Empty(), 5)
                found[names.display_name(address)] = status
        return found

    def leader(self):
        return wait_for("a leader", lambda: [pod for pod, each in self.masters().items() if each.leading])[0]

    def wait_until(self, what, problems):
        """`problems` gives what is still in the way, by name."""
        deadline = time.monotonic() + _HEALING_SECONDS
        while True:
            try:
                left = {name: value for name, value in problems().items() if value}
            except (KubereduceError, OSError) as error:
                left = {"error": error}
            if not left:
                return
            if time.monotonic() > deadline:
                raise Violation(f"gave up waiting for {what}: {left}")
            time.sleep(2)

    def wait_healed(self):
        self.wait_until("the cluster to heal", self._wounds)
        self.wait_until("the nodes to be ready", self._unready_nodes)
        self.site.wait_healthy()

    def describe(self):
        plurals = ("dfsclusters", "mapreducejobs", "pods")
        items = [item for plural in plurals for item in self.site.get(plural)["items"]]
        parts = [f"{name_of(item)}: {json.dumps(item.get('status'))}" for item in items]
        events = sorted(self.site.get("events")["items"], key=lambda each: each["lastTimestamp"] or "")
        parts += [
            f"{e['lastTimestamp']} {e['involvedObject']['name']}: {e.get('message')}" for e in events[-80:]
        ]
        with suppress(KubereduceError):
            parts += [str(self.masters()), str(self.dfs.client.connection.call(HEALTH, Empty(), patience=0))]
        return "\n".join(parts)

    def _wounds(self):
        """The servers' own word, which is fresher than the resource's status and spares the API server."""
        health = self.health()
        counts = ("missing", "under_replicated", "corrupt_copies", "foreign_servers")
        states = [server.state for server in health.servers]
        return {name: getattr(health, name) for name in counts} | {
            "unsettled": not health.settled,
            "chunkservers": (states.count("up") != self.size or "silent" in states) and states,
            "masters not ready": 3 - sum(status.ready for status in self.masters().values()),
        }

    def _unready_nodes(self):
        nodes = self.site.get("nodes")["items"]
        return {
            name_of(node): node["spec"].get("taints") or condition(node, "Ready")["status"] != "True"
            for node in nodes
        }
