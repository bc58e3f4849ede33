"""Turns a request into changes, or refuses it. All is checked before anything is changed."""

from collections.abc import Iterable, Sized
from itertools import pairwise

from kubereduce.dfs import messages as m
from kubereduce.dfs import paths
from kubereduce.dfs.errors import (
    AlreadyExists,
    FolderNotEmpty,
    InvalidRequest,
    IsAFolder,
    NotAFolder,
    NotFound,
)
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.state import SCRATCH_PATH, State
from kubereduce.dfs.logic.tree import Folder, Node
from kubereduce.dfs.paths import Names, is_scratch, is_within, join, parse

Request = m.Create | m.Append | m.MakeFolders | m.Rename | m.Copy | m.Remove | m.Undelete | m.EmptyTrash


def plan(state: State, request: Request) -> list[c.Change]:
    match request:
        case m.Create():
            return _create(state.root, request)
        case m.Append():
            return _append(state.root, request)
        case m.MakeFolders():
            return _make_folders(state.root, request)
        case m.Rename():
            return _rename(state.root, request)
        case m.Copy():
            return _copy(state.root, request)
        case m.Remove():
            return _remove(state.root, request)
        case m.Undelete():
            return _undelete(state, request)
        case m.EmptyTrash():
            folder = parse(request.path)
            return [c.Purge([id for id, item in state.image.trash.items() if is_within(item.path, folder)])]


def check_batch(batch: Sized) -> None:
    if len(batch) > m.MAX_BATCH:
        raise InvalidRequest(f"One request may name at most {m.MAX_BATCH:,} paths, not {len(batch):,}")


def _create(root: Folder, request: m.Create) -> list[c.Change]:
    check_batch(request.files)
    targets = [parse(file.path) for file in request.files]
    _check_apart(targets)
    changes: list[c.Change] = []
    for file, path in zip(request.files, targets, strict=True):
        changes += _clear(root, path, is_folder=False, overwrite=request.overwrite)
        changes.append(c.PutFile(path, _pack(file.chunks)))
    return changes


def _append(root: Folder, request: m.Append) -> list[c.Change]:
    path = parse(request.path)
    file = tree.occupant(root, path)
    if file is None:
        return [c.PutFile(path, _pack(request.chunks))]
    if isinstance(file, Folder):
        raise IsAFolder(f"{join(path)} is a folder")
    if tree.chunk_count(file) + len(request.chunks) > m.MAX_FILE_CHUNKS:
        raise InvalidRequest(f"{join(path)}: a file may have at most {m.MAX_FILE_CHUNKS:,} chunks")
    return [c.Extend(path, _pack(request.chunks))]


def _make_folders(root: Folder, request: m.MakeFolders) -> list[c.Change]:
    check_batch(request.paths)
    wanted = set(map(parse, request.paths))
    changes: list[c.Change] = []
    for path in sorted(wanted):
        node = tree.occupant(root, path)
        if node is None:
            if not request.parents and path[:-1] not in wanted:
                tree.require(root, path[:-1])
            changes.append(c.MakeFolder(path))
        elif not (request.exist_ok and isinstance(node, Folder)):
            raise AlreadyExists(f"{join(path)} already exists")
    return changes


def _rename(root: Folder, request: m.Rename) -> list[c.Change]:
    source, target = _movable(request.source), parse(request.target)
    node = tree.require(root, source)
    if source == target:
        return []
    if is_within(target, source):
        raise InvalidRequest(f"{join(source)} cannot be moved into itself")
    cleared = _make_room(root, node, source, target, request.overwrite)
    if is_within(source, target):
        raise InvalidRequest(f"{join(source)} cannot replace {join(target)}, which holds it")
    return [*cleared, c.Move(source, target)]


