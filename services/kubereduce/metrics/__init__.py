"""Prometheus metrics. Each kind of process has a module here, and serves only that module's metrics."""

PORT = 9090  # every pod's port `metrics`
READY_PATH = "/readyz"
ALIVE_PATH = "/healthz"
