"""One MapReduceJob, as the user who made it sees it: created, followed to its end, and deleted."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct, convert, field

from kubereduce.errors import JobFailed, KubereduceError
from kubereduce.kube.api import Api
from kubereduce.resources import GROUP, JOB_KIND, Condition
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.jobs import FOLLOW_JOB, FollowJob, JobNews, UnknownJob

Result = TypeVar("Result")

SUBMISSION_LABEL = f"{GROUP}/submission"

_NEWS_SECONDS = 1.0
_LOOK_SECONDS = 2.0  # between looks at the resource, which says why a job waits
_START_PAUSE_SECONDS = 0.1
_SILENT_OPERATOR_SECONDS = 20.0
_OUTAGE_SECONDS = 10.0  # a failover is shorter, and goes unmentioned
_LOST_TOUCH = "Lost touch with the cluster; trying again until you press Ctrl-C."


class _Metadata(Struct):
    uid: str
    labels: dict[str, str] = {}


class _Status(Struct):
    conditions: list[Condition] = []


class _Resource(Struct):
    metadata: _Metadata
    status: _Status = field(default_factory=_Status)


class ClusterJob:
    def __init__(self, api: Api, manifest: dict[str, Any], say: Callable[[str], None]) -> None:
        self.name: str = manifest["metadata"]["name"]
        self.namespace = api.namespace
        self._api = api
        self._manifest = manifest
        self._say = say
        self._uid = ""
        self._said: set[str] = set()

    def check(self) -> None:
        """Has the API server refuse now what it would refuse after the upload."""
        self._post(dry_run=True)

    def create(self) -> None:
        self._uid = self._resuming(self._post).metadata.uid

    def delete(self) -> None:
        self._api.delete(JOB_KIND, self.name, self._uid)

    def follow(self, connection: Connection) -> Iterator[JobNews]:
        """Ends with the news that the job has. Raises JobFailed for one that the master never saw end."""
        request = FollowJob(self._uid, wait_seconds=_NEWS_SECONDS)
        started = looked = time.monotonic()
        while True:
            try:
                news = connection.call(FOLLOW_JOB, request, patience=_OUTAGE_SECONDS)
            except (UnknownJob, Unreachable) as error:
                if isinstance(error, Unreachable):
                    self._say_once(_LOST_TOUCH, error)
                time.sleep(_START_PAUSE_SECONDS)
            else:
                yield news
                if news.summary.ended:
                    return
                request = FollowJob(self._uid, news.position, _NEWS_SECONDS)
                if news.summary.phase == "Running":
                    continue
            if time.monotonic() - looked > _LOOK_SECONDS:
                self._look(overdue=looked - started > _SILENT_OPERATOR_SECONDS)
                looked = time.monotonic()

    def _look(self, overdue: bool) -> None:
        found = self._resuming(self._get)
        if found is None or found.metadata.uid != self._uid:
            raise JobFailed(f"The job {self.name} was deleted.")
        if overdue and not found.status.conditions:
            self._say_once(
                f"No operator has taken the job up. Does one watch the namespace {self.namespace}?"
            )
        for condition in found.status.conditions:
            if (condition.type, condition.status) == ("Failed", "True"):
                raise JobFailed(condition.message)
            waiting = (condition.type, condition.status) == ("WorkersReady", "False")
            if waiting and condition.reason not in ("WorkersStarting", "Completed"):
                self._say_once(f"Waiting: {condition.message}")

    def _post(self, dry_run: bool = False) -> _Resource:
        if made := self._api.create(self._manifest, dry_run):
            return convert(made, _Resource)
        found = self._get()
        token = self._manifest["metadata"]["labels"][SUBMISSION_LABEL]
        if found and found.metadata.labels.get(SUBMISSION_LABEL) == token:
            return found  # an earlier try, whose answer was lost
        raise KubereduceError(
            f"A job named {self.name} exists. Choose another --name, or delete it: "
            f"kubectl delete mapreducejob {self.name} -n {self.namespace}"
        )

    def _get(self) -> _Resource | None:
        return self._api.get(JOB_KIND, self.name, _Resource)

    def _resuming(self, request: Callable[[], Result]) -> Result:
        """A laptop may sleep or change networks for any length of time."""
        while True:
            try:
                return request()
            except Unreachable as error:
                self._say_once(_LOST_TOUCH, error)
                time.sleep(_NEWS_SECONDS)

    def _say_once(self, text: str, cause: object = "") -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(f"{text} {cause}".rstrip())
