"""A simulated cluster with a client's verbs, for tests that tell one story."""

from kubereduce.dfs import messages as m
from kubereduce.dfs.logic import queries
from tests.dfs_logic.simulation.cluster import Cluster


def racks(*sizes):
    """A layout with one server on each node."""
    return [(f"n{rack}-{node}", f"r{rack}") for rack, size in enumerate(sizes) for node in range(size)]


class Stage(Cluster):
    def do(self, request):
        return self.call(lambda core: core.change(request))

    def ask(self, query, request):
        return self.call(lambda core: query(core.world, request))

    def allocate(self, count=1, **options):
        return self.call(lambda core: core.leases.allocate(m.Allocate(count, **options))).chunks

    def write(self, count=1, size=None, **options):
        return [self.send(new, size or self.settings.chunk_size) for new in self.allocate(count, **options)]

    def put(self, path, count=1, size=None, overwrite=False, **options):
        chunks = self.write(count, size, **options)
        self.do(m.Create([m.NewFile(path, chunks)], overwrite))
        return chunks

    def stat(self, path):
        return self.ask(queries.lookup, m.Lookup([path], chunks=True)).entries[0]

    def cat(self, path):
        return [record for chunk in self.stat(path).chunks for record in self.read(chunk.id, chunk.servers)]

    def ls(self, path="/"):
        return [entry.path for entry in self.ask(queries.listing, m.List(path, recursive=True)).entries]

    def fsck(self, path="/"):
        return self.ask(queries.check, m.Check(path))

    def backup(self, saved=True):
        piece = self.call(lambda core: core.backups.read(m.ReadBackup()))
        data = piece.data
        while len(data) < piece.total:
            rest = m.ReadBackup(piece.id, len(data))
            data += self.call(lambda core, rest=rest: core.backups.read(rest)).data
        if saved:
            self.call(lambda core: core.backups.saved(m.BackupSaved(piece.id)))
        return data

    def restore(self, data):
        id = self.random.randbytes(4).hex()
        for offset in range(0, len(data), 100):
            piece = m.BackupPiece(id, offset, data[offset : offset + 100], len(data))
            self.call(lambda core, piece=piece: core.backups.restore(piece))

    def wait(self, seconds):
        self.network.run(seconds)

    def jump(self, seconds):
        """Sets the wall clock forward, without living through the time."""
        self.network.jump(seconds)
        self.wait(1)

    def fail_over(self):
        self.leader.crash()
        self.elect()
        self.run_until(lambda: not self.world.roster.awaited())

    def about(self, server):
        return next(each for each in self.health().servers if each.server.id == server.id)

    def copies(self):
        return sum(len(server.disk) for server in self.servers)

    def fetched(self):
        return sum(server.fetched for server in self.servers)
