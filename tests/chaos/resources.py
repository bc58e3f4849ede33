"""What each server holds while the cluster rests, and whether that has grown."""

import time
from pathlib import Path
from typing import NamedTuple

from tests.chaos.cluster import name_of, processes

MIB = 1 << 20


class Use(NamedTuple):
    memory: int  # resident, less mapped files
    threads: int
    descriptors: int
    scratch: int  # bytes of temporary files; for etcd, of its database


class Server(NamedTuple):
    role: str
    pod: str
    age: float  # seconds
    use: Use

    def __str__(self):
        memory, threads, descriptors, scratch = self.use
        return (
            f"{self.role:<12}{self.pod:<38}{self.age / 60:5.1f} min old {memory / MIB:6.1f} MiB "
            f"{threads:4} threads {descriptors:4} descriptors {scratch:>11,} bytes of scratch"
        )


# A heap stays fragmented after its busiest moment, and faults make busier moments.
_SLACK = Use(memory=24 * MIB, threads=16, descriptors=12, scratch=0)
_ETCD_SLACK = _SLACK._replace(scratch=8 * MIB)  # it keeps a minute of history, and its file never shrinks
_LONG_LIVED = ("leader", "chunkserver", "operator")


def growth(before, after, least_age):
    """Each server is held to the most that one in its role had before. A young one cannot show a leak."""
    problems = []
    for server in after:
        peers = [each.use for each in before if each.role == server.role]
        slack = _ETCD_SLACK if server.role == "etcd" else _SLACK
        for what, now, allowed, *then in zip(Use._fields, server.use, slack, *peers, strict=True):
            if then and now > max(then) + allowed:
                problems.append(
                    f"the {what} of {server.role} {server.pod} grew from {max(then):,} to {now:,}"
                )
    old = {server.role for server in after if server.age >= least_age}
    return problems + [
        f"no {role} lived long enough to show a leak" for role in _LONG_LIVED if role not in old
    ]


def measure(cluster, samples=30):
    """The least of several samples, which leaves out probes, calls under way and threads about to end."""
    leader, found, born = cluster.leader(), [], {}
    for component in ("master", "chunkserver", "operator"):
        for pod in cluster.running(component):
            role = "leader" if name_of(pod) == leader else component.replace("master", "follower")
            members = processes(pod)
            # A deposed master starts afresh in the same process, and only its etcd shows when.
            born[name_of(pod)] = max(process.create_time() for process in members)
            for process in members:
                found.append(("etcd" if process.name() == "etcd" else role, name_of(pod), process, []))
    for _ in range(samples):
        for role, _, process, uses in found:
            uses.append(_use(role, process))
        time.sleep(1)
    return sorted(
        Server(role, pod, time.time() - born[pod], Use(*map(min, zip(*uses, strict=True))))
        for role, pod, _, uses in found
    )


def leftovers(cluster):
    """What jobs, writers and repairs leave for a while, and must not leave for good."""
    health = cluster.health()
    copies = sum(server.chunks for server in health.servers)
    volumes = [processes(pod)[0].pid for pod in cluster.running("chunkserver")]
    on_disk = sum(1 for pid in volumes for _ in Path(f"/proc/{pid}/root/data").glob("chunks/*/*"))
    files = cluster.dfs.client.entries("/", recursive=True, chunks=True)
    return {
        "scratch folders": cluster.dfs.ls("/.scratch", detail=False),
        "beside the output": set(cluster.dfs.ls("/", detail=False)) - {"/kept", "/out"},
        "chunks of no file": health.chunks - len({chunk.id for file in files for chunk in file.chunks}),
        "surplus copies": copies - health.replication * health.chunks,
        "surplus files on disks": on_disk - health.replication * health.chunks,
        "misplaced chunks": health.misplaced,
        "worker pods": list(map(name_of, cluster.site.pods("worker"))),
        "surplus volumes": len(cluster.site.get("persistentvolumeclaims")["items"]) - 3 - cluster.size,
    }


def _use(role, process):
    root = Path(f"/proc/{process.pid}/root")
    patterns = ["data/**/snap/db"] if role == "etcd" else ["tmp/**/*", "data/incoming/*"]
    scratch = sum(path.stat().st_size for each in patterns for path in root.glob(each) if path.is_file())
    memory = process.memory_info()
    return Use(memory.rss - memory.shared, process.num_threads(), process.num_fds(), scratch)
