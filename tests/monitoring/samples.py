"""Every kind of process's endpoint, with something in each of its metrics."""

import http.client
import time
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from kubereduce.dfs.messages import Server
from kubereduce.dfs.status import Health, ServerHealth
from kubereduce.metrics import chunkserver, jobs, master, operator, rpc, storage, worker
from kubereduce.rpc.authority import new_authority
from tests.report.simulated import simulate


def server(name, state="up", used=10):
    return ServerHealth(
        server=Server(f"id-{name}-{state}", name, "", f"node-of-{name}", "rack-a"),
        state=state,
        capacity=100,
        free=100 - used,
        used=used,
        chunks=1,
        writable=True,
        failing=False,
        draining=False,
        drained=False,
        may_restart=True,
    )


def health(**changes):
    blank = dict.fromkeys(Health.__struct_fields__, 0)
    return Health(**blank | {"settled": True, "replication": 3, "servers": [server("a")]} | changes)


def get(endpoint, path):
    connection = http.client.HTTPConnection("127.0.0.1", endpoint.server_port, timeout=60)
    connection.request("GET", path)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


@contextmanager
def serving(endpoint):
    try:
        yield endpoint
    finally:
        endpoint.close()


def scrape_all():
    """What Prometheus would get, by component."""
    storage.export(health)
    jobs.export(lambda: [jobs.Job("count", replace(simulate().summary, ended=time.time()))])
    authority = new_authority("dfs")
    rpc.loaded_certificates(authority.certificate, authority.ca)
    with suppress(KeyError), rpc.timed_call("files.Lookup"):
        raise KeyError
    operator.saw_pods("data", "dfs", "master", 3, 3)
    operator.saw_job("data", "dfs", "count", "Running")
    endpoints = {
        "operator": operator.serve(0, lambda: True),
        "master": master.serve(0, "dfs", lambda: True),
        "chunkserver": chunkserver.serve(0, "dfs", lambda: True),
        "worker": worker.serve(0, "dfs", "count", lambda: True),
    }
    scraped = {}
    for component, endpoint in endpoints.items():
        with serving(endpoint):
            scraped[component] = get(endpoint, "/metrics")[1]
    return scraped
