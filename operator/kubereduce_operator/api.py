"""The few calls that the operator makes to the API server, each with a time-out and typed replies."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

import msgspec
from kubernetes import client
from urllib3 import Retry

from kubereduce import resources
from kubereduce_operator.objects import Manifest

T = TypeVar("T")

PAGE_SIZE = 250  # a node can take 50 kB, and a namespace can hold any number of ended jobs
_TIMEOUT_SECONDS = 30
# Obeys Retry-After when the API server throttles. Writes too, since each is safe to repeat.
_RETRIES = Retry(3, allowed_methods=None, raise_on_status=False)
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


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def open_session(configuration: client.Configuration, connections: int) -> client.ApiClient:
    configuration.connection_pool_maxsize, configuration.retries = connections, _RETRIES
    return client.ApiClient(configuration)


@dataclass(frozen=True)
class Api:
    """One namespace's objects; with no namespace, the cluster's own."""

    session: client.ApiClient
    namespace: str = ""

    def get(self, kind: str, name: str, view: type[T]) -> T | None:
        reply = self._call("GET", kind, name, tolerate=HTTPStatus.NOT_FOUND)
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

    def create(self, body: Manifest) -> None:
        self._call("POST", body["kind"], body=body, query=_WRITE, tolerate=HTTPStatus.CONFLICT)

    def apply(self, body: Manifest) -> None:
        query = _WRITE | {"force": "true"}
        self._call("PATCH", body["kind"], body["metadata"]["name"], body, query, "apply-patch+yaml")

    def merge(self, kind: str, name: str, patch: Manifest) -> None:
        self._call("PATCH", kind, name, patch, media="merge-patch+json", tolerate=HTTPStatus.NOT_FOUND)

    def write_status(self, kind: str, name: str, uid: str, status: Manifest) -> None:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        self._call("PATCH", kind, f"{name}/status", patch, media="json-patch+json")

    def delete(self, kind: str, name: str, uid: str) -> None:
        """Never deletes a newer object of the same name."""
        try:
            self._call("DELETE", kind, name, {"preconditions": {"uid": uid}}, tolerate=HTTPStatus.NOT_FOUND)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _call(
        self,
        method: str,
        kind: str,
        name: str = "",
        body: object = None,
        query: dict[str, str] | None = None,
        media: str = "json",
        tolerate: HTTPStatus | None = None,
    ) -> Manifest | None:
        prefix, plural = _PLACES[kind]
        scope = f"namespaces/{self.namespace}" if self.namespace else ""
        request = self.session.param_serialize(
            method,
            "/" + "/".join(filter(None, [prefix, scope, plural, name])),
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": f"application/{media}"},
            body=body,
            auth_settings=["BearerToken"],
        )
        response = self.session.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
        data = response.read()
        if response.status == tolerate:
            return None
        if response.status >= HTTPStatus.BAD_REQUEST:
            message = msgspec.json.decode(data)["message"] if data.startswith(b"{") else data.decode()
            raise ApiError(response.status, message)
        return msgspec.json.decode(data, type=Manifest)
