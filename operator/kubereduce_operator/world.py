"""What all passes share. None of it must outlive the process: a new operator reads it all again."""

import threading
import time

from kubereduce.kube.api import Api
from kubereduce.kube.session import Session
from kubereduce.resources import ENDED_PHASES
from kubereduce.rpc.jobs import JobEntry
from kubereduce_operator.masters import Links
from kubereduce_operator.objects import Node
from kubereduce_operator.plan.pods import Image
from kubereduce_operator.work_queue import Key, WorkQueue

_NODES_SECONDS = 60.0


class World:
    def __init__(self, session: Session, image: Image) -> None:
        self.session = session
        self.image = image
        self.clusters, self.jobs = WorkQueue(), WorkQueue()
        self.links = Links(self._master_changed)
        self.ended: dict[Key, str] = {}  # the UIDs of jobs that a pass found ended, which need no cluster
        self._started = time.monotonic()
        self._nodes: dict[str, Node] = {}
        self._nodes_expire = 0.0
        self._nodes_lock = threading.Lock()

    @property
    def uptime(self) -> float:
        return time.monotonic() - self._started

    def nodes(self, including: set[str]) -> dict[str, Node]:
        """The one read that is kept between passes, since it is large. A node that is new is never missed."""
        with self._nodes_lock:
            if time.monotonic() >= self._nodes_expire or including - {""} - set(self._nodes):
                self._nodes_expire = time.monotonic() + _NODES_SECONDS
                try:
                    self._nodes = {node.name: node for node in Api(self.session).find("Node", Node)}
                except Exception:
                    self._nodes_expire = 0.0
                    raise
            return self._nodes

    def nodes_changed(self) -> None:
        self._nodes_expire = 0.0
        self.clusters.add_all()

    def wake_jobs(self, namespace: str) -> None:
        self.jobs.add_all(lambda key: key.namespace == namespace and key not in self.ended)

    def _master_changed(self, cluster: Key, job: JobEntry | None) -> None:
        if job is None:
            self.clusters.add(cluster)
            self.wake_jobs(cluster.namespace)
            return
        key = Key(cluster.namespace, job.name)
        if job.phase not in ENDED_PHASES or self.ended.get(key) != job.uid:
            self.jobs.add(key)
