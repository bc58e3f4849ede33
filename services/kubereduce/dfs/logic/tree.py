"""The tree of folders and files.

A file is one bytes object, because an instance with a list of chunks would take four times the memory: its
id and time, then the id and size of each chunk. Those bytes are also its stored form.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from msgspec import Struct

from kubereduce.dfs.errors import NotAFolder, NotFound
from kubereduce.dfs.messages import ChunkId
from kubereduce.dfs.paths import Names, join

HEADER = struct.Struct("<Qd")
EXTENT = struct.Struct("<QI")
MAX_CHUNK_BYTES = 2**31

File = bytes
Extent = tuple[ChunkId, int]


class Folder(Struct, array_like=True, gc=False):
    modified: float
    children: "dict[str, bytes | Folder]" = {}
    files: int = 0  # these three: of all that is below it
    folders: int = 0
    size: int = 0


Node = File | Folder


def pack_extents(extents: Iterable[Extent]) -> bytes:
    return b"".join([EXTENT.pack(*extent) for extent in extents])


def extents(file: File) -> Iterator[Extent]:
    return EXTENT.iter_unpack(file[HEADER.size :])


def overlapping(file: File, start: int, end: int) -> Iterator[tuple[int, ChunkId, int]]:
    """The offset, id and size of each chunk with bytes in a range."""
    offset = 0
    for chunk, size in extents(file):
        if offset >= end:
            return
        if offset + size > start:
            yield offset, chunk, size
        offset += size


def chunk_count(file: File) -> int:
    return (len(file) - HEADER.size) // EXTENT.size


def header(file: File) -> tuple[int, float]:
    """The file's id, and when it was last written."""
    return HEADER.unpack_from(file)


def size_of(node: Node) -> int:
    return node.size if isinstance(node, Folder) else sum([size for _, size in extents(node)])


def totals(node: Node) -> tuple[int, int, int]:
    """The files, folders and bytes that it adds to the folders above it."""
    return (node.files, node.folders + 1, node.size) if isinstance(node, Folder) else (1, 0, size_of(node))


def find(node: Node, path: Names) -> Node | None:
    for name in path:
        if not isinstance(node, Folder) or name not in node.children:
            return None
        node = node.children[name]
    return node


def require(root: Node, path: Names) -> Node:
    node = find(root, path)
    if node is None:
        raise NotFound(f"{join(path)}: no such file or folder")
    return node


def occupant(root: Folder, path: Names) -> Node | None:
    """What is at a path where something is about to be put."""
    node: Node = root
    for depth, name in enumerate(path):
        if not isinstance(node, Folder):
            raise NotAFolder(f"{join(path)}: {join(path[:depth])} is a file, not a folder")
        if name not in node.children:
            return None
        node = node.children[name]
    return node


def attach(root: Folder, path: Names, node: Node, now: float) -> None:
    trail = _trail(root, path, now)
    trail[-1].children[path[-1]] = node
    trail[-1].modified = now
    _count(trail, node, 1)


def detach(root: Folder, path: Names, now: float) -> Node:
    trail = _trail(root, path, now)
    node = trail[-1].children.pop(path[-1])
    trail[-1].modified = now
    _count(trail, node, -1)
    return node


def rewrite(root: Folder, path: Names, file: File, grown: int) -> None:
    trail = _trail(root, path, 0)
    trail[-1].children[path[-1]] = file
    for folder in trail:
        folder.size += grown


def _trail(root: Folder, path: Names, now: float) -> list[Folder]:
    """The folders above a path, made where they are missing."""
    trail = [root]
    for name in path[:-1]:
        child = trail[-1].children.get(name)
        if child is None:
            child = trail[-1].children[name] = Folder(now)
            trail[-1].modified = now
            _count(trail, child, 1)
        assert isinstance(child, Folder)
        trail.append(child)
    return trail


def _count(trail: list[Folder], node: Node, sign: int) -> None:
    files, folders, size = totals(node)
    for folder in trail:
        folder.files += sign * files
        folder.folders += sign * folders
        folder.size += sign * size


def files_in(node: Node, path: Names = ()) -> Iterator[tuple[Names, str, File]]:
    """Each file's folder, name and record, in no order."""
    if not isinstance(node, Folder):
        yield path[:-1], path[-1] if path else "", node
        return
    waiting = [(path, node)]
    while waiting:
        path, folder = waiting.pop()
        for name, child in folder.children.items():
            if isinstance(child, Folder):
                waiting.append(((*path, name), child))
            else:
                yield path, name, child


def chunks_in(node: Node) -> Iterator[ChunkId]:
    """Once for each reference."""
    return (chunk for _, _, file in files_in(node) for chunk, _ in extents(file))


def walk(folder: Folder, prefix: str, after: Names, recursive: bool) -> Iterator[tuple[str, Node]]:
    """Paths by name, each folder before its contents, from just past the relative path `after`."""
    names = sorted(folder.children)
    if after:
        resumed = folder.children.get(after[0])
        if recursive and isinstance(resumed, Folder):
            yield from walk(resumed, f"{prefix}/{after[0]}", after[1:], recursive)
        del names[: bisect_right(names, after[0])]
    for name in names:
        child = folder.children[name]
        yield f"{prefix}/{name}", child
        if recursive and isinstance(child, Folder):
            yield from walk(child, f"{prefix}/{name}", (), recursive)
