"""Carries a plan out."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec

from kubereduce import names
from kubereduce.kube.api import Api
from kubereduce.kube.session import ApiError
from kubereduce.logs import Log
from kubereduce.resources import API_VERSION, CLUSTER_KIND, JOB_KIND
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.jobs import CANCEL_JOB, WORKER_GONE, CancelJob, WorkerGone
from kubereduce.rpc.methods import Role
from kubereduce_operator.masters import Link
from kubereduce_operator.objects import Cluster, Job
from kubereduce_operator.plan import actions, certificates
from kubereduce_operator.plan.actions import Action, Plan, Refusal
from kubereduce_operator.plan.conditions import shorten, stamp

log = Log(__name__)

_MAX_EVENT = 1000
_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class _Overtaken(Exception):
    """The job completed before it could be cancelled."""


@dataclass(frozen=True)
class Hands:
    """Acts on behalf of one resource."""

    api: Api
    resource: Cluster | Job
    link: Link | None = None
    authority: Credentials | None = None

    def carry_out(self, plan: Plan) -> Refusal | None:
        """A refusal stops only the creations that follow it. Any other error ends the pass."""
        refusal = None
        for action in plan.actions:
            try:
                if not (refusal and isinstance(action, actions.Create)):
                    self._do(action)
            except _Overtaken:
                break
            except ApiError as error:
                writes_status = isinstance(action, actions.WriteStatus)
                if writes_status and error.status == HTTPStatus.NOT_FOUND:
                    break  # deleted meanwhile, as `submit` does; the watch brings its last pass
                if writes_status or error.status not in (HTTPStatus.FORBIDDEN, *_INVALID):
                    raise
                refusal = refusal or Refusal(str(error), error.status in _INVALID, datetime.now(UTC))
        return refusal

    @property
    def _kind(self) -> str:
        return CLUSTER_KIND if isinstance(self.resource, Cluster) else JOB_KIND

    def _do(self, action: Action) -> None:
        resource, uid = self.resource, self.resource.metadata.uid
        match action:
            case actions.Apply(body):
                self.api.apply(body)
            case actions.Create(body):
                self.api.create(body)
            case actions.Merge(kind, name, patch):
                self.api.merge(kind, name, patch)
            case actions.Delete(kind, name, doomed):
                self.api.delete(kind, name, doomed)
            case actions.WriteStatus(status):
                self.api.write_status(
                    self._kind, resource.name, uid, _without_nulls(msgspec.to_builtins(status))
                )
            case actions.Announce():
                with suppress(ApiError, Unreachable):  # the condition says the same
                    self._announce(action)
            case actions.MakeAuthority() if isinstance(resource, Cluster):
                self.api.create(certificates.secret(resource, None, new_authority(resource.name)))
            case actions.IssueCertificate(role) if isinstance(resource, Cluster) and self.authority:
                hosts = names.master_hosts(resource.name, self.api.namespace) if role is Role.MASTER else []
                self.api.apply(certificates.secret(resource, role, issue(self.authority, role, hosts)))
            case actions.ReportGone(pod) if self.link:
                self.link.call(WORKER_GONE, WorkerGone(uid, pod))
            case actions.Cancel(message) if self.link:
                if self.link.call(CANCEL_JOB, CancelJob(uid, message)).phase == "Complete":
                    raise _Overtaken
            case _:
                raise TypeError(f"{action} cannot be done for a {self._kind}")

    def _announce(self, event: actions.Announce) -> None:
        metadata, now = self.resource.metadata, stamp(datetime.now(UTC))
        message = shorten(event.message, _MAX_EVENT)
        subject = {"kind": self._kind, "namespace": metadata.namespace, "name": metadata.name}
        log.info("event", reason=event.reason, message=message, **subject)
        self.api.create(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"generateName": f"{metadata.name}-"},
                "involvedObject": subject | {"apiVersion": API_VERSION, "uid": metadata.uid},
                "type": "Warning" if event.warning else "Normal",
                "reason": event.reason,
                "message": message,
                "source": {"component": "kubereduce"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
