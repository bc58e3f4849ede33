"""Moving chunks from crowded servers to empty ones, when nothing more urgent is going on.

A move is only a copy: trimming then takes the extra one from the most crowded holder that can be spared.
"""

from collections import Counter
from collections.abc import Iterator

from kubereduce.dfs.logic.chunktable import Holders
from kubereduce.dfs.logic.placement import spread
from kubereduce.dfs.logic.repair import Repairs
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import ChunkId

# Chance alone makes servers differ this much, and a move takes a chunk away from the workers pinned to it.
TOLERANCE = 1.2
SLACK_CHUNKS = 8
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
        targets = sorted(roomy, key=world.load)[:_TARGETS]
        moved: Counter[Member] = Counter()

        def is_worth(source: Member, target: Member) -> bool:
            emptier = world.load(target, moved[target]) * TOLERANCE
            return source.state == "up" and world.load(source, moved[source] - SLACK_CHUNKS) > emptier

        def best_move(holders: Holders) -> tuple[Member, Member] | None:
            members = [world.members[server] for server in holders]
            for source in sorted(members, key=lambda member: -world.load(member, moved[member])):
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
        chunks = world.chunks.within(movable)
        for chunk in world.random.sample(chunks, min(len(chunks), _PLANNED)):
            holders = world.chunks.holders(chunk)
            if move := best_move(holders):
                moved[move[0]] -= 1
                moved[move[1]] += 1
                targets.sort(key=lambda member: world.load(member, moved[member]))
                yield chunk, holders, move[1]
