"""Starts a master: alone on SQLite, or as one of a set on etcd."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from kubereduce import heap, logs, names
from kubereduce.connect import from_environment
from kubereduce.errors import KubereduceError
from kubereduce.master.host import Host
from kubereduce.master.lifetime import Lifetime
from kubereduce.metrics import master as metrics
from kubereduce.sizes import parse_size
from kubereduce.store.interface import Deposed
from kubereduce.store.sqlite import SqliteStore


@click.command()
@click.option("--data", type=click.Path(path_type=Path), required=True, help="The folder for the store.")
@click.option("--address", required=True, help=f"This master's entry in ${names.MASTERS_VARIABLE}.")
@click.option("--listen", help="Where to listen, if not at the address.")
@click.option("--replication", type=click.IntRange(1), default=3)
@click.option("--chunk-size", type=parse_size, default="64Mi")
@click.option("--metrics-port", type=int)
@click.option("--etcd-peers", help="Each master's peer URL, in the masters' order. Without it, SQLite.")
@click.option("--etcd-listen", help="The URL at which etcd listens for its peers.")
@click.option("--etcd-quota", type=parse_size, help="The default is half of the volume, up to 8Gi.")
def main(
    data: Path,
    address: str,
    listen: str | None,
    replication: int,
    chunk_size: int,
    metrics_port: int | None,
    etcd_peers: str | None,
    etcd_listen: str | None,
    etcd_quota: int | None,
) -> None:
    logs.configure()
    heap.keep_trimmed()
    lifetime = Lifetime()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: lifetime.stop())
    with ExitStack() as cleanup:
        try:
            _check_writable(data)
            host = Host(address, from_environment(), replication, chunk_size, lifetime)
            if metrics_port is not None:
                cluster = os.environ.get(names.CLUSTER_VARIABLE, "")
                metrics.serve(metrics_port, cluster, lambda: host.status().ready)
            listen = listen or names.split_address(address)[1]
            if etcd_peers:
                peer_url = etcd_peers.split(",")[host.connection.masters.index(address)]
                _start_on_etcd(host, listen, data, peer_url, etcd_listen or peer_url, etcd_quota, cleanup)
            else:
                _start_on_sqlite(host, listen, data, cleanup)
        except Exception as error:
            lifetime.fail(error)
        # Python runs signal handlers on this thread alone, and another may be the one that is signalled.
        while not lifetime.ended.wait(0.2):
            pass
    # Neither way waits for threads, which may be stuck in calls. All that was acknowledged is durable.
    if isinstance(lifetime.failure, Deposed) and not lifetime.told_to_stop:
        os.execv(sys.executable, sys.orig_argv)  # after an exit, the kubelet would wait up to five minutes
    os._exit(lifetime.failure is not None)


def _start_on_sqlite(host: Host, listen: str, data: Path, cleanup: ExitStack) -> None:
    store = SqliteStore(data / "master.db")  # first, since its lock keeps us off a running master's socket
    cleanup.callback(store.close)
    host.listen(listen)
    host.lead(store, lease_held=lambda: True)
    host.report("")


def _start_on_etcd(
    host: Host,
    listen: str,
    data: Path,
    peer_url: str,
    peer_listen: str,
    quota: int | None,
    cleanup: ExitStack,
) -> None:
    from kubereduce.master.candidate import Candidate
    from kubereduce.master.member import Member

    tls = Path(os.environ[names.TLS_VARIABLE])
    candidate = Candidate(host, Member(data, tls, peer_url, peer_listen, quota))
    cleanup.callback(candidate.stop)
    host.listen(listen, candidate.routes())
    host.lifetime.spawn(candidate.run)


def _check_writable(data: Path) -> None:
    try:
        data.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=data).close()
    except OSError as error:
        raise KubereduceError(
            f"User {os.getuid()} cannot write to {data}: {error.strerror}. "
            "On Kubernetes, use a storage class that honours fsGroup, or give the volume to that user."
        ) from None


if __name__ == "__main__":
    main()
