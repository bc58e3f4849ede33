"""The operator's line to each cluster's masters, with a long poll that tells of changes to jobs."""

import threading
from collections.abc import Callable, Mapping

from kubereduce import names
from kubereduce.errors import KubereduceError
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.jobs import WATCH_JOBS, JobStatus, WatchJobs
from kubereduce.rpc.masters import STATUS, MasterStatus
from kubereduce.rpc.methods import Empty, Method, Reply, Request
from kubereduce_operator.work_queue import Key

_POLL_SECONDS, _CALL_SECONDS, _STATUS_SECONDS, _FAILOVER_SECONDS = 10.0, 10.0, 2.0, 2.0
_ELECTION_SECONDS, _RETRY_SECONDS = 10.0, 0.25


class Link:
    def __init__(self, connection: Connection, changed: Callable[[str | None], None]) -> None:
        """`changed` gets a job's name, or None when the leader is found or lost."""
        self.connection = connection
        self.jobs: Mapping[str, JobStatus] | None = None  # by UID; None while no master serves
        self._changed = changed
        self._closed = threading.Event()
        threading.Thread(target=self._follow_jobs, daemon=True).start()

    def call(self, method: Method[Request, Reply], request: Request, patient: bool = False) -> Reply:
        """A patient call outlasts an election, so that one does not show as an outage."""
        patience = _ELECTION_SECONDS if patient else _FAILOVER_SECONDS
        return self.connection.call(method, request, _CALL_SECONDS, patience)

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

    def _follow_jobs(self) -> None:
        version = ""
        while not self._closed.is_set():
            before = self.jobs
            try:
                request = WatchJobs(version, _POLL_SECONDS if version else 0)
                reply = self.connection.call(WATCH_JOBS, request, 2 * _POLL_SECONDS, _FAILOVER_SECONDS)
            except (KubereduceError, ValueError):  # ValueError: gRPC's channel was closed under the call
                version, self.jobs = "", None
                self._closed.wait(_RETRY_SECONDS)
            else:
                version, self.jobs = reply.version, {job.uid: job for job in reply.jobs}
                for job in reply.jobs:
                    if (before or {}).get(job.uid) != job:
                        self._changed(job.name)
            if (before is None) != (self.jobs is None):
                self._changed(None)


class Links:
    """A cluster's own pass opens and closes its link; its jobs' passes use it."""

    def __init__(self, changed: Callable[[Key, str | None], None]) -> None:
        self._changed = changed
        self._links: dict[Key, Link] = {}

    def open(self, cluster: Key, masters: int, credentials: Credentials) -> Link:
        addresses = names.master_addresses(cluster.name, cluster.namespace, masters)
        link = self._links.get(cluster)
        if not link or (link.connection.masters, link.connection.credentials) != (addresses, credentials):
            self.close(cluster)
            link = Link(Connection(addresses, credentials), lambda job: self._changed(cluster, job))
            self._links[cluster] = link
        return link

    def close(self, cluster: Key) -> None:
        if link := self._links.pop(cluster, None):
            link.close()

    def within(self, namespace: str) -> dict[str, Link]:
        return {key.name: link for key, link in self._links.copy().items() if key.namespace == namespace}