def _copy(root: Folder, request: m.Copy) -> list[c.Change]:
    check_batch(request.pairs)
    pairs = list(dict.fromkeys((parse(source), parse(target)) for source, target in request.pairs))
    sources, targets = {source for source, _ in pairs}, {target for _, target in pairs}
    _check_apart([target for _, target in pairs])
    changes: list[c.Change] = []
    for source, target in pairs:
        node = tree.require(root, source)
        if isinstance(node, Folder) and is_within(target, source):
            raise InvalidRequest(f"{join(source)} cannot be copied into itself")
        changes += _make_room(root, node, source, target, request.overwrite)
        if _lies_in(target, sources) or _lies_in(source, targets):
            raise InvalidRequest(f"The copy of {join(source)} to {join(target)} overlaps what is copied")
        changes.append(c.Clone(source, target))
    return changes


def _remove(root: Folder, request: m.Remove) -> list[c.Change]:
    check_batch(request.paths)
    wanted = set(map(_movable, request.paths))
    changes: list[c.Change] = []
    for path in sorted(wanted):
        node = tree.find(root, path) if request.missing_ok else tree.require(root, path)
        if isinstance(node, Folder) and node.children and not request.recursive:
            raise FolderNotEmpty(f"{join(path)} is a folder that is not empty; remove it with -r")
        if node is not None and not _lies_in(path[:-1], wanted):
            changes.append(c.Delete(path, to_trash=not (request.skip_trash or is_scratch(path))))
    return changes


def _undelete(state: State, request: m.Undelete) -> list[c.Change]:
    path = parse(request.path)
    target = parse(request.target) if request.target else path
    for id, item in reversed(state.image.trash.items()):
        within = path[len(item.path) :]
        if is_within(path, item.path) and (node := tree.find(item.node, within)) is not None:
            if tree.occupant(state.root, target) is not None:
                raise AlreadyExists(f"{join(target)} already exists; move it away, then undelete")
            _check_fits(node, path, target)
            return [c.Untrash(id, within, target)]
    raise NotFound(f"{join(path)} is not in the trash")


def _pack(chunks: list[m.Chunk]) -> bytes:
    return tree.pack_extents((chunk.id, chunk.size) for chunk in chunks)


def _movable(text: str) -> Names:
    path = parse(text)
    if path in ((), SCRATCH_PATH):
        raise InvalidRequest(f"{join(path)} itself cannot be moved, replaced or removed")
    return path


def _make_room(root: Folder, node: Node, source: Names, target: Names, overwrite: bool) -> list[c.Change]:
    _check_fits(node, source, target)
    return _clear(root, target, isinstance(node, Folder), overwrite)


def _clear(root: Folder, path: Names, is_folder: bool, overwrite: bool) -> list[c.Change]:
    old = tree.occupant(root, path)
    if old is None:
        return []
    if isinstance(old, Folder) and not is_folder:
        raise IsAFolder(f"{join(path)} is a folder")
    if not overwrite:
        raise AlreadyExists(f"{join(path)} already exists")
    if is_folder and not isinstance(old, Folder):
        raise NotAFolder(f"{join(path)} is a file, and a folder cannot replace it")
    return [c.Delete(_movable(join(path)), to_trash=not is_scratch(path))]


def _lies_in(path: Names, folders: set[Names]) -> bool:
    return any(path[:depth] in folders for depth in range(len(path) + 1))


def _check_apart(targets: Iterable[Names]) -> None:
    for first, second in pairwise(sorted(targets)):
        if is_within(second, first):
            raise InvalidRequest(f"{join(first)} and {join(second)} cannot both be written in one request")


def _check_fits(node: Node, source: Names, target: Names) -> None:
    """A folder put further down must not leave its contents past the limits, out of reach."""
    length = len(join(target).encode())
    if not isinstance(node, Folder) or (len(target) <= len(source) and length <= len(join(source).encode())):
        return
    waiting = [(node, len(target), length)]
    while waiting:
        folder, depth, length = waiting.pop()
        for name, child in folder.children.items():
            extended = length + 1 + len(name.encode())
            if depth >= paths.MAX_DEPTH or extended > paths.MAX_PATH_BYTES:
                raise InvalidRequest(
                    f"Under {join(target)[:200]}, some paths would be more than {paths.MAX_DEPTH} names deep "
                    f"or {paths.MAX_PATH_BYTES} bytes long"
                )
            if isinstance(child, Folder):
                waiting.append((child, depth + 1, extended))
