"""Metrics of the calls that a server answers, and of the certificates that it answers them with."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

_SECONDS = Histogram(
    "kubereduce_rpc_duration_seconds",
    "Time to answer a call.",
    ["method"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=REGISTRY,
)
_ERRORS = Counter(
    "kubereduce_rpc_errors",
    "Calls that ended in an error, by its class.",
    ["method", "error"],
    registry=REGISTRY,
)
_EXPIRY = Gauge(
    "kubereduce_certificate_expiry_timestamp_seconds",
    "When a certificate that this process has loaded expires.",
    ["certificate"],
    registry=REGISTRY,
)


@contextmanager
def timed_call(method: str) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except Exception as error:
        _ERRORS.labels(method, type(error).__name__).inc()
        raise
    finally:
        _SECONDS.labels(method).observe(time.perf_counter() - started)


def loaded_certificates(leaf_pem: bytes, ca_pem: bytes) -> None:
    from cryptography.x509 import load_pem_x509_certificate

    for name, pem in (("leaf", leaf_pem), ("ca", ca_pem)):
        _EXPIRY.labels(name).set(load_pem_x509_certificate(pem).not_valid_after_utc.timestamp())
