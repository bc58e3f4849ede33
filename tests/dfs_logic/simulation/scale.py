"""Balance and repair time at scale: `python -m tests.dfs_logic.simulation.scale [RACKS [SERVERS_A_RACK]]`.

All waits are the defaults. A server copies 64 MiB a second, its default limit; links are not modelled.
"""

import statistics
import sys

from kubereduce.sizes import MIB
from tests.dfs_logic.simulation.chunkserver import FETCHES_AT_ONCE
from tests.dfs_logic.stage import Stage, racks

COPIES_A_SERVER = 300


def balance(dfs):
    counts = [len(server.disk) for server in dfs.servers if server.running]
    mean = statistics.mean(counts)
    return (
        f"{min(counts)} to {max(counts)} copies a server, mean {mean:.0f} ± {statistics.pstdev(counts):.0f}"
    )


def lose(dfs, what, servers):
    copies, began = sum(len(server.disk) for server in servers), dfs.network.now
    repairs = dfs.leader.core.repairs
    for server in servers:
        server.stop()
    noticed = dfs.run_until(lambda: repairs.running)
    dfs.run_until(lambda: not repairs.running and not repairs.waiting)
    took = dfs.network.now - began
    dfs.settle()
    print(
        f"{what} lost, {copies:,} copies ({copies / 16:,.0f} GiB): repair begins after {noticed:.0f} s "
        f"and ends after {took:.0f} s; then {balance(dfs)}"
    )


def main(rack_count=25, rack_size=40):
    dfs = Stage(racks(*[rack_size] * rack_count), chunk_size=64 * MIB)
    dfs.fetch_seconds = FETCHES_AT_ONCE
    for index in range(len(dfs.servers) * COPIES_A_SERVER // 3000):
        dfs.put(f"/{index}", 1000, size=1)
    dfs.settle()  # the balancer may be in the middle of a move
    print(
        f"{len(dfs.servers):,} servers, {dfs.health().chunks:,} chunks, each on three racks: {balance(dfs)}"
    )
    lose(dfs, "A server", dfs.servers[:1])
    lose(dfs, "A rack", dfs.servers[-rack_size:])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
