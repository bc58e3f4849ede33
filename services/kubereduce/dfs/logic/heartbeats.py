"""The master's side of the heartbeat: learn what a server holds, and hand it its orders."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubereduce.dfs.errors import WrongCluster
from kubereduce.dfs.heartbeat import Heartbeat, Orders
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import trimming
from kubereduce.dfs.logic.repair import Repairs
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import ChunkId, unpack_ids


def answer(world: World, repairs: Repairs, beat: Heartbeat) -> Orders:
    member = _admit(world, beat)
    image, roster = world.image, world.roster
    expected = beat.token != 0 and beat.token == member.token
    known = beat.session != 0 and beat.session == member.session
    member.in_step = expected and (known or beat.report is not None)
    member.token = world.random.randrange(1, 1 << 62)
    member.stopping = beat.stopping or (member.stopping and not member.in_step)
    if not member.in_step:
        roster.update(member.id)
        return Orders(image.cluster, image.term, member.token, interval=0.0, send_report=not known)

    if image.servers[member.id] != beat.server:
        world.commit([c.SetServer(beat.server)])
    if beat.report is not None or member.failing != beat.failing:
        roster.version += 1
    if beat.report is not None:
        member.session = member.token
    _learn(world, member, beat)
    roster.update(member.id)
    interval = world.settings.timing.heartbeat
    nothing = Orders(image.cluster, image.term, member.token, interval, session=member.session)
    if beat.stopping:
        return nothing

    ended, member.fetching = member.fetching.difference(beat.fetching), set(beat.fetching)
    for chunk in sorted(ended):
        repairs.fetch_ended(member, chunk)
    if ended:
        repairs.dispatch()
    fetch, member.to_fetch = member.to_fetch, []
    member.fetching.update(order.chunk for order in fetch)
    verify, member.to_verify = sorted(member.to_verify), set()
    delete = member.deleting = trimming.deletions(world, member)
    if len(delete) >= trimming.MAX_DELETES:
        interval = 0.0
    return replace(nothing, interval=interval, delete=delete, fetch=fetch, verify=verify)


def _admit(world: World, beat: Heartbeat) -> Member:
    server, image = beat.server, world.image
    if beat.cluster and beat.cluster != image.cluster:
        world.roster.foreign[server.name] = world.roster.uptime
        raise WrongCluster(
            f"{server.name} holds the data of file system {beat.cluster}, and this master serves "
            f"{image.cluster}. If the masters' volumes were lost, run `kubereduce fs restore BACKUP`."
        )
    world.roster.foreign.pop(server.name, None)
    if beat.term > image.term:
        # Either the store was restored, or there is a later leader, and then this commit fails.
        world.commit([c.StartTerm(beat.term + 1)])
    if server.id not in world.members:
        world.commit([c.SetServer(server)])
        return world.roster.update(server.id)
    return world.members[server.id]


def _learn(world: World, member: Member, beat: Heartbeat) -> None:
    member.heard, member.reported, member.failing = world.roster.uptime, True, beat.failing
    member.capacity, member.free, member.used = beat.capacity, beat.free, beat.used
    member.corrupt = set(beat.corrupt)
    ordered, member.deleting = set(member.deleting), []
    if beat.report is None:
        undeleted = ordered.difference(beat.removed, beat.corrupt)
        added, removed = [*beat.added, *undeleted], beat.removed
        world.touch(chunk for chunk in added if chunk not in member.claimed and chunk not in member.overdue)
        _add(world, member, added)
        unconfirmed = (member.claimed | member.overdue).difference(added)
    else:
        believed = {*world.chunks.held_by(member.id), *member.loose, *member.claimed}
        believed.difference_update(unpack_ids(beat.report) if believed else ())
        member.unknown = 0
        _add(world, member, unpack_ids(beat.report))
        removed, unconfirmed = sorted(believed - member.claimed), believed
    removed = [*removed, *sorted(member.overdue & unconfirmed)]
    member.overdue, member.claimed = (member.claimed & unconfirmed).difference(removed), set()
    world.chunks.drop_copies(member.id, removed)
    for chunk in removed:
        member.loose.pop(chunk, None)
    world.touch(chunk for chunk in removed if chunk in world.chunks.live)


def _add(world: World, member: Member, chunks: Iterable[ChunkId]) -> None:
    for chunk in world.chunks.add_copies(member.id, chunks):
        if world.state.was_allocated(chunk):
            member.loose.setdefault(chunk, world.roster.uptime)
        else:
            member.unknown += 1
