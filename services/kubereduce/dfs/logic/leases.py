"""New chunks: their ids, their chains, and the leases that keep them until they are committed."""

from collections.abc import Iterable

from kubereduce.dfs import messages as m
from kubereduce.dfs.errors import DFSError, InvalidRequest, LeaseExpired, NoSpace, NotReady
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic.placement import Placement
from kubereduce.dfs.logic.state import COUNTER_BITS, PREFIX_BITS
from kubereduce.dfs.logic.tree import MAX_CHUNK_BYTES
from kubereduce.dfs.logic.world import World


def foreign_data(world: World) -> DFSError | None:
    """A master that has lost its store must not start a second file system beside the first."""
    if world.roster.foreign and not world.image.ranges:
        return DFSError(
            f"The master has no record of the data on {', '.join(sorted(world.roster.foreign))}, which is "
            "left untouched. Bring back the masters' volumes, or run `kubereduce fs restore BACKUP`."
        )
    return None


def obstacle(world: World, placement: Placement) -> DFSError | None:
    """Why no chunk can be written on these servers now."""
    everywhere, needed = world.placement, world.settings.quorum
    if foreign := foreign_data(world):
        return foreign
    if len(placement.members) < needed:
        up = [member for member in world.members.values() if member.state == "up" and not member.leaving]
        full = sorted(member.server.name for member in up if not member.writable)
        restarting = sum(member.state == "silent" for member in world.members.values())
        if full and len(everywhere.members) + restarting < needed:
            return NoSpace(
                f"No space left in the file system: {', '.join(full)} {'is' if len(full) == 1 else 'are'} "
                "full. Remove files and run `kubereduce fs empty-trash`, or add chunkservers."
            )
        return NotReady(f"A write needs {needed} working chunkservers, and has {len(placement.members)}")
    if len(placement.racks) < min(needed, len(everywhere.racks)):
        return NotReady("A write needs two racks, and the writer reaches the chunkservers of only one")
    if len(placement.racks) < needed and world.roster.awaited():
        return NotReady("The chunkservers are still reporting to the master")
    return None


class Leases:
    """A new leader gives each stored lease a full term, so that a write outlives its master."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._prefix: int | None = None
        self._renewed = dict.fromkeys(sorted(world.image.leases), 0.0)  # the stalest first

    def allocate(self, request: m.Allocate) -> m.Allocated:
        world, settings = self._world, self._world.settings
        if not 0 <= request.count <= m.MAX_BATCH:
            raise InvalidRequest(f"One request may ask for at most {m.MAX_BATCH:,} chunks")
        if not request.count:
            return m.Allocated([], {}, settings.chunk_size)
        placement = world.placement
        if request.avoid:
            placement = Placement(
                (one for one in placement.members if one.id not in request.avoid), world.random
            )
        if error := obstacle(world, placement):
            raise error
        chunks: list[m.NewChunk] = []
        servers: dict[m.ServerId, m.Server] = {}
        for id in self.take(request.count):
            if not (request.together and chunks):
                chain = {one.id: one.server for one in placement.chain(settings.replication, request.node)}
                servers |= chain
            chunks.append(m.NewChunk(id, list(chain)))
        return m.Allocated(chunks, servers, settings.chunk_size)

    def take(self, count: int) -> range:
        """The prefix is random, so ids differ even from those of a store that was lost."""
        world, ranges = self._world, self._world.image.ranges
        while self._prefix is None or ranges.get(self._prefix, 0) + count > 1 << COUNTER_BITS:
            prefix = world.random.randrange(1, 1 << PREFIX_BITS)
            self._prefix = None if prefix in ranges else prefix
        first = (self._prefix << COUNTER_BITS) + ranges.get(self._prefix, 0)
        world.commit([c.Lease(first, count)])
        self.renew(range(first, first + count))
        return range(first, first + count)

    def renew(self, chunks: Iterable[m.ChunkId]) -> None:
        """Ids that have no lease are passed over: their commit may have overtaken this request."""
        for chunk in chunks:
            if chunk in self._world.image.leases:
                self._renewed.pop(chunk, None)
                self._renewed[chunk] = self._world.roster.uptime

    def end(self, chunks: Iterable[m.ChunkId]) -> None:
        if leased := [chunk for chunk in chunks if chunk in self._world.image.leases]:
            self._world.commit([c.EndLeases(leased)])
            self.forget(leased)

    def forget(self, chunks: Iterable[m.ChunkId]) -> None:
        for chunk in chunks:
            self._renewed.pop(chunk, None)

    def expire(self) -> None:
        horizon = self._world.roster.uptime - self._world.settings.timing.lease
        expired = []
        for chunk, renewed in self._renewed.items():
            if renewed > horizon:
                break
            expired.append(chunk)
        self.end(expired)

    def check(self, chunks: list[m.Chunk]) -> None:
        """Refuses a commit of chunks that may be gone."""
        world = self._world
        if len(chunks) > m.MAX_FILE_CHUNKS:
            raise InvalidRequest(f"A file or a request may have at most {m.MAX_FILE_CHUNKS:,} chunks")
        if len({chunk.id for chunk in chunks}) < len(chunks):
            raise InvalidRequest("A new chunk may be committed only once")
        for chunk in chunks:
            if not 0 < chunk.size <= MAX_CHUNK_BYTES:
                raise InvalidRequest(f"A chunk holds from 1 to {MAX_CHUNK_BYTES:,} bytes, not {chunk.size:,}")
            if chunk.id not in world.image.leases:
                raise LeaseExpired("The writer was out of touch for too long, and its data was not kept")
        for servers in {frozenset(chunk.servers) for chunk in chunks}:
            if len(servers) < world.settings.quorum:
                raise InvalidRequest(f"A chunk must be on {world.settings.quorum} servers to be committed")
            if all(id not in world.members or world.members[id].state == "dead" for id in servers):
                raise LeaseExpired("The chunkservers that took part of this write are all gone")
