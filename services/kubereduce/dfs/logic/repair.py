"""Making the copies that are missing or misplaced, the most endangered chunks first, a few at a time."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kubereduce.dfs.heartbeat import Fetch, Source
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.trimming import surplus
from kubereduce.dfs.logic.world import World, keepers
from kubereduce.dfs.messages import ChunkId, ServerId
from kubereduce.sizes import MIB

QUEUE_BYTES = 512 * MIB  # ordered to or from one server at a time
RETRY_SECONDS = 2.0
SALVAGE_SECONDS = 600.0  # between tries to piece a chunk together from the same corrupt copies
_MISSES = 50  # chunks whose servers are busy, after which a pass gives up


class _Transfer(NamedTuple):
    source: Member
    target: Member


class Repairs:
    def __init__(self, world: World) -> None:
        self.running: dict[ChunkId, _Transfer] = {}
        self.done = 0
        self.limit = min(max(QUEUE_BYTES // world.settings.chunk_size, 4), 64)
        self._world = world
        self._queues: dict[int, dict[ChunkId, None]] = {}  # by urgency; 1 is the most urgent
        self._resting: dict[ChunkId, float] = {}  # after a failure
        self._serving: Counter[ServerId] = Counter()
        self._salvaged: dict[tuple[ChunkId, int], float] = {}  # when, from that many copies
        self._surveyed_at = -1

    @property
    def waiting(self) -> int:
        return len(self._resting) + sum(map(len, self._queues.values()))

    def tick(self) -> None:
        world = self._world
        if not world.roster.settled:
            world.changed.clear()  # the first survey finds them
            return
        if self._surveyed_at != world.roster.version:
            self._survey()
        rested = [chunk for chunk, until in self._resting.items() if until <= world.roster.uptime]
        for chunk in rested:
            del self._resting[chunk]
        world.touch(rested)
        self._salvage()
        self.dispatch(_MISSES + len(world.members))

    def dispatch(self, misses: int = _MISSES) -> None:
        world = self._world
        if self._surveyed_at != world.roster.version:
            return
        changed, world.changed = world.changed, {}
        self._sort(changed)
        for urgency in sorted(self._queues):
            queue, handled = self._queues[urgency], []
            for chunk in queue:
                if self._order(chunk):
                    handled.append(chunk)
                elif not (misses := misses - 1):
                    break
            for chunk in handled:
                del queue[chunk]
            if queue:
                return
            del self._queues[urgency]

    def start(self, chunk: ChunkId, target: Member) -> bool:
        """False if the servers are too busy."""
        if len(target.to_fetch) + len(target.fetching) >= self.limit:
            return False
        sources = self._world.source(chunk).servers or [each.server for each in self._world.remnants(chunk)]
        sources.sort(key=lambda server: self._serving[server.id])
        if self._serving[sources[0].id] >= self.limit:
            return False
        self._serving[sources[0].id] += 1
        self.running[chunk] = _Transfer(self._world.members[sources[0].id], target)
        target.to_fetch.append(Fetch(chunk, [Source(chunk, sources)]))
        return True

    def fetch_ended(self, member: Member, chunk: ChunkId) -> None:
        world, transfer = self._world, self.running.get(chunk)
        if transfer is None or transfer.target is not member:
            return
        self._finish(chunk)
        if member.id in world.chunks.holders(chunk):
            self.done += 1
        elif chunk in world.chunks.live:
            transfer.source.to_verify.add(chunk)
            self._resting[chunk] = world.roster.uptime + RETRY_SECONDS

    def _finish(self, chunk: ChunkId) -> None:
        self._serving[self.running.pop(chunk).source.id] -= 1
        self._world.touch([chunk])

    def _salvage(self) -> None:
        world, now = self._world, self._world.roster.uptime
        self._salvaged = {key: at for key, at in self._salvaged.items() if now - at < SALVAGE_SECONDS}
        for chunk in {chunk for member in world.members.values() for chunk in member.corrupt}:
            readable = world.verdict(world.chunks.holders(chunk)).up
            if readable or chunk not in world.chunks.live or chunk in self.running:
                continue
            remnants = len(world.remnants(chunk))
            if remnants and (chunk, remnants) not in self._salvaged:
                target = world.placement.pick([], [])
                if target and self.start(chunk, target):
                    self._salvaged[chunk, remnants] = now

    def _survey(self) -> None:
        world = self._world
        self._surveyed_at = world.roster.version
        for chunk, (_, target) in list(self.running.items()):
            if target.state != "up":
                target.to_fetch = [fetch for fetch in target.to_fetch if fetch.chunk != chunk]
                self._finish(chunk)
        self._queues, world.changed = {}, {}
        ailing = {group for holders, group in world.chunks.groups.items() if world.verdict(holders).remedy}
        self._sort(world.chunks.within(ailing))

    def _sort(self, chunks: Iterable[ChunkId]) -> None:
        world, copies = self._world, self._world.settings.replication
        for chunk in chunks:
            for queue in self._queues.values():
                queue.pop(chunk, None)
            up, remedy = world.verdict(world.chunks.holders(chunk))
            if remedy is None or chunk in self.running or chunk in self._resting:
                continue
            if remedy == "trim":
                surplus(world, chunk).to_trim.add(chunk)
            else:
                self._queues.setdefault(min(up, copies) if remedy == "copy" else copies + 1, {})[chunk] = None

    def _order(self, chunk: ChunkId) -> bool:
        """Whether the chunk may leave its queue."""
        world = self._world
        if world.verdict(world.chunks.holders(chunk)).remedy not in ("copy", "spread"):
            return True
        holders = world.holders(chunk)
        target = world.placement.pick(keepers(holders), holders)
        return target is None or self.start(chunk, target)
