"""Merging the runs of small chunks that appends leave.

Servers build the merged chunk under a lease. It replaces the run only if the file still has that very run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from kubereduce.dfs.heartbeat import Fetch
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.leases import Leases
from kubereduce.dfs.logic.placement import spread
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.tree import Extent, Folder
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import ChunkId
from kubereduce.dfs.paths import Names, is_scratch

MIN_RUN = 16
MAX_RUN = 256
MAX_RUNNING = 4
RETRY_SECONDS = 10.0
_FILES_A_TICK = 16


def find_run(sizes: Sequence[int], chunk_size: int) -> tuple[int, int] | None:
    """Where a run starts and ends. No chunk is half of its run, so a byte is rewritten only a few times."""
    for start in range(len(sizes) - MIN_RUN + 1):
        end, total = start, 0
        while end < min(len(sizes), start + MAX_RUN) and total + sizes[end] <= chunk_size:
            total += sizes[end]
            end += 1
        if end - start >= MIN_RUN and sizes[start] * 2 <= total:
            return start, end
    return None


@dataclass
class _Merge:
    path: Names
    start: int
    run: list[Extent]
    targets: list[Member]


class Merger:
    def __init__(self, world: World, leases: Leases) -> None:
        self._world = world
        self._leases = leases
        self._running: dict[ChunkId, _Merge] = {}
        self._candidates: dict[Names, float] = {}  # when to look at each
        self.consider(())

    def consider(self, path: Names) -> None:
        node = tree.find(self._world.state.root, path)
        if node is not None and not is_scratch(path):
            shortest = tree.HEADER.size + MIN_RUN * tree.EXTENT.size
            for folder, name, file in tree.files_in(node, path):
                if len(file) >= shortest and not is_scratch(folder):
                    self._candidates.setdefault((*folder, name), 0.0)

    def tick(self) -> None:
        world = self._world
        for chunk, merge in list(self._running.items()):
            self._advance(chunk, merge)
        if not world.roster.settled:
            return
        busy = {merge.path for merge in self._running.values()}
        for path, due in list(islice(self._candidates.items(), _FILES_A_TICK)):
            del self._candidates[path]
            if due > world.roster.uptime or path in busy or len(self._running) >= MAX_RUNNING:
                self._candidates[path] = due
            else:
                self._begin(path)

    def _extents(self, path: Names) -> list[Extent]:
        file = tree.find(self._world.state.root, path)
        return [] if file is None or isinstance(file, Folder) else list(tree.extents(file))

    def _begin(self, path: Names) -> None:
        world, extents = self._world, self._extents(path)
        found = find_run([size for _, size in extents], world.settings.chunk_size)
        if found is None:
            return
        run = extents[found[0] : found[1]]
        parts = [world.source(chunk) for chunk, _ in run]
        targets = world.placement.chain(world.settings.replication, "")
        copies = world.settings.replication
        if not all(
            part.servers and _is_as_safe(targets, world.holders(part.chunk), copies) for part in parts
        ):
            self._candidates[path] = world.roster.uptime + RETRY_SECONDS
            return
        (chunk,) = self._leases.take(1)
        self._running[chunk] = _Merge(path, found[0], run, targets)
        for target in targets:
            target.to_fetch.append(Fetch(chunk, parts))

    def _advance(self, chunk: ChunkId, merge: _Merge) -> None:
        world = self._world
        lacking = [target for target in merge.targets if chunk not in target.loose]
        viable = chunk in world.image.leases and all(target.state == "up" for target in merge.targets)
        if viable and lacking and all(_is_fetching(target, chunk) for target in lacking):
            self._leases.renew([chunk])
            return
        del self._running[chunk]
        unchanged = self._extents(merge.path)[merge.start : merge.start + len(merge.run)] == merge.run
        if viable and not lacking and unchanged:
            extent = tree.pack_extents([(chunk, sum(size for _, size in merge.run))])
            world.commit([c.Splice(merge.path, merge.start, len(merge.run), extent)])
            self._leases.forget([chunk])
            for target in merge.targets:
                world.adopt(target.id, [chunk])
            self._candidates[merge.path] = 0.0
        else:
            self._leases.end([chunk])
            self._candidates[merge.path] = world.roster.uptime + RETRY_SECONDS


def _is_as_safe(targets: list[Member], holders: list[Member], copies: int) -> bool:
    """Whether a merged chunk is no easier to lose than a part. Holders that are away still have theirs."""
    racks, racks_before = spread(targets)[0], spread(holders)[0]
    return len(targets) >= min(len(holders), copies) and racks >= min(racks_before, copies)


def _is_fetching(member: Member, chunk: ChunkId) -> bool:
    return chunk in member.fetching or any(fetch.chunk == chunk for fetch in member.to_fetch)
