"""The live chunks: how many files refer to each, and which servers hold a good copy.

Chunks on the same servers share one Group. That keeps a chunk to one dict entry, and lets health be judged
once for each group and not for each chunk.
"""

from collections import Counter
from collections.abc import Container, Iterable

from kubereduce.dfs.messages import ChunkId, ServerId

Holders = tuple[ServerId, ...]  # sorted


class Group:
    __slots__ = ("count", "holders")

    def __init__(self, holders: Holders) -> None:
        self.holders = holders
        self.count = 0


class ChunkTable:
    def __init__(self) -> None:
        self.live: dict[ChunkId, Group] = {}
        self.groups: dict[Holders, Group] = {}
        self.held: Counter[ServerId] = Counter()
        self.freed: list[tuple[ChunkId, Holders]] = []  # for the collector to take
        self.operations = 0  # a measure of how long the changes so far would take to replay
        self._shared: dict[ChunkId, int] = {}  # references beyond the first

    def refer(self, chunks: Iterable[ChunkId]) -> None:
        nowhere = self._group(())
        for chunk in chunks:
            self.operations += 1
            if chunk in self.live:
                self._shared[chunk] = self._shared.get(chunk, 0) + 1
            else:
                self.live[chunk] = nowhere
                nowhere.count += 1
        self._prune(nowhere)

    def release(self, chunks: Iterable[ChunkId]) -> None:
        for chunk in chunks:
            self.operations += 1
            others = self._shared.pop(chunk, 0)
            if others > 1:
                self._shared[chunk] = others - 1
            elif not others:
                group = self.live.pop(chunk)
                group.count -= 1
                self._prune(group)
                for server in group.holders:
                    self.held[server] -= 1
                self.freed.append((chunk, group.holders))

    def holders(self, chunk: ChunkId) -> Holders:
        group = self.live.get(chunk)
        return group.holders if group else ()

    def add_copies(self, server: ServerId, chunks: Iterable[ChunkId]) -> list[ChunkId]:
        """Returns those of the chunks that are not live."""
        return self._regroup(server, chunks, holds=True)

    def drop_copies(self, server: ServerId, chunks: Iterable[ChunkId]) -> None:
        self._regroup(server, chunks, holds=False)

    def held_by(self, server: ServerId) -> list[ChunkId]:
        if not self.held[server]:
            return []
        return self.within({group for holders, group in self.groups.items() if server in holders})

    def within(self, groups: Container[Group]) -> list[ChunkId]:
        return [chunk for chunk, group in self.live.items() if group in groups] if groups else []

    def _regroup(self, server: ServerId, chunks: Iterable[ChunkId], holds: bool) -> list[ChunkId]:
        moves: dict[Group, Group] = {}
        absent = []
        moved = 0
        for chunk in chunks:
            old = self.live.get(chunk)
            if old is None:
                absent.append(chunk)
                continue
            new = moves.get(old)
            if new is None:
                others = [holder for holder in old.holders if holder != server]
                new = moves[old] = self._group(tuple(sorted([*others, server]) if holds else others))
            if new is not old:
                self.live[chunk] = new
                old.count -= 1
                new.count += 1
                moved += 1
        self.held[server] += moved if holds else -moved
        for group in moves:
            self._prune(group)
        return absent

    def _group(self, holders: Holders) -> Group:
        if holders not in self.groups:
            self.groups[holders] = Group(holders)
        return self.groups[holders]

    def _prune(self, group: Group) -> None:
        if not group.count:
            del self.groups[group.holders]
