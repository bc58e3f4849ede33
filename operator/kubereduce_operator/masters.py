"""The operator's line to each cluster's masters, with a long poll that tells of changes to jobs."""

import threading
from collections.abc import Callable

from kubereduce import names
from kubereduce.errors import KubereduceError
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.jobs import FORGET_JOB, WATCH_JOBS, JobEntry, JobList, JobRef, WatchJobs
from kubereduce.rpc.masters import STATUS, MasterStatus
from kubereduce.rpc.methods import Empty, Method, Reply, Request
from kubereduce_operator.work_queue import Key

_POLL_SECONDS, _CALL_SECONDS, _STATUS_SECONDS, _FAILOVER_SECONDS = 10.0, 10.0, 2.0, 2.0
_ELECTION_SECONDS, _RETRY_SECONDS = 10.0, 0.25


class Link:
    def __init__(self, connection: Connection, changed: Callable[[JobEntry | None], None]) -> None:
        """`changed` gets a job, or None when the leader is found or lost."""
        self.connection = connection
        self.serving = False
        self._jobs: dict[str, dict[str, JobEntry]] = {}  # by name and UID
        self._jobs_lock = threading.Lock()
        self._changed = changed
        self._closed = threading.Event()

    def call(self, method: Method[Request, Reply], request: Request, patient: bool = False) -> Reply:
        """A patient call outlasts an election, so that one does not show as an outage."""
        patience = _ELECTION_SECONDS if patient else _FAILOVER_SECONDS
        return self.connection.call(method, request, _CALL_SECONDS, patience)

    def jobs_named(self, name: str) -> dict[str, JobEntry]:
        """By UID. There are none while no master serves; each is announced again when one does."""
        with self._jobs_lock:
            return dict(self._jobs.get(name, {})) if self.serving else {}

    def forget(self, job: JobEntry) -> None:
        self.call(FORGET_JOB, JobRef(job.uid))
        with self._jobs_lock:
            if others := {uid: each for uid, each in self._jobs.pop(job.name, {}).items() if uid != job.uid}:
                self._jobs[job.name] = others

    def status_of(self, ordinal: int) -> MasterStatus | None:
        try:
            return self.connection.master(self.connection.masters[ordinal]).call(
                STATUS, Empty(), _STATUS_SECONDS
            )
        except KubereduceError:
            return None

    def close(self) -> None:
        self._closed.set()
        self.connection.close()

    def follow_jobs(self) -> None:
        version = None
        while not self._closed.is_set():
            was_serving = self.serving
            try:
                request = WatchJobs(version, _POLL_SECONDS)
                reply = self.connection.call(WATCH_JOBS, request, 2 * _POLL_SECONDS, _FAILOVER_SECONDS)
            except KubereduceError:
                version, self.serving = None, False
                self._closed.wait(_RETRY_SECONDS)
            else:
                version = reply.version
                self._note(reply)
            if self.serving != was_serving:
                self._changed(None)

    def _note(self, reply: JobList) -> None:
        with self._jobs_lock:
            if reply.whole:
                self._jobs.clear()
            for job in reply.jobs:
                self._jobs.setdefault(job.name, {})[job.uid] = job
            self.serving = True
        for job in reply.jobs:
            self._changed(job)


class Links:
    """A cluster's own pass opens and closes its link; its jobs' passes use it."""

    def __init__(self, changed: Callable[[Key, JobEntry | None], None]) -> None:
        self._changed = changed
        self._links: dict[Key, Link] = {}

    def open(self, cluster: Key, masters: int, credentials: Credentials) -> Link:
        addresses = names.master_addresses(cluster.name, cluster.namespace, masters)
        link = self._links.get(cluster)
        if not link or (link.connection.masters, link.connection.credentials) != (addresses, credentials):
            self.close(cluster)
            link = Link(Connection(addresses, credentials), lambda job: self._changed(cluster, job))
            self._links[cluster] = link  # first, since the passes that it wakes look for it
            threading.Thread(target=link.follow_jobs, daemon=True).start()
        return link

    def close(self, cluster: Key) -> None:
        if link := self._links.pop(cluster, None):
            link.close()

    def within(self, namespace: str) -> dict[str, Link]:
        return {key.name: link for key, link in self._links.copy().items() if key.namespace == namespace}
