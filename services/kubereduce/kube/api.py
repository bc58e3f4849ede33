"""The Kubernetes API, reached as kubectl would reach it: by the kubeconfig, or else as the pod we run in."""

import os
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import msgspec
import urllib3
import yaml
from kubernetes import config
from kubernetes.client import Configuration, rest

from kubereduce.errors import KubereduceError
from kubereduce.rpc.errors import Unreachable

Reply = TypeVar("Reply")

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT_SECONDS = (10, 30)  # to connect, and to read
_WHEN_THROTTLED = urllib3.Retry(  # as Retry-After says, and for no other cause
    3, connect=False, read=False, other=0, redirect=False, allowed_methods=None, raise_on_status=False
)


class ApiError(KubereduceError):
    """The API server said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Refusal(msgspec.Struct):
    message: str


class Api:
    """Uses plain requests: the client's generated classes take half a second to import."""

    def __init__(self, namespace: str | None = None) -> None:
        self.configuration = Configuration()
        self.configuration.retries = _WHEN_THROTTLED
        kubeconfig = os.environ.get("KUBECONFIG") or "~/.kube/config"
        has_kubeconfig = any(Path(part).expanduser().is_file() for part in kubeconfig.split(os.pathsep))
        self.in_pod = not has_kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ
        if not has_kubeconfig and not self.in_pod:
            raise KubereduceError(
                f"There is no kubeconfig at {kubeconfig}. For a file system on this machine, "
                "run `kubereduce dev DIR` and set KUBEREDUCE_DFS=DIR."
            )
        try:
            if self.in_pod:
                config.load_incluster_config(self.configuration)
                default = _POD_NAMESPACE.read_text().strip()
            else:
                config.load_kube_config(kubeconfig, client_configuration=self.configuration)
                default = config.list_kube_config_contexts(kubeconfig)[1]["context"].get("namespace")
        except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError) as error:
            source = "this pod's service account" if self.in_pod else f"the kubeconfig {kubeconfig}"
            raise KubereduceError(f"Cannot use {source}: {error}") from None
        self.namespace: str = namespace or default or "default"
        self._http = rest.RESTClientObject(self.configuration)

    def headers(self) -> dict[str, str]:
        """Renews a token that has expired."""
        return {each["key"]: each["value"] for each in self.configuration.auth_settings().values()}

    def request(self, verb: str, path: str, reply: type[Reply], body: object = None) -> Reply:
        host = self.configuration.host
        headers = {**self.headers(), "Accept": "application/json", "Content-Type": "application/json"}
        try:
            response = self._http.request(verb, host + path, headers, body, _request_timeout=_TIMEOUT_SECONDS)
            content = response.read()
        except (urllib3.exceptions.HTTPError, rest.ApiException) as error:
            raise Unreachable(f"Cannot reach the Kubernetes API at {host}: {error}") from None
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return msgspec.json.decode(content, type=reply)
        raise refusal(response.status, content)


def refusal(status: int, content: bytes) -> KubereduceError:
    try:
        message = msgspec.json.decode(content, type=_Refusal).message
    except msgspec.DecodeError:
        message = content.decode(errors="replace").strip()
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Unreachable(f"The Kubernetes API answered {status}: {message}")
    if status == HTTPStatus.UNAUTHORIZED:
        message = "The Kubernetes API does not accept your credentials. Log in again."
    elif status == HTTPStatus.FORBIDDEN:
        message += ". docs/submit.md lists the rights that a user needs."
    return ApiError(message, status)
