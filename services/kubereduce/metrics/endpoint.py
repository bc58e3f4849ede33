"""The HTTP server behind a pod's port `metrics`: what Prometheus scrapes and the kubelet probes."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Info, Metric, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from kubereduce.logs import Log
from kubereduce.metrics import ALIVE_PATH, READY_PATH

log = Log(__name__)


class Endpoint(ThreadingHTTPServer):
    """Serves from its own threads until `close`, or until the process ends."""

    def __init__(
        self,
        port: int,
        component: str,
        labels: Mapping[str, str],
        collectors: Sequence[Collector],
        ready: Callable[[], bool],
        host: str = "",
    ) -> None:
        self.ready = ready
        self._labels = labels
        self._collectors = [_process_metrics(component), *collectors]
        # A pod may have an address of either family.
        if not host and socket.has_dualstack_ipv6():
            self.address_family = socket.AF_INET6
        super().__init__((host, port), _Handler)
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer's own looks up the host's name, which can stall a pod whose DNS is not up yet.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request: object, client_address: object) -> None:
        log.exception("metrics request failed")

    def collect(self) -> Iterable[Metric]:
        for collector in self._collectors:
            for metric in collector.collect():
                # Prometheus's text format would store each `_created` sample as a gauge of its own.
                metric.samples = [
                    sample._replace(labels={**self._labels, **sample.labels})
                    for sample in metric.samples
                    if not sample.name.endswith("_created")
                ]
                yield metric

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._reply(HTTPStatus.OK, generate_latest(self.server))
        elif path == ALIVE_PATH or (path == READY_PATH and self.server.ready()):
            self._reply(HTTPStatus.OK, b"ok\n")
        elif path == READY_PATH:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"not ready\n")
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"not found\n")

    def _reply(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        # A probe that gave up is the kubelet's to report.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes are not events."""


def _process_metrics(component: str) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(namespace="kubereduce", registry=registry)
    Info("kubereduce_build", "The component and its version.", registry=registry).info(
        {"component": component, "version": version("kubereduce")}
    )
    return registry
