"""The master's speed and memory, as three masters on etcd: python -m benchmarks.master [FILES]

Calls go over mutual TLS, in batches. Each file has one chunk with three copies. The chunkservers are
stand-ins that send real heartbeats and reports but store no bytes, so a create is its two calls to the
master.
"""

import json
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import psutil

from kubereduce.dfs import messages as m
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.heartbeat import Orders
from kubereduce.dfs.ledger import Ledger
from kubereduce.errors import KubereduceError
from kubereduce.rpc import files
from kubereduce.rpc.authority import issue
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.methods import Role
from tests.e2e.masters import Masters, until

BATCH = 1000
CALLERS = 4
SERVERS = 4
LOOKUPS = 300_000


class StandIns:
    def __init__(self, masters: Masters) -> None:
        self.connection = Connection(masters.addresses, issue(masters.authority, Role.CHUNKSERVER))
        servers = [
            m.Server(f"{n:016x}", f"server-{n}", "", f"node-{n}", f"rack-{n % 2}") for n in range(SERVERS)
        ]
        self.ledgers = {server.id: Ledger(server, "", 0, ()) for server in servers}
        self.lock = threading.Lock()
        self.stopped = threading.Event()
        for ledger in self.ledgers.values():
            threading.Thread(target=self.beat, args=(ledger,), daemon=True).start()

    def store(self, chunks: list[m.NewChunk]) -> None:
        with self.lock:
            for chunk in chunks:
                for server in chunk.chain:
                    self.ledgers[server].stored(chunk.id)

    def beat(self, ledger: Ledger) -> None:
        wait = 0.0
        while not self.stopped.wait(wait):
            with self.lock:
                beat = ledger.heartbeat(capacity=2**40, free=2**39, used=0)
            wait = 0.2
            with suppress(KubereduceError):
                reply = self.connection.call(files.HEARTBEAT, beat, 30 if beat.report else 3, patience=0)
                with self.lock:
                    if orders := ledger.accept(reply):
                        self.obey(ledger, orders)
                        wait = orders.interval

    @staticmethod
    def obey(ledger: Ledger, orders: Orders) -> None:
        for chunk in orders.delete:
            ledger.deleted(chunk)
        for fetch in orders.fetch:
            ledger.stored(fetch.chunk)
            ledger.fetch_ended(fetch.chunk)


def path_of(number: int) -> str:
    return f"/data/day={number // 10_000:04}/part-{number % 10_000:05}.txt"


def rate(work, count: int) -> float:
    began = time.monotonic()
    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(work, range(0, count, BATCH)))
    return count / (time.monotonic() - began)


def measure(masters: Masters, stand_ins: StandIns, count: int) -> list[tuple[str, str, str]]:
    call = Client(masters.connection).call

    def create(first: int) -> None:
        chunks = call(files.ALLOCATE, m.Allocate(BATCH, together=True)).chunks
        stand_ins.store(chunks)
        new = [m.NewFile(path_of(first + n), [m.Chunk(it.id, 4096, it.chain)]) for n, it in enumerate(chunks)]
        call(files.CREATE, m.Create(new))

    def look_up(_: int) -> None:
        paths = [path_of(random.randrange(count)) for _ in range(BATCH)]
        assert all(
            len(entry.chunks[0].servers) >= 3 for entry in call(files.LOOKUP, m.Lookup(paths, True)).entries
        )

    def is_whole() -> bool:
        health = masters.health()
        return health.settled and health.writable and not health.missing + health.under_replicated

    def memory(index: int) -> int:
        return psutil.Process(masters.processes[index].pid).memory_info().rss

    until(lambda: sum(each.state == "up" for each in masters.health().servers) == SERVERS)
    leader, term = masters.leader(), masters.health().term
    idle = {index: memory(index) for index in masters.processes}
    creates = rate(create, count)
    look_ups = rate(look_up, min(count, LOOKUPS))
    assert masters.health().term == term, "the load caused an election"
    grown = memory(leader) - idle[leader]

    masters.kill(leader)
    killed = time.monotonic()
    until(is_whole)
    whole = time.monotonic() - killed
    heir = masters.leader()
    lines = masters.log(heir).splitlines()
    (loaded,) = [json.loads(line) for line in lines if "namespace loaded" in line]
    assert loaded["files"] == count
    return [
        ("creates a second", f"{creates:,.0f}", "5,000"),
        ("look-ups a second, with locations", f"{look_ups:,.0f}", "20,000"),
        ("bytes a file, after the creates", f"{grown / count:.0f}", "300"),
        ("bytes a file, after a load", f"{(memory(heir) - idle[heir]) / count:.0f}", "300"),
        ("seconds to load", f"{loaded['seconds']:.1f}", "10"),
        ("seconds from kill -9 until all copies are known", f"{whole:.1f}", ""),
    ]


def main(count: int = 1_000_000) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        redirect_stdout(StringIO()),
        Masters(Path(folder)) as masters,
    ):
        masters.start(0, 1, 2)
        masters.wait_until_ready()
        stand_ins = StandIns(masters)
        try:
            rows = measure(masters, stand_ins, count // BATCH * BATCH)
        finally:
            stand_ins.stopped.set()
    print(f"| {count:,} files | measured | target |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
