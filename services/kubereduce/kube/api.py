"""The few calls that we make on Kubernetes objects, with typed replies. Each is safe to repeat."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from kubereduce import resources
from kubereduce.kube.session import Session

Manifest = dict[str, Any]
T = TypeVar("T")

PAGE_SIZE = 250  # a node can take 50 kB, and a namespace can hold any number of ended jobs
_ABSENT, _IN_THE_WAY = (HTTPStatus.NOT_FOUND,), (HTTPStatus.CONFLICT,)
_WRITE = {"fieldManager": "kubereduce", "fieldValidation": "Strict"}
_PLACES = {
    "ConfigMap": ("api/v1", "configmaps"),
    "Event": ("api/v1", "events"),
    "Node": ("api/v1", "nodes"),
    "PersistentVolumeClaim": ("api/v1", "persistentvolumeclaims"),
    "Pod": ("api/v1", "pods"),
    "Secret": ("api/v1", "secrets"),
    "Service": ("api/v1", "services"),
    "StatefulSet": ("apis/apps/v1", "statefulsets"),
    "PodDisruptionBudget": ("apis/policy/v1", "poddisruptionbudgets"),
    resources.CLUSTER_KIND: (f"apis/{resources.API_VERSION}", resources.CLUSTER_PLURAL),
    resources.JOB_KIND: (f"apis/{resources.API_VERSION}", resources.JOB_PLURAL),
}


@dataclass(frozen=True)
class Api:
    """One namespace's objects; with no namespace, the cluster's own."""

    session: Session
    namespace: str = ""

    def get(self, kind: str, name: str, view: type[T]) -> T | None:
        reply = self._call("GET", kind, name, tolerate=_ABSENT)
        return None if reply is None else msgspec.convert(reply, view)

    def find(self, kind: str, view: type[T], selector: str = "", fields: str = "") -> list[T]:
        found: list[T] = []
        query = {"labelSelector": selector, "fieldSelector": fields, "limit": str(PAGE_SIZE)}
        while page := self._call("GET", kind, query=query):
            found += [msgspec.convert(item, view) for item in page["items"]]
            if not (rest := page["metadata"].get("continue")):
                break
            query["continue"] = rest
        return found

    def create(self, body: Manifest, dry_run: bool = False) -> Manifest | None:
        """None if one of that name exists."""
        query = _WRITE | ({"dryRun": "All"} if dry_run else {})
        return self._call("POST", body["kind"], body=body, query=query, tolerate=_IN_THE_WAY)

    def apply(self, body: Manifest) -> None:
        query = _WRITE | {"force": "true"}
        self._call("PATCH", body["kind"], body["metadata"]["name"], body, query, "apply-patch+yaml")

    def merge(self, kind: str, name: str, patch: Manifest) -> None:
        self._call("PATCH", kind, name, patch, media="merge-patch+json", tolerate=_ABSENT)

    def write_status(self, kind: str, name: str, uid: str, status: Manifest) -> None:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        self._call("PATCH", kind, f"{name}/status", patch, media="json-patch+json")

    def delete(self, kind: str, name: str, uid: str) -> None:
        """Never deletes a newer object of the same name."""
        self._call("DELETE", kind, name, {"preconditions": {"uid": uid}}, tolerate=_ABSENT + _IN_THE_WAY)

    def _call(
        self,
        method: str,
        kind: str,
        name: str = "",
        body: object = None,
        query: dict[str, str] | None = None,
        media: str = "json",
        tolerate: tuple[int, ...] = (),
    ) -> Manifest | None:
        prefix, plural = _PLACES[kind]
        scope = f"namespaces/{self.namespace}" if self.namespace else ""
        path = "/" + "/".join(filter(None, [prefix, scope, plural, name]))
        query_text = f"?{urlencode(query)}" if query else ""
        return self.session.request(method, path + query_text, body, media, tolerate)
