"""The chunkservers as the leader knows them: which answer, which take new chunks, and where they stand.

Times here are the leader's uptime, which stands still while it is paused: its own stall kills nobody.
"""

from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from kubereduce.dfs.heartbeat import Fetch
from kubereduce.dfs.logic.changes import Image
from kubereduce.dfs.logic.settings import Settings
from kubereduce.dfs.messages import ChunkId, Server, ServerId
from kubereduce.sizes import GIB

Liveness = Literal["up", "silent", "dead"]


@dataclass(eq=False, slots=True)
class Member:
    server: Server  # with its rack filled in
    heard: float  # or, if it never was, when the wait for it began
    state: Liveness = "silent"
    reported: bool = False  # to this leader
    in_step: bool = False  # its last heartbeat was taken in
    token: int = 0
    session: int = 0  # 0 when it must report afresh
    stopping: bool = False
    failing: bool = False
    draining: bool = False
    writable: bool = False
    capacity: int = 0
    free: int = 0
    used: int = 0
    corrupt: set[ChunkId] = field(default_factory=set)
    loose: dict[ChunkId, float] = field(default_factory=dict)  # copies that no file has, and since when
    unknown: int = 0
    # Copies that a writer says it made. A heartbeat must confirm them, at the latest the one after next.
    claimed: set[ChunkId] = field(default_factory=set)
    overdue: set[ChunkId] = field(default_factory=set)
    to_fetch: list[Fetch] = field(default_factory=list)
    fetching: set[ChunkId] = field(default_factory=set)
    deleting: list[ChunkId] = field(default_factory=list)  # ordered in the last reply, which may be lost
    to_trim: set[ChunkId] = field(default_factory=set)
    to_verify: set[ChunkId] = field(default_factory=set)
    older_leases: set[ChunkId] = field(default_factory=set)  # given before its drain began

    @property
    def id(self) -> ServerId:
        return self.server.id

    @property
    def leaving(self) -> bool:
        """Its copies can be read, but should be made elsewhere."""
        return self.draining or self.failing

    def load(self, more_bytes: int = 0) -> float:
        return (self.used + more_bytes) / max(self.capacity, 1)

    def surely_holds(self, chunk: ChunkId) -> bool:
        """Given that the table lists it as a holder."""
        return self.state == "up" and self.in_step and chunk not in self.claimed and chunk not in self.overdue


class Roster:
    def __init__(self, image: Image, settings: Settings) -> None:
        self.members: dict[ServerId, Member] = {}
        self.foreign: dict[str, float] = {}  # when each server of another file system last called
        self.uptime = 0.0
        self.version = 0  # rises with each change that bears on where copies belong
        self.settled = False  # every server has reported or been given up
        self._image = image
        self._settings = settings
        self.refresh()

    def refresh(self) -> None:
        for id in self._image.servers:
            self.update(id)
        if all(member.reported or member.state == "dead" for member in self.members.values()):
            self.settled = True
        horizon = self.uptime - self._settings.timing.dead_after
        self.foreign = {name: heard for name, heard in self.foreign.items() if heard > horizon}

    def start_over(self) -> None:
        """Asks every server for a new report, and repairs nothing until they are in."""
        for member in self.members.values():
            member.reported = member.in_step = False
            member.heard, member.session = self.uptime, 0
        self.settled = False
        self.foreign.clear()
        self.refresh()

    def update(self, id: ServerId) -> Member:
        server = self._image.servers[id]
        rack = self._image.racks.get(server.node) or server.rack or server.node
        server = replace(server, rack=rack)
        member = self.members.get(id)
        if member is None:
            member = self.members[id] = Member(server, self.uptime)
        state = self._liveness(member)
        draining = server.name in self._image.draining
        reserve = self._settings.chunk_size + min(member.capacity // 50, GIB)
        writable = state == "up" and not draining and not member.failing and member.free >= reserve
        if draining and not member.draining:
            member.older_leases = set(self._image.leases)
        if member.draining and not draining:  # it may have been removed just now: trust only a new report
            member.in_step, member.token, member.session = False, 0, 0
        new = server, state, draining, writable
        if new != (member.server, member.state, member.draining, member.writable):
            member.server, member.state, member.draining, member.writable = new
            self.version += 1
        return member

    def is_replaced(self, member: Member) -> bool:
        """Its pod is back with a blank disk, so there is nothing to wait for."""
        name = member.server.name
        return any(
            other.server.name == name and other.state == "up" and other.heard > member.heard
            for other in self.members.values()
        )

    def awaited(self) -> list[Member]:
        """Those that have not yet had the time to find this leader."""
        horizon = self.uptime - self._settings.timing.silent_after
        return [member for member in self.members.values() if not member.reported and member.heard > horizon]

    def _liveness(self, member: Member) -> Liveness:
        timing, quiet = self._settings.timing, self.uptime - member.heard
        if member.reported and not member.stopping and quiet < timing.silent_after:
            return "up"
        return "dead" if quiet >= timing.dead_after or self.is_replaced(member) else "silent"
