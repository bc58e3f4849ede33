"""Does each fault of the schedule to the cluster, and mends it."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.chaos.cluster import name_of, node_of, processes
from tests.e2e.sites import wait_for
from tests.storage.helpers import flip

_RACK = "topology.kubernetes.io/zone"
_SIZES = range(4, 8)
_DAMAGED_COPIES = 12


def _lab(command, node):
    subprocess.run([os.environ["KUBELAB"], command, node], check=True)


class Faults:
    """A restart would hide a leak. So one chunkserver, the elder, never restarts; nor, once `spare_heads`
    is set, do the leader and the operator."""

    def __init__(self, cluster, record):
        self._cluster, self._site, self._record = cluster, cluster.site, record
        self.spare_heads = False
        with_master = set(map(node_of, cluster.running("master")))
        lasting = cluster.running("chunkserver")[: min(_SIZES)]
        self._elder = name_of(min(lasting, key=lambda pod: node_of(pod) in with_master))

    def play(self, round_):
        self._chance = random.Random(round_.seed)
        with ExitStack() as self._checks:
            with ExitStack() as self._mending:
                for fault in round_.faults:
                    with self._record.watching(f"the harness, to {fault}"):
                        self._inflict(fault, round_.hold)
                time.sleep(round_.hold)
            self._cluster.wait_healed()

    def resize(self, size):
        self._site.patch("dfsclusters/dfs", spec={"chunkservers": {"replicas": size}})
        self._cluster.size = size

    def _inflict(self, fault, hold):
        if fault.action == "resize":
            self.resize(self._chance.choice([size for size in _SIZES if size != self._cluster.size]))
            victims = [f"{self._cluster.size} chunkservers"]
        elif fault.action in ("power off", "cut off"):
            victims = self._nodes(fault)
            harm, mend = ("stop", "start") if fault.action == "power off" else ("cut", "heal")
            for node in victims:
                self._mending.callback(_lab, mend, node)
                _lab(harm, node)
        else:
            harm = getattr(self, f"_{fault.action}")
            victims = [f"{name_of(pod)} on {node_of(pod)}" for pod in self._pods(fault.target) if harm(pod)]
        self._record.say(f"{fault}: {', '.join(victims) or 'there is none to hit'}; mended in {hold} s")
        if victims:
            self._record.count(f"faults: {fault}")

    # Victims

    def _spared(self):
        spared = {self._elder}
        if self.spare_heads:
            spared |= {self._cluster.leader(), *map(name_of, self._site.pods("operator"))}
        return spared

    def _pods(self, target):
        if target == "all masters":
            return self._cluster.running("master")
        if target in ("leader", "follower"):
            leader = self._cluster.leader()
            pods = self._cluster.running("master")
            pods = [pod for pod in pods if (name_of(pod) == leader) == (target == "leader")]
        elif target == "worker":
            pods = wait_for("a worker", lambda: self._cluster.running("worker"), pause=2)
        else:
            pods = self._cluster.running("operator" if target == "operator" else "chunkserver")
        pods = [pod for pod in pods if name_of(pod) != self._elder]
        return self._chance.sample(pods, 2 if target == "two chunkservers" else 1)

    def _nodes(self, fault):
        racks = {
            name_of(node): node["metadata"]["labels"][_RACK] for node in self._site.get("nodes")["items"]
        }
        if fault.target == "leader's node":
            groups = [[node_of(*self._pods("leader"))]]
        elif fault.target == "rack":
            groups = [[node for node in racks if racks[node] == rack] for rack in sorted(set(racks.values()))]
        else:
            groups = [[node] for node in racks]
        # A chunkserver that is only cut off lives on.
        spared = self._spared() - ({self._elder} if fault.action == "cut off" else set())
        safe = {
            pod["spec"].get("nodeName") for pod in self._site.get("pods")["items"] if name_of(pod) in spared
        }
        return self._chance.choice([group for group in groups if safe.isdisjoint(group)] or [[]])

    # What is done to a pod. Each says whether it hit: a worker may have ended by itself.

    def _delete(self, pod):
        return self._site.request("DELETE", f"pods/{name_of(pod)}")

    def _wipe(self, pod):
        self._site.request("DELETE", f"persistentvolumeclaims/data-{name_of(pod)}")
        return self._delete(pod)

    def _crash(self, pod):
        return self._signal(processes(pod), psutil.Process.kill)

    def _freeze(self, pod):
        found = processes(pod)
        self._mending.callback(self._signal, found, psutil.Process.resume)
        return self._signal(found, psutil.Process.suspend)

    @staticmethod
    def _signal(found, send):
        with suppress(IndexError, psutil.NoSuchProcess):
            send(found[0])
            return True
        return False

    def _corrupt(self, pod):
        """Readers get the round's time to find the damage, and `fsck --verify` finds the rest."""
        claim = self._site.get(f"persistentvolumeclaims/data-{name_of(pod)}")
        volume = self._site.get(f"persistentvolumes/{claim['spec']['volumeName']}")
        files = self._cluster.dfs.client.entries("/kept", recursive=True, chunks=True)
        kept = {f"{chunk.id:016x}" for file in files for chunk in file.chunks}
        copies = sorted(
            each for each in Path(volume["spec"]["local"]["path"]).glob("chunks/*/*") if each.name in kept
        )
        damaged = {}
        for copy in self._chance.sample(copies, min(len(copies), _DAMAGED_COPIES)):
            with suppress(FileNotFoundError):
                self._chance.choice([flip, flip, os.truncate])(
                    copy, self._chance.randrange(copy.stat().st_size)
                )
                damaged[copy] = copy.read_bytes()
        self._record.count("copies corrupted", len(damaged))
        self._checks.callback(self._check_replaced, damaged)
        return damaged

    def _check_replaced(self, damaged):
        subprocess.run([sys.executable, "-m", "kubereduce", "fs", "fsck", "--verify"], capture_output=True)
        self._cluster.wait_until(
            "corrupt copies to go",
            lambda: {
                str(copy): copy.exists() and copy.read_bytes() == data for copy, data in damaged.items()
            },
        )
        self._cluster.wait_healed()
