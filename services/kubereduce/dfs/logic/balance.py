"""Moving chunks from crowded servers to empty ones, when nothing more urgent is going on.

A move is only a copy: trimming then takes the extra one from the most crowded holder that can be spared.
"""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest
from operator import itemgetter

from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.chunktable import Holders
from kubereduce.dfs.logic.placement import spread
from kubereduce.dfs.logic.repair import Repairs
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import ChunkId

# Chance alone makes servers differ this much, and a move takes a chunk away from the workers pinned to it.
TOLERANCE = 1.2
SLACK_CHUNKS = 8  # of full size
_TARGETS = 32
_PLANNED = 10_000


class Balancer:
    def __init__(self, world: World, repairs: Repairs) -> None:
        self._world = world
        self._repairs = repairs
        self._moves: list[tuple[ChunkId, Holders, Member]] = []
        self._version = -1
        self._planned_at = 0.0

    def tick(self) -> None:
        world, repairs, roster = self._world, self._repairs, self._world.roster
        restless = any(member.state == "silent" for member in world.members.values())
        if restless or not roster.settled or repairs.waiting or roster.version != self._version:
            self._moves, self._version, self._planned_at = [], roster.version, roster.uptime
        elif self._moves:
            self._moves = [move for move in self._moves if not self._start(*move)]
        elif repairs.running or any(member.to_trim for member in world.members.values()):
            self._planned_at = roster.uptime  # the counts have yet to show the last moves
        elif roster.uptime - self._planned_at >= world.settings.timing.balance_every:
            self._planned_at = roster.uptime
            self._moves = list(self._plan())

    def _start(self, chunk: ChunkId, holders: Holders, target: Member) -> bool:
        outdated = self._world.chunks.holders(chunk) != holders or chunk in self._repairs.running
        return outdated or self._repairs.start(chunk, target)

    def _plan(self) -> Iterator[tuple[ChunkId, Holders, Member]]:
        world = self._world
        roomy = [member for member in world.placement.members if member.free > member.capacity // 10]
        targets = sorted(roomy, key=Member.load)[:_TARGETS]
        slack = SLACK_CHUNKS * world.settings.chunk_size
        moved: Counter[Member] = Counter()  # in bytes

        def load(member: Member) -> float:
            return member.load(moved[member])

        def is_worth(source: Member, target: Member) -> bool:
            return source.state == "up" and source.load(moved[source] - slack) > load(target) * TOLERANCE

        def best_move(holders: Holders) -> tuple[Member, Member] | None:
            members = [world.members[server] for server in holders]
            for source in sorted(members, key=load, reverse=True):
                others = [member for member in members if member is not source and member.state == "up"]
                for target in targets:
                    if not is_worth(source, target):
                        break
                    if target not in members and spread([*others, target]) >= spread([*others, source]):
                        return source, target
            return None

        if not targets or not any(is_worth(member, targets[0]) for member in world.members.values()):
            return
        movable = {group for holders, group in world.chunks.groups.items() if best_move(holders)}
        for chunk, size in self._largest(world.chunks.within(movable)):
            holders = world.chunks.holders(chunk)
            if size <= slack and (move := best_move(holders)):  # a larger one would be moved back
                moved[move[0]] -= size
                moved[move[1]] += size
                targets.sort(key=load)
                yield chunk, holders, move[1]

    def _largest(self, chunks: list[ChunkId]) -> list[tree.Extent]:
        """Equals come in random order. A chunk that only a backup holds is taken to be full."""
        world = self._world
        world.random.shuffle(chunks)
        sizes = dict.fromkeys(chunks, world.settings.chunk_size)
        for place in (
            [world.state.root, *(item.node for item in world.image.trash.values())] if chunks else []
        ):
            for _, _, file in tree.files_in(place):
                sizes.update(extent for extent in tree.extents(file) if extent[0] in sizes)
        return nlargest(_PLANNED, sizes.items(), key=itemgetter(1))
