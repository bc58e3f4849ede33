"""What the parts of the master's logic share, and the judgement of a chunk by who holds it."""

from collections.abc import Iterable
from random import Random
from typing import Literal, NamedTuple

from kubereduce.dfs.heartbeat import Source
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic.archive import Archive
from kubereduce.dfs.logic.chunktable import Holders
from kubereduce.dfs.logic.placement import Placement
from kubereduce.dfs.logic.roster import Member, Roster
from kubereduce.dfs.logic.settings import Settings
from kubereduce.dfs.messages import ChunkId, ServerId


class Verdict(NamedTuple):
    up: int  # copies that can be read now
    remedy: Literal["copy", "spread", "trim", None]


class World:
    def __init__(self, archive: Archive, settings: Settings, random: Random, now: float) -> None:
        self.archive = archive
        self.state = archive.state
        self.image = archive.state.image
        self.chunks = archive.state.chunks
        self.settings = settings
        self.random = random
        self.now = now
        self.roster = Roster(self.image, settings)
        self.members = self.roster.members
        self.changed: dict[ChunkId, None] = {}  # chunks whose holders have changed, for repair to look at
        self._placed_at: tuple[int, float] | None = None
        self._placement = Placement((), random)
        self._judged_at = -1
        self._verdicts: dict[Holders, Verdict] = {}

    def commit(self, changes: list[c.Change], request_id: bytes = b"") -> None:
        self.archive.record(c.Record(self.now, changes, request_id))
        for chunk, holders in self.chunks.freed:
            for server in holders:
                self.members[server].loose[chunk] = self.roster.uptime
        self.chunks.freed.clear()

    def adopt(self, server: ServerId, chunks: list[ChunkId]) -> None:
        """Takes a writer's word that newly committed chunks are on a server."""
        member = self.members[server]
        self.chunks.add_copies(server, chunks)
        member.claimed.update([chunk for chunk in chunks if member.loose.pop(chunk, None) is None])
        self.touch(chunks)

    def touch(self, chunks: Iterable[ChunkId]) -> None:
        self.changed.update(dict.fromkeys(chunks))

    def holders(self, chunk: ChunkId) -> list[Member]:
        return [self.members[server] for server in self.chunks.holders(chunk)]

    def source(self, chunk: ChunkId) -> Source:
        servers = [member.server for member in self.holders(chunk) if member.state == "up"]
        self.random.shuffle(servers)
        return Source(chunk, servers)

    def remnants(self, chunk: ChunkId) -> list[Member]:
        """Holders of corrupt copies. Each block may be sound in one of them."""
        return [
            member for member in self.members.values() if chunk in member.corrupt and member.state == "up"
        ]

    @property
    def placement(self) -> Placement:
        moment = self.roster.version, self.roster.uptime
        if moment != self._placed_at:
            self._placed_at = moment
            self._placement = Placement(
                (each for each in self.members.values() if each.writable), self.random
            )
        return self._placement

    def verdict(self, holders: Holders) -> Verdict:
        if self._judged_at != self.roster.version:
            self._judged_at, self._verdicts = self.roster.version, {}
        if holders not in self._verdicts:
            self._verdicts[holders] = self._judge([self.members[server] for server in holders])
        return self._verdicts[holders]

    def _judge(self, holders: list[Member]) -> Verdict:
        copies = self.settings.replication
        up = sum(member.state == "up" for member in holders)
        kept = keepers(holders)
        if not up:
            return Verdict(0, None)
        if len(kept) < copies:
            return Verdict(up, "copy" if self.placement.has_room_beside(holders) else None)
        if any(member.state == "silent" for member in holders):
            return Verdict(up, None)
        if self.placement.could_spread(kept, copies):
            return Verdict(up, "spread")
        return Verdict(up, "trim" if up > copies else None)


def keepers(holders: Iterable[Member]) -> list[Member]:
    """Those whose copies count. A silent server's do, so that a restart sets off no repairs."""
    return [member for member in holders if member.state != "dead" and not member.leaving]
