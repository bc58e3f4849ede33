"""Where a copy goes: to a rack that has none, else to a node that has none, else to any other server.

Among equals the choice is random, weighted by free space.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from random import Random

from kubereduce.dfs.logic.roster import Member


def spread(members: Collection[Member]) -> tuple[int, int]:
    """Of two sets of as many holders, the one with the greater spread is the safer."""
    return len({member.server.rack for member in members}), len({member.server.node for member in members})


class Placement:
    """The servers that take new chunks, at one moment."""

    def __init__(self, writable: Iterable[Member], random: Random) -> None:
        self.members = list(writable)
        self.nodes: dict[str, list[Member]] = {}
        self.racks: dict[str, list[Member]] = {}
        self._room: Counter[str] = Counter()
        self._random = random
        for member in self.members:
            self.nodes.setdefault(member.server.node, []).append(member)
            self.racks.setdefault(member.server.rack, []).append(member)
            self._room[member.server.rack] += member.free

    def chain(self, length: int, node: str) -> list[Member]:
        chain = [self._weighted(self.nodes[node])] if node in self.nodes else []
        while len(chain) < length and (member := self.pick(chain, chain)):
            chain.append(member)
        return chain

    def pick(self, kept: Sequence[Member], holders: Collection[Member]) -> Member | None:
        """The best server to join `kept`, which is not among `holders`."""
        racks = [member.server.rack for member in kept]
        if unused := [rack for rack in self.racks if rack not in racks]:
            (rack,) = self._random.choices(unused, [self._room[rack] for rack in unused])
            member = self._weighted(self.racks[rack])
            if member not in holders:
                return member
        nodes = [member.server.node for member in kept]
        ranks: dict[tuple[int, int], list[Member]] = {}
        for member in self.members:
            if member not in holders:
                rank = nodes.count(member.server.node), racks.count(member.server.rack)
                ranks.setdefault(rank, []).append(member)
        return self._weighted(ranks[min(ranks)]) if ranks else None

    def has_room_beside(self, holders: Iterable[Member]) -> bool:
        return len(self.members) > sum(member.writable for member in holders)

    def could_spread(self, kept: Collection[Member], copies: int) -> bool:
        """Whether `copies` copies could cover more racks or nodes than these do."""
        racks, nodes = {member.server.rack for member in kept}, {member.server.node for member in kept}
        return (len(racks) < copies and not self.racks.keys() <= racks) or (
            len(nodes) < copies and not self.nodes.keys() <= nodes
        )

    def _weighted(self, members: list[Member]) -> Member:
        return self._random.choices(members, [member.free for member in members])[0]
