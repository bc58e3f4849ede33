"""The file system's leader, as a machine that takes requests and the time, and gives replies and writes.

After each call, the caller commits `take_writes()` to the store. It passes a reply on only once those and
all earlier writes are durable: an order to delete must never outrun the record of why.
"""

from collections.abc import Iterable
from itertools import takewhile
from random import Random

from kubereduce.dfs import messages as m
from kubereduce.dfs.heartbeat import Heartbeat, Orders
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import health, heartbeats, namespace
from kubereduce.dfs.logic.archive import Archive, Writes
from kubereduce.dfs.logic.backups import Backups
from kubereduce.dfs.logic.balance import Balancer
from kubereduce.dfs.logic.leases import Leases, foreign_data
from kubereduce.dfs.logic.merging import Merger
from kubereduce.dfs.logic.repair import Repairs
from kubereduce.dfs.logic.settings import Settings
from kubereduce.dfs.logic.state import blank_image
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.paths import parse
from kubereduce.dfs.status import Configure, Health

LONGEST_TICK = 1.0  # seconds; a longer gap means that the master itself was stalled


class Core:
    def __init__(
        self, stored: Iterable[tuple[bytes, bytes]], settings: Settings, term: int, random: Random, now: float
    ) -> None:
        archive = Archive(stored, blank_image(random.randbytes(8).hex(), now))
        self.world = world = World(archive, settings, random, now)
        self.leases = Leases(world)
        self.repairs = Repairs(world)
        self.backups = Backups(world)
        self._balancer = Balancer(world, self.repairs)
        self._merger = Merger(world, self.leases)
        self._ticked = now
        world.commit([c.StartTerm(max(term, world.image.term + 1))])

    def take_writes(self) -> Writes:
        writes, self.world.archive.writes = self.world.archive.writes, {}
        return writes

    def tick(self, now: float) -> None:
        world = self.world
        world.roster.uptime += min(max(now - self._ticked, 0.0), LONGEST_TICK)
        world.now = self._ticked = now
        world.roster.refresh()
        for member in health.departed(world):
            world.commit([c.ForgetServer(member.id)])
            world.chunks.drop_copies(member.id, world.chunks.held_by(member.id))
            del world.members[member.id]
            world.roster.version += 1
        self._empty_old_trash()
        self.leases.expire()
        self.backups.tick()
        self.repairs.tick()
        self._balancer.tick()
        self._merger.tick()
        world.archive.tidy()

    def change(self, request: namespace.Request) -> None:
        world = self.world
        if world.state.has_done(request.request_id):
            return
        if error := foreign_data(world):
            raise error
        written = _written(request)
        self.leases.check(written)
        world.commit(namespace.plan(world.state, request), request.request_id)
        self.leases.forget(chunk.id for chunk in written)
        by_server: dict[m.ServerId, list[m.ChunkId]] = {}
        for chunk in written:
            for server in chunk.servers:
                by_server.setdefault(server, []).append(chunk.id)
        for server, chunks in by_server.items():
            if server in world.members:
                world.adopt(server, chunks)
        if isinstance(request, m.Append | m.Rename):
            self._merger.consider(parse(request.path if isinstance(request, m.Append) else request.target))

    def heartbeat(self, beat: Heartbeat) -> Orders:
        return heartbeats.answer(self.world, self.repairs, beat)

    def doubt(self, report: m.ReportBadCopy) -> None:
        """Only the server's own check condemns a copy: the fault may be the reader's."""
        if report.server in self.world.chunks.holders(report.chunk):
            self.world.members[report.server].to_verify.add(report.chunk)

    def configure(self, request: Configure) -> Health:
        image = self.world.image
        if (request.racks, sorted(request.draining)) != (image.racks, image.draining):
            self.world.commit([c.SetTopology(request.racks, sorted(request.draining))])
            self.world.roster.refresh()
        return self.health()

    def health(self) -> Health:
        return health.health(self.world, self.repairs)

    def _empty_old_trash(self) -> None:
        world, trash = self.world, self.world.image.trash
        horizon = world.now - world.settings.timing.trash
        if expired := list(takewhile(lambda id: trash[id].removed <= horizon, trash)):
            world.commit([c.Purge(expired)])


def _written(request: namespace.Request) -> list[m.Chunk]:
    if isinstance(request, m.Create):
        return [chunk for file in request.files for chunk in file.chunks]
    return request.chunks if isinstance(request, m.Append) else []
