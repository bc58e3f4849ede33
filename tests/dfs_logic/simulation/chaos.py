"""One seeded run: clients work while things break, then the faults stop and all must come right."""

from contextlib import ExitStack
from random import Random
from unittest.mock import patch

from kubereduce.dfs import messages as m
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.logic import archive, balance, merging, queries
from kubereduce.dfs.logic.settings import Timing
from kubereduce.dfs.status import Configure
from tests.dfs_logic.simulation.chunkserver import CORRUPT
from tests.dfs_logic.simulation.cluster import Cluster
from tests.dfs_logic.simulation.network import Call, Lost

# Short waits and small limits, so that a minute holds deaths, expiries, merges and checkpoints.
TIMING = Timing(silent_after=2.5, dead_after=5, lease=6, collect_after=1.5, balance_every=2, trash=12)
LIMITS = [(archive, "MIN_LOG_COST", 2000), (archive, "PIECE_BYTES", 400), (archive, "DELETES_A_STEP", 8)]
LIMITS += [(merging, "MIN_RUN", 3), (merging, "RETRY_SECONDS", 2), (balance, "SLACK_CHUNKS", 1)]
PATHS = ["/log", "/a", "/a/x", "/a/y", "/a/y/z", "/b", "/b/x", "/.scratch/j", "/.scratch/j/x"]
STORM_SECONDS = 30


def run(seed):
    random = Random(seed)
    servers, racks = random.randint(3, 6), random.randint(1, 3)
    nodes = [random.randrange(servers) for _ in range(servers)]
    layout = [(f"n{node}", f"r{node % racks}") for node in nodes]
    with ExitStack() as patches:
        for limit in LIMITS:
            patches.enter_context(patch.object(*limit))
        cluster = Cluster(layout, random.choice([1, 2, 3, 3, 3]), seed, TIMING, modelled=True)
        network = cluster.network
        network.trouble = random.choice([0, 0.02, 0.1])
        cluster.fetch_seconds = random.choice([0.05, 0.5, 2])
        processes = [_client(cluster) for _ in range(3)] + [_faults(cluster), _operator(cluster)]
        for process in processes:
            network.spawn(process)
        network.run(STORM_SECONDS)
        for process in processes:
            process.close()
        _recover(cluster)
    return cluster


def _recover(cluster):
    cluster.network.trouble = 0
    cluster.network.run(8)  # what was held up arrives, and what was scheduled happens
    cluster.network.cut_off.clear()
    for server in cluster.servers:
        server.full = server.failing = False
        server.start()
        server.scrub()
    cluster.draining = []
    cluster.configure()

    def is_well():
        health = cluster.health()
        return health.settled and not health.missing and cluster.flaw() is None

    cluster.run_until(is_well, limit=120, step=2)
    cluster.leader.crash()
    cluster.elect()  # and the store gives back the same namespace


def _ask(cluster, send):
    while True:
        try:
            return (yield Call("client", send, timeout=0.5))
        except Lost:
            continue


def _query(cluster, answer):
    return _ask(cluster, lambda reply: cluster.leader.serve(lambda: answer(cluster.leader.core), reply))


def _client(cluster):
    random = cluster.random
    while True:
        yield random.random() * 0.4
        try:
            if random.random() < 0.1:
                yield from _read(cluster)
            elif request := (yield from _request(cluster)):
                yield from _ask(cluster, lambda reply, sent=request: cluster.leader.change(sent, reply))
        except DFSError:
            pass


def _request(cluster):
    random = cluster.random
    path, other = random.choices(PATHS, k=2)
    flag, id = random.random() < 0.6, {"request_id": random.randbytes(8)}
    if random.random() < 0.4:
        return random.choice(
            [
                m.Rename(path, other, flag, **id),
                m.Copy([(path, other)], flag, **id),
                m.Remove([path], flag, random.random() < 0.5, **id),
                m.Undelete(path, **id),
                m.MakeFolders([path], **id),
            ]
        )
    chunks = yield from _write(cluster, random.randint(1, 3))
    if random.random() < 0.03:  # it dies, or stalls until its lease may have run out
        yield TIMING.lease + random.random() * 4
        if flag:
            return None
    if random.random() < 0.5:
        return m.Append("/log" if flag else path, chunks, **id)
    return m.Create([m.NewFile(path, chunks)], flag, **id)


