"""How safe the data is, and which servers it can do without."""

from collections import Counter

from kubereduce.dfs.logic.leases import obstacle
from kubereduce.dfs.logic.repair import Repairs
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.world import World, keepers
from kubereduce.dfs.status import Health, ServerHealth


class Census:
    def __init__(self, world: World) -> None:
        self._world = world
        self.by_copies: Counter[int] = Counter()
        self.misplaced = 0
        self._sole: set[Member] = set()  # hold the only readable copy of some chunk
        self._needed: set[Member] = set()  # hold a chunk that has too few copies on servers that stay
        settings, members = world.settings, world.members
        staying = sum(not member.draining for member in members.values())
        enough = max(min(settings.replication, staying), settings.quorum)
        draining = {id for id, member in members.items() if member.draining}
        unheard = [members[id] for id in draining if not members[id].reported]  # these may hold anything
        for ids, group in world.chunks.groups.items():
            up, remedy = world.verdict(ids)
            self.by_copies[up] += group.count
            self.misplaced += group.count * (remedy == "spread")
            if up == 1:
                self._sole.update(members[id] for id in ids if members[id].state == "up")
            if unheard or not draining.isdisjoint(ids):
                holders = [members[id] for id in ids]
                if sum(one.state == "up" and one.in_step for one in keepers(holders)) < enough:
                    self._needed.update(holders, unheard)
        self._restarting = any(
            member.state == "silent" and world.chunks.held[id] for id, member in members.items()
        )

    def is_drained(self, member: Member) -> bool:
        """A lease from before the drain may be for a chunk that is on its way to this server."""
        world = self._world
        return (
            member.draining
            and world.roster.settled
            and member not in self._needed
            and member.older_leases.isdisjoint(world.image.leases)
        )

    def may_restart(self, member: Member) -> bool:
        """With one copy of each chunk there is never a good time, so then any time will do."""
        world = self._world
        alone = member in self._sole and world.settings.replication > 1
        return member.state != "up" or (world.roster.settled and not alone and not self._restarting)


def health(world: World, repairs: Repairs) -> Health:
    census, settings, root = Census(world), world.settings, world.state.visible_root()
    members = sorted(world.members.values(), key=lambda member: (member.server.name, member.id))
    up = [member for member in members if member.state == "up"]
    problem = obstacle(world, world.placement)
    return Health(
        cluster=world.image.cluster,
        term=world.image.term,
        settled=world.roster.settled,
        writable=problem is None,
        problem=str(problem or ""),
        replication=settings.replication,
        chunk_size=settings.chunk_size,
        servers=[_of_server(world, census, member) for member in members],
        capacity=sum(member.capacity for member in up),
        free=sum(member.free for member in up),
        used=sum(member.used for member in up),
        files=root.files,
        size=root.size,
        trash_size=world.state.trash_size,
        chunks=len(world.chunks.live),
        missing=census.by_copies[0],
        under_replicated=sum(census.by_copies[copies] for copies in range(1, settings.replication)),
        last_copy=census.by_copies[1] if settings.replication > 1 else 0,
        misplaced=census.misplaced,
        corrupt_copies=sum(len(member.corrupt) for member in up),
        repairs_waiting=repairs.waiting,
        repairs_running=len(repairs.running),
        repairs_done=repairs.done,
        unknown_chunks=sum(member.unknown for member in up),
        foreign_servers=sorted(world.roster.foreign),
    )


def _of_server(world: World, census: Census, member: Member) -> ServerHealth:
    return ServerHealth(
        server=member.server,
        state=member.state,
        capacity=member.capacity,
        free=member.free,
        used=member.used,
        chunks=world.chunks.held[member.id],
        writable=member.writable,
        failing=member.failing,
        draining=member.draining,
        drained=census.is_drained(member),
        may_restart=census.may_restart(member),
    )


def departed(world: World) -> list[Member]:
    """Servers that nobody expects back. One that returns all the same is admitted like a new one."""
    roster = world.roster
    absent = [member for member in world.members.values() if member.state != "up"]
    census = Census(world) if any(member.draining for member in absent) else None
    return [
        member
        for member in absent
        if (census and census.is_drained(member))
        or (member.state == "dead" and roster.is_replaced(member))
        or roster.uptime - member.heard > world.settings.timing.forget_after
    ]
