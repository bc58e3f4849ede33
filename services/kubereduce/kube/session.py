"""The line to the Kubernetes API server, for the operator and for people alike."""

import os
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
import urllib3
import yaml
from kubernetes import config
from kubernetes.client import Configuration, rest

from kubereduce.errors import KubereduceError
from kubereduce.rpc.errors import Unreachable

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT_SECONDS = (10, 30)  # to connect, and to read
# Both obey Retry-After, for writes too, as all are safe to repeat. A person hears of other faults at once.
_ALWAYS = urllib3.Retry(3, allowed_methods=None, raise_on_status=False)
_WHEN_THROTTLED = _ALWAYS.new(connect=False, read=False, other=0, redirect=False)


class ApiError(KubereduceError):
    """The API server said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Refusal(msgspec.Struct):
    message: str


class Session:
    """Uses plain requests: the client's generated classes take half a second to import."""

    def __init__(self, configuration: Configuration, *, in_pod: bool, if_forbidden: str = "") -> None:
        self.configuration, self.in_pod, self._if_forbidden = configuration, in_pod, if_forbidden
        self._http = rest.RESTClientObject(configuration)

    def headers(self) -> dict[str, str]:
        """Renews a token that has expired."""
        return {each["key"]: each["value"] for each in self.configuration.auth_settings().values()}

    def request(
        self, verb: str, path: str, body: object = None, media: str = "json", tolerate: tuple[int, ...] = ()
    ) -> dict[str, Any] | None:
        """None for a status that is tolerated."""
        host = self.configuration.host
        headers = self.headers() | {"Accept": "application/json", "Content-Type": f"application/{media}"}
        try:
            response = self._http.request(verb, host + path, headers, body, _request_timeout=_TIMEOUT_SECONDS)
            content = response.read()
        except (urllib3.exceptions.HTTPError, rest.ApiException) as error:
            raise Unreachable(f"Cannot reach the Kubernetes API at {host}: {error}") from None
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return msgspec.json.decode(content, type=dict[str, Any])
        if response.status in tolerate:
            return None
        raise self._refusal(response.status, content)

    def _refusal(self, status: int, content: bytes) -> KubereduceError:
        try:
            message = msgspec.json.decode(content, type=_Refusal).message
        except msgspec.DecodeError:
            message = content.decode(errors="replace").strip()
        if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return Unreachable(f"The Kubernetes API answered {status}: {message}")
        if status == HTTPStatus.UNAUTHORIZED:
            message = "The Kubernetes API does not accept your credentials. Log in again."
        elif status == HTTPStatus.FORBIDDEN:
            message += self._if_forbidden
        return ApiError(message, status)


def operator_session(configuration: Configuration, connections: int) -> Session:
    configuration.connection_pool_maxsize, configuration.retries = connections, _ALWAYS
    return Session(configuration, in_pod=True)


def user_session() -> tuple[Session, str]:
    """As kubectl logs in: by the kubeconfig, or else as the pod we run in. With the default namespace."""
    configuration = Configuration()
    configuration.retries = _WHEN_THROTTLED
    kubeconfig = os.environ.get("KUBECONFIG") or "~/.kube/config"
    in_pod = not any(Path(part).expanduser().is_file() for part in kubeconfig.split(os.pathsep))
    if in_pod and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise KubereduceError(
            f"There is no kubeconfig at {kubeconfig}. For a file system on this machine, "
            "run `kubereduce dev DIR` and set KUBEREDUCE_DFS=DIR."
        )
    try:
        if in_pod:
            config.load_incluster_config(configuration)
            namespace = _POD_NAMESPACE.read_text().strip()
        else:
            config.load_kube_config(kubeconfig, client_configuration=configuration)
            namespace = config.list_kube_config_contexts(kubeconfig)[1]["context"].get("namespace")
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError) as error:
        source = "this pod's service account" if in_pod else f"the kubeconfig {kubeconfig}"
        raise KubereduceError(f"Cannot use {source}: {error}") from None
    advice = ". docs/submit.md lists the rights that a user needs."
    return Session(configuration, in_pod=in_pod, if_forbidden=advice), namespace or "default"