def _write(cluster, count):
    chunks, avoid = [], []
    while len(chunks) < count:
        request = m.Allocate(1, cluster.random.choice(cluster.servers).node, avoid)
        (new,) = (yield from _query(cluster, lambda core, sent=request: core.leases.allocate(sent))).chunks
        if chunk := cluster.send(new, cluster.random.randint(1, 3)):
            chunks.append(chunk)
            yield cluster.random.random() * 0.2
        else:
            avoid = [*avoid, cluster.random.choice(new.chain)]
            yield from _query(cluster, lambda core, id=new.id: core.leases.end([id]))
    return chunks


def _read(cluster):
    request = m.Lookup([cluster.random.choice(PATHS)], chunks=True)
    (entry,) = (yield from _query(cluster, lambda core: queries.lookup(core.world, request))).entries
    for chunk in entry.chunks[:4] if entry else []:
        if chunk.servers and not cluster.read(chunk.id, chunk.servers[:1]):
            report = m.ReportBadCopy(chunk.id, chunk.servers[0])
            yield from _query(cluster, lambda core, sent=report: core.doubt(sent))


def _operator(cluster):
    """Adds servers, and drains one and destroys it as soon as the master says that it may."""
    random = cluster.random
    while True:
        yield 1 + random.random()
        if random.random() < 0.05:
            cluster.add_server(f"new{len(cluster.by_id)}", f"r{random.randrange(3)}")
        if not cluster.draining and len(cluster.servers) > 3 and random.random() < 0.1:
            cluster.draining = [random.choice(cluster.servers).name]
        wish, replies = Configure(cluster.racks, cluster.draining), []
        cluster.leader.serve(lambda sent=wish: cluster.leader.core.configure(sent), replies.append)
        yield 0.2
        listed = [each for reply in replies for each in reply.servers]
        for server in list(cluster.servers):
            staying = {each.server.name for each in listed if not each.draining}
            if len(staying) >= 3 and any(each.drained and each.server.id == server.id for each in listed):
                for chunk in list(server.disk):
                    cluster.check_deletion(server, chunk)
                server.wipe()
                cluster.servers.remove(server)
                cluster.draining = []


def _faults(cluster):
    random, network = cluster.random, cluster.network
    kinds = [_crash, _restart, _partition, _corrupt, _corrupt, _wipe, _sicken, _kill_leader, _depose_leader]
    kinds = random.sample(kinds, random.randint(2, len(kinds)))
    while True:
        yield random.random() * 4
        server = random.choice(cluster.servers)
        if mend := random.choice(kinds)(cluster, server):
            network.after(random.random() * 8, lambda m=mend, s=server: s in cluster.servers and m())
        if server.running and random.random() < 0.3:
            server.scrub()


def _crash(cluster, server):
    server.stop()
    return server.start


def _restart(cluster, server):
    server.stop(cleanly=True)
    return server.start


def _partition(cluster, server):
    rack = {node for node, rack in cluster.racks.items() if rack == cluster.racks[server.node]}
    nodes = cluster.random.choice([{server.node}, rack])
    cluster.network.cut_off |= nodes
    return lambda: cluster.network.cut_off.difference_update(nodes)


def _sicken(cluster, server):
    ailment = cluster.random.choice(["full", "failing"])
    setattr(server, ailment, True)
    return lambda: setattr(server, ailment, False)


def _can_lose(cluster, server, chunk):
    """No system survives the loss of every copy, so a chunk loses fewer than it is meant to have."""
    spare = any(other is not server for other in cluster.good_copies(chunk))
    return spare and cluster.faults[chunk] < cluster.settings.replication - 1


def _corrupt(cluster, server):
    for chunk in list(server.disk):
        if cluster.random.random() < 0.3 and _can_lose(cluster, server, chunk):
            server.disk[chunk] = CORRUPT
            cluster.faults[chunk] += 1
            if cluster.random.random() < 0.3:
                del server.disk[chunk]


def _wipe(cluster, server):
    garbage = cluster.world.state.is_garbage
    wanted = [chunk for chunk in server.disk if chunk in cluster.referred or not garbage(chunk)]
    if all(_can_lose(cluster, server, chunk) for chunk in wanted):
        cluster.faults.update(wanted)
        server.wipe()
    return server.start


def _kill_leader(cluster, server):
    leader = cluster.leader
    leader.crash()
    cluster.network.after(cluster.random.random() * 3, lambda: cluster.leader is leader and cluster.elect())


def _depose_leader(cluster, server):
    """The old leader has not noticed, and goes on giving orders."""
    cluster.network.after(cluster.random.random() * 8, cluster.leader.crash)
    cluster.elect()
