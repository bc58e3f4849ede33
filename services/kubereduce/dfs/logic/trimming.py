"""Every order to delete a copy is decided here, at the moment when its server asks for orders."""

from itertools import islice

from kubereduce.dfs.logic.placement import spread
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.world import World, keepers
from kubereduce.dfs.messages import ChunkId

MAX_DELETES = 500  # of each kind in one reply; the server sends no heartbeat until they are done


def deletions(world: World, member: Member) -> list[ChunkId]:
    return _garbage(world, member) + _corrupt(world, member) + _extra(world, member)


def surplus(world: World, chunk: ChunkId) -> Member:
    """The holder whose copy would be missed least."""
    up = [member for member in world.holders(chunk) if member.state == "up"]

    def dispensable(member: Member) -> tuple[bool, tuple[int, int], float]:
        return member.leaving, spread([other for other in up if other is not member]), member.load()

    return max(up, key=dispensable)


def is_safe_without(world: World, chunk: ChunkId, member: Member) -> bool:
    others = [one for one in keepers(world.holders(chunk)) if one is not member and one.surely_holds(chunk)]
    return world.roster.settled and len(others) >= world.settings.replication


def _garbage(world: World, member: Member) -> list[ChunkId]:
    now = world.roster.uptime
    due = []
    for chunk, since in islice(member.loose.items(), MAX_DELETES):
        if now - since < world.settings.timing.collect_after:
            break
        due.append(chunk)
    garbage = []
    for chunk in due:
        del member.loose[chunk]
        if world.state.is_garbage(chunk):
            garbage.append(chunk)
        elif chunk in world.chunks.live:  # committed by a writer who did not know of this copy
            world.chunks.add_copies(member.id, [chunk])
            world.touch([chunk])
        else:
            member.loose[chunk] = now
    return garbage


def _corrupt(world: World, member: Member) -> list[ChunkId]:
    """Most of a corrupt copy is still good, so it stays until the chunk has all its copies elsewhere."""
    needless = (
        chunk
        for chunk in member.corrupt - member.fetching
        if world.state.is_garbage(chunk) or is_safe_without(world, chunk, member)
    )
    return list(islice(needless, MAX_DELETES))


def _extra(world: World, member: Member) -> list[ChunkId]:
    extra = []
    for _ in range(min(len(member.to_trim), MAX_DELETES)):
        chunk = member.to_trim.pop()
        world.touch([chunk])  # whatever is decided now, repair looks at it again
        wanted = world.verdict(world.chunks.holders(chunk)).remedy == "trim" and member.surely_holds(chunk)
        if wanted and surplus(world, chunk) is member and is_safe_without(world, chunk, member):
            member.used -= member.used // world.chunks.held[member.id]  # a guess, until its next heartbeat
            world.chunks.drop_copies(member.id, [chunk])
            extra.append(chunk)
    return extra
