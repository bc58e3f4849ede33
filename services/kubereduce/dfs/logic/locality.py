"""Which nodes hold a job's input, for pinning its workers and scheduling its tasks."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import accumulate

from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.chunktable import Holders
from kubereduce.dfs.logic.tree import File, Folder, Node
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import ChunkId, Holding, Span
from kubereduce.dfs.paths import Names, parse


def holdings(world: World, patterns: list[str]) -> list[Holding]:
    """Takes files, folders and globs. What matches nothing counts nothing: the job itself reports that."""
    root = world.state.root
    files = {file for pattern in patterns for file in _matches(root, parse(pattern))}
    by_holders: Counter[Holders] = Counter()
    for file in files:
        for chunk, size in tree.extents(file):
            by_holders[world.chunks.holders(chunk)] += size
    by_nodes: Counter[Names] = Counter()
    for holders, size in by_holders.items():
        by_nodes[_nodes(world, holders)] += size
    return [Holding(list(nodes), size) for nodes, size in sorted(by_nodes.items()) if nodes]


def locate_splits(world: World, splits: list[list[Span]]) -> list[dict[str, int]]:
    """For each split, how many of its bytes each node holds."""

    @cache
    def layout(path: str) -> tuple[list[int], list[ChunkId]]:
        file = tree.find(world.state.root, parse(path))
        extents = list(tree.extents(file)) if isinstance(file, bytes) else []
        return [0, *accumulate(size for _, size in extents)], [chunk for chunk, _ in extents]

    def locate(spans: list[Span]) -> dict[str, int]:
        held: Counter[str] = Counter()
        for span in spans:
            offsets, chunks = layout(span.path)
            index = bisect_right(offsets, span.start) - 1
            while index < len(chunks) and offsets[index] < span.end:
                for node in _nodes(world, world.chunks.holders(chunks[index])):
                    held[node] += min(offsets[index + 1], span.end) - max(offsets[index], span.start)
                index += 1
        return dict(held)

    return [locate(spans) for spans in splits]


def _nodes(world: World, holders: Holders) -> Names:
    members = (world.members[id] for id in holders)
    return tuple(sorted({member.server.node for member in members if member.state == "up"}))


def _matches(root: Folder, pattern: Names) -> Iterator[File]:
    """Each folder meets each rest of the pattern once, or every further `**` would multiply the work."""
    waiting: list[tuple[Node, Names]] = [(root, pattern)]
    seen: set[tuple[int, int]] = set()
    while waiting:
        node, rest = waiting.pop()
        if not isinstance(node, Folder):
            if not rest or rest == ("**",):
                yield node
        elif (id(node), len(rest)) not in seen:
            seen.add((id(node), len(rest)))
            waiting += _steps(node, rest)


def _steps(folder: Folder, pattern: Names) -> list[tuple[Node, Names]]:
    if pattern and pattern[0] in folder.children:
        return [(folder.children[pattern[0]], pattern[1:])]
    shown = [(name, child) for name, child in folder.children.items() if not name.startswith(("_", "."))]
    if pattern and pattern[0] != "**":
        return [(child, pattern[1:]) for name, child in shown if fnmatchcase(name, pattern[0])]
    deeper = [(child, pattern) for _, child in shown]
    return [*deeper, (folder, pattern[1:])] if pattern[1:] else deeper
