"""Answers to the requests that change nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from kubereduce.dfs import messages as m
from kubereduce.dfs.errors import NotFound, NotReady
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.chunktable import Holders
from kubereduce.dfs.logic.leases import foreign_data
from kubereduce.dfs.logic.namespace import check_batch
from kubereduce.dfs.logic.roster import Member
from kubereduce.dfs.logic.tree import Extent, File, Folder, Node
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.paths import Names, is_within, join, parse

PAGE_CHUNKS = 100_000
PAGE_PATH_CHARACTERS = 4_000_000


class _Describer:
    """Builds the entries of one reply, and gathers the servers that they name."""

    def __init__(self, world: World, with_chunks: bool) -> None:
        self.servers: dict[m.ServerId, m.Server] = {}
        self._world = world
        self._with_chunks = with_chunks
        self._readable: dict[Holders, list[m.ServerId]] = {}
        self._chunks = self._characters = 0

    @property
    def full(self) -> bool:
        return self._chunks >= PAGE_CHUNKS or self._characters >= PAGE_PATH_CHARACTERS

    def entry(self, path: str, node: Node) -> m.Entry:
        self._characters += len(path)
        if isinstance(node, Folder):
            return m.Entry(path, True, node.size, node.modified)
        file_id, modified = tree.header(node)
        chunks = self.chunks(tree.extents(node)) if self._with_chunks else []
        return m.Entry(path, False, tree.size_of(node), modified, file_id, chunks)

    def chunks(self, extents: Iterable[Extent]) -> list[m.Chunk]:
        live = self._world.chunks.live
        chunks = [m.Chunk(id, size, self._servers_of(id, live[id].holders)) for id, size in extents]
        self._chunks += len(chunks)
        return chunks

    def _servers_of(self, chunk: m.ChunkId, holders: Holders) -> list[m.ServerId]:
        if holders in self._readable:
            return self._readable[holders]
        world = self._world
        members = [world.members[id] for id in holders]
        ranked = [member for state in ("up", "silent") for member in members if member.state == state]
        if not ranked and world.roster.awaited():
            raise NotReady("The chunkservers are still reporting to the master")
        if not world.verdict(holders).up:
            return self.named([*ranked, *world.remnants(chunk)])
        self._readable[holders] = self.named(ranked)
        return self._readable[holders]

    def named(self, members: list[Member]) -> list[m.ServerId]:
        servers = {member.id: member.server for member in members}
        self.servers |= servers
        return list(servers)


def visible(world: World, path: Names) -> Node:
    return tree.require(world.state.root, path) if path else world.state.visible_root()


def lookup(world: World, request: m.Lookup) -> m.Found:
    check_batch(request.paths)
    describer, root = _Describer(world, request.chunks), world.state.root
    entries: list[m.Entry | None] = []
    for path in map(parse, request.paths):
        node = tree.find(root, path) if path else visible(world, path)
        entries.append(None if node is None else describer.entry(join(path), node))
        if describer.full:
            break
    return m.Found(entries, describer.servers)


def _walk(world: World, text: str, after: str, recursive: bool) -> Iterator[tuple[str, Node]]:
    path = parse(text)
    node = visible(world, path)
    if not isinstance(node, Folder):
        return iter([] if after else [(join(path), node)])
    return tree.walk(node, join(path).rstrip("/"), parse(after)[len(path) :], recursive)


def listing(world: World, request: m.List) -> m.Listing:
    describer = _Describer(world, request.chunks)
    entries: list[m.Entry] = []
    for path, node in _walk(world, request.path, request.after, request.recursive):
        if describer.full or len(entries) == m.MAX_BATCH:
            return m.Listing(entries, True, describer.servers)
        entries.append(describer.entry(path, node))
    return m.Listing(entries, False, describer.servers)


def usage(world: World, request: m.PathRequest) -> m.Usage:
    node = visible(world, parse(request.path))
    if isinstance(node, Folder):
        return m.Usage(node.size, node.files, node.folders)
    return m.Usage(tree.size_of(node), 1, 0)


def locate(world: World, request: m.Locate) -> m.Located:
    file = _by_id(world, request.file_id, parse(request.path))
    found = list(tree.overlapping(file, request.offset, request.offset + request.length))
    describer = _Describer(world, with_chunks=True)
    chunks = describer.chunks((chunk, size) for _, chunk, size in found)
    if not chunks:
        return m.Located(tree.size_of(file), [], {})
    # The reader is stuck at the first. A block that a "good" copy has lost may be sound in a corrupt one.
    stuck = chunks[0]
    members = [*(world.members[id] for id in stuck.servers), *world.remnants(stuck.id)]
    chunks[0] = m.Chunk(stuck.id, stuck.size, describer.named(members))
    return m.Located(found[0][0], chunks, describer.servers, partial=not world.roster.settled)


def _by_id(world: World, file_id: int, path: Names) -> File:
    """An index by id would cost a third more memory, so a file that has left its path is searched for."""
    there = tree.find(world.state.root, path)
    if isinstance(there, bytes) and tree.header(there)[0] == file_id:
        return there
    for place in [*(item.node for item in reversed(world.image.trash.values())), world.state.root]:
        for _, _, file in tree.files_in(place):
            if tree.header(file)[0] == file_id:
                return file
    raise NotFound(f"{join(path)} was removed while it was being read")


def trash(world: World, request: m.PathRequest) -> m.TrashListing:
    folder, kept = parse(request.path), world.settings.timing.trash
    entries = (
        m.Trashed(
            join(it.path), isinstance(it.node, Folder), tree.size_of(it.node), it.removed, it.removed + kept
        )
        for it in reversed(world.image.trash.values())
        if is_within(it.path, folder)
    )
    return m.TrashListing(list(islice(entries, m.MAX_BATCH)))


def check(world: World, request: m.Check) -> m.Checked:
    """One page of fsck, short enough not to hold up the heartbeats."""
    if error := foreign_data(world):  # with no files to check, it would say that nothing is missing
        raise error
    if world.roster.awaited():
        raise NotReady("The chunkservers are still reporting to the master")
    corrupt = Counter(chunk for member in world.members.values() for chunk in member.corrupt)
    files = chunks = under_replicated = misplaced = corrupt_copies = 0
    damaged: list[m.DamagedFile] = []
    last = ""
    for path, node in _walk(world, request.path, request.after, recursive=True):
        if isinstance(node, Folder):
            continue
        files += 1
        lost = []
        for chunk, size in tree.extents(node):
            up, remedy = world.verdict(world.chunks.holders(chunk))
            chunks += 1
            under_replicated += 0 < up < world.settings.replication
            misplaced += remedy == "spread"
            corrupt_copies += corrupt.get(chunk, 0)
            if not up:
                lost.append(size)
        if lost:
            damaged.append(m.DamagedFile(path, len(lost), sum(lost)))
        if len(damaged) == m.MAX_BATCH or max(files, chunks) >= PAGE_CHUNKS:
            last = path
            break
    return m.Checked(files, chunks, under_replicated, misplaced, corrupt_copies, damaged, bool(last), last)
