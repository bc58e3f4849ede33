"""`python -m kubereduce.chunkserver`: serves one data folder until it is told to stop."""

import os
import signal
import sys
import threading
from pathlib import Path

import click

from kubereduce import heap, logs, names
from kubereduce.chunkserver.service import ChunkService
from kubereduce.chunkserver.store import ChunkStore
from kubereduce.chunkserver.upkeep import Upkeep
from kubereduce.chunkserver.volume import Volume
from kubereduce.connect import from_environment
from kubereduce.dfs.messages import Server
from kubereduce.errors import KubereduceError
from kubereduce.metrics import chunkserver as metrics
from kubereduce.rpc.server import Server as RpcServer
from kubereduce.sizes import parse_size

log = logs.Log(__name__)

_GRACE_SECONDS = 3.0  # for writes that are under way


@click.command(context_settings={"show_default": True})
@click.option("--data", type=Path, required=True, help="The folder that holds the chunks.")
@click.option("--name", required=True, help="What people call this server.")
@click.option("--node", required=True, help="The machine that it runs on.")
@click.option("--rack", default="", help="The machine's rack, unless the operator tells the master.")
@click.option("--address", help="Where to listen and be reached. By default, this pod's address.")
@click.option("--metrics-port", type=int, help="Serve metrics and readiness here.")
@click.option(
    "--repair-rate",
    type=parse_size,
    default="64Mi",
    envvar="KUBEREDUCE_REPAIR_RATE",
    help="Bytes a second that it copies from other servers.",
)
@click.option(
    "--scrub-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=86400,
    envvar="KUBEREDUCE_SCRUB_SECONDS",
    help="The rest between two checks of all chunks.",
)
def main(
    data: Path,
    name: str,
    node: str,
    rack: str,
    address: str | None,
    metrics_port: int | None,
    repair_rate: int,
    scrub_seconds: float,
) -> None:
    """Run a chunkserver. $KUBEREDUCE_MASTERS and $KUBEREDUCE_TLS name its cluster."""
    heap.keep_trimmed()
    try:
        logs.configure()
        volume = Volume(data)
        server = Server(
            volume.identity.server, name, address or names.own_address(names.RPC_PORT), node, rack
        )
        store = ChunkStore(volume, server)
        connection = from_environment()
        routes = ChunkService(server, store, connection).routes()
        listener = RpcServer(address or names.any_address(names.RPC_PORT), connection.credentials, routes)
    except KubereduceError as error:
        log.error("cannot start", cause=str(error))
        sys.exit(1)
    upkeep = Upkeep(store, connection, node, repair_rate, scrub_seconds)
    for number in (signal.SIGTERM, signal.SIGINT):
        # On a thread, because the handler may have interrupted this one while it held an event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=upkeep.stop).start())
    if metrics_port is not None:
        cluster = os.environ.get(names.CLUSTER_VARIABLE, "")
        metrics.serve(metrics_port, cluster, lambda: upkeep.joined and not store.disk.failing)
    listener.start()
    log.info("serving", id=server.id, address=server.address, chunks=len(store.chunks()))
    try:
        upkeep.run()
    finally:
        listener.stop(_GRACE_SECONDS)
        connection.close()


if __name__ == "__main__":
    main()
