"""A whole file system in one process, with what must hold at each deletion and once it is left in peace."""

from collections import Counter
from itertools import count
from random import Random

from kubereduce.dfs import messages as m
from kubereduce.dfs.logic.settings import Settings, Timing
from kubereduce.dfs.status import Configure
from tests.dfs_logic.simulation.chunkserver import CORRUPT, Chunkserver
from tests.dfs_logic.simulation.leader import Leader
from tests.dfs_logic.simulation.model import Model
from tests.dfs_logic.simulation.network import Network


class Cluster:
    """`layout` has each server's node and rack. A chunk holds a tuple of records, one a byte."""

    def __init__(self, layout, replication=3, seed=0, timing=None, chunk_size=32, modelled=False):
        self.random = Random(seed)
        self.network = Network(self.random)
        self.settings = Settings(replication, chunk_size, timing or Timing())
        self.fetch_seconds = 0.2
        self.store = {}
        self.model = Model() if modelled else None  # this, `referred` and `leased`: as of the last commit
        self.referred, self.leased = set(), set()
        self.contents = {}
        self.faults = Counter()  # copies of each chunk that were destroyed
        self.racks, self.draining = {}, []
        self.servers, self.by_id = [], {}
        self.records = count()
        self._numbers = count()
        self.elect()
        for node, rack in layout:
            self.add_server(node, rack)
        self.configure()
        self.run_until(lambda: sum(each.state == "up" for each in self.world.members.values()) == len(layout))

    @property
    def world(self):
        return self.leader.world

    def elect(self):
        self.leader = Leader(self)

    def add_server(self, node, rack, chunks=10_000):
        self.racks = self.racks | {node: rack}
        server = Chunkserver(self, f"s{next(self._numbers)}", node, chunks * self.settings.chunk_size)
        self.servers.append(server)
        server.start()
        return server

    def call(self, answer):
        """Asks the leader, past the network's troubles."""
        results = []
        self.leader.serve(lambda: answer(self.leader.core), results.append)
        self.run_until(lambda: results, step=0.05)
        if isinstance(results[0], Exception):
            raise results[0]
        return results[0]

    def configure(self):
        return self.call(lambda core: core.configure(Configure(self.racks, self.draining)))

    def health(self):
        return self.leader.core.health()

    def run_until(self, condition, limit=300, step=0.5):
        """The simulated seconds that it took."""
        start = self.network.now
        while not condition():
            assert self.network.now - start < limit, f"it never came about: {self.health()}"
            self.network.run(step)
        return self.network.now - start

    def send(self, new, size):
        """Writes a chunk down its chain; None if that breaks."""
        content = self.contents[new.id] = tuple(next(self.records) for _ in range(size))
        stored = all((server := self._server(id)) and server.store(new.id, content) for id in new.chain)
        return m.Chunk(new.id, size, new.chain) if stored else None

    def read(self, chunk, ids):
        for id in ids:
            if (server := self._server(id)) and server.reachable and server.disk.get(chunk):
                return server.disk[chunk]
        return None

    def good_copies(self, chunk):
        return [server for server in self.servers if server.disk.get(chunk, CORRUPT) is not CORRUPT]

    def check_deletion(self, server, chunk):
        """A deletion leaves a full set of copies, less only those that faults took."""
        assert chunk not in self.leased, f"{server.name} deleted {chunk:x} from under its writer"
        if chunk in self.referred:
            left = sum(other is not server for other in self.good_copies(chunk))
            enough = max(1, self.settings.replication - self.faults[chunk])
            assert left >= enough, f"{server.name} deleted live chunk {chunk:x}, which left {left} copies"

    def flaw(self):
        """By the disks themselves, how the cluster differs from one in perfect order; None if it does not."""
        servers = [server for server in self.servers if server.running]
        copies = min(self.settings.replication, len(servers))
        racks = min(copies, len({self.racks[server.node] for server in servers}))
        nodes = min(copies, len({server.node for server in servers}))
        holders = {chunk: [] for chunk in self.world.chunks.live}
        for server in servers:
            for chunk, content in server.disk.items():
                if content is CORRUPT or chunk not in holders:
                    return f"{server.name} has a corrupt or needless copy of {chunk:x}"
                holders[chunk].append(server.node)
        for chunk, held in holders.items():
            if (len(held), len(set(held)), len({self.racks[node] for node in held})) != (
                copies,
                nodes,
                racks,
            ):
                return f"{chunk:x} is on {held}"
        return None

    def settle(self, limit=300):
        return self.run_until(lambda: self.flaw() is None, limit)

    def _server(self, id):
        server = self.by_id[id]
        return server if server.id == id else None
