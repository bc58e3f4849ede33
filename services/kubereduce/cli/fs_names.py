"""The `fs` commands that list and change names; they touch no chunk."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import click

from kubereduce.cli.fs_paths import dfs_path, dfs_targets, matching, name_of, with_chunks
from kubereduce.cli.fs_transfer import suggesting_overwrite
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.errors import IsAFolder
from kubereduce.dfs.messages import MAX_BATCH, EmptyTrash, Entry, PathRequest, Rename, Trashed, Undelete
from kubereduce.dfs.paths import is_within, parse
from kubereduce.rpc.files import EMPTY_TRASH, LIST_TRASH, RENAME, UNDELETE, USAGE
from kubereduce.sizes import format_size


def ls(client: Client, paths: Sequence[str], recursive: bool, trash: bool, as_json: bool) -> None:
    if trash:
        asked = [client.call(LIST_TRASH, PathRequest(dfs_path(path))).entries for path in paths]
        _list_trash([entry for entries in asked for entry in entries], as_json)
        if MAX_BATCH in map(len, asked):
            click.echo(f"Only the newest {MAX_BATCH:,} are listed. Name a folder to see others.", err=True)
        return
    entries = _listed(client, paths, recursive)
    if as_json:
        print_json([_describe(entry) for entry in entries])
    else:
        _print_lines(_line(entry, entry.modified) for entry in entries)


def stat(client: Client, paths: Sequence[str], as_json: bool) -> None:
    for entry in with_chunks(client, matching(client, paths)):
        described = _describe(entry)
        described["chunks"] = [
            {
                "id": f"{chunk.id:016x}",
                "offset": offset,
                "size": chunk.size,
                "replicas": [
                    {"server": server.name, "node": server.node, "rack": server.rack}
                    for server in client.holders(chunk)
                ],
            }
            for chunk, offset in zip(
                entry.chunks, accumulate((chunk.size for chunk in entry.chunks), initial=0), strict=False
            )
        ]
        if as_json:
            print_json(described)
        else:
            _print_lines(_stat_lines(entry, described["chunks"]))


def du(client: Client, paths: Sequence[str], as_json: bool) -> None:
    for entry in matching(client, paths):
        usage = client.call(USAGE, PathRequest(entry.path))
        if as_json:
            print_json(
                {"path": entry.path, "size": usage.size, "files": usage.files, "folders": usage.folders}
            )
        else:
            click.echo(
                f"{usage.size:<14} {format_size(usage.size):>10} {usage.files:>9} file(s)  {entry.path}"
            )


def mkdir(client: Client, paths: Sequence[str]) -> None:
    client.make_folders([dfs_path(path) for path in paths])


def mv(client: Client, sources: Sequence[str], target: str, overwrite: bool) -> None:
    with suggesting_overwrite():
        for source, path in _pairs(client, sources, target):
            client.call(RENAME, Rename(source, path, overwrite))


def cp(client: Client, sources: Sequence[str], target: str, overwrite: bool) -> None:
    with suggesting_overwrite():
        client.copy(_pairs(client, sources, target), overwrite)


def rm(client: Client, paths: Sequence[str], recursive: bool, force: bool, skip_trash: bool) -> None:
    entries = _outermost(matching(client, paths, missing_ok=force))
    for entry in entries:
        if entry.is_folder and not recursive and next(client.entries(entry.path), None):
            raise IsAFolder(f"{entry.path} is a folder; give -r to remove it with all that is in it")
    client.remove([entry.path for entry in entries], recursive, skip_trash)


def undelete(client: Client, path: str, target: str) -> None:
    client.call(UNDELETE, Undelete(dfs_path(path), target and dfs_path(target)))


def empty_trash(client: Client, path: str) -> None:
    client.call(EMPTY_TRASH, EmptyTrash(dfs_path(path)))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False))


def _pairs(client: Client, sources: Sequence[str], target: str) -> list[tuple[str, str]]:
    kinds = [(entry.path, entry.is_folder) for entry in _outermost(matching(client, sources))]
    return list(zip([path for path, _ in kinds], dfs_targets(client, kinds, target), strict=True))


def _outermost(entries: Iterable[Entry]) -> list[Entry]:
    """Without those that go with a folder above them."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: parse(entry.path)):
        if not kept or not is_within(parse(entry.path), parse(kept[-1].path)):
            kept.append(entry)
    return kept


def _listed(client: Client, paths: Sequence[str], recursive: bool) -> Iterator[Entry]:
    """A folder that is named shows its contents; one that a glob matches shows itself."""
    named = {dfs_path(path) for path in paths}
    for entry in matching(client, paths):
        if not entry.is_folder or entry.path not in named:
            yield entry
        if entry.is_folder and (recursive or entry.path in named):
            yield from client.entries(entry.path, recursive)


def _list_trash(entries: list[Trashed], as_json: bool) -> None:
    if as_json:
        print_json([_names(e) | {"removed": _iso(e.removed), "expires": _iso(e.expires)} for e in entries])
    else:
        _print_lines(_line(entry, entry.removed) for entry in entries)


def _names(entry: Entry | Trashed) -> dict[str, Any]:
    kind = "directory" if entry.is_folder else "file"
    return {"path": entry.path, "name": name_of(entry.path), "type": kind, "size": entry.size}


def _describe(entry: Entry) -> dict[str, Any]:
    return _names(entry) | {"modified": _iso(entry.modified)}


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _line(entry: Entry | Trashed, when: float) -> str:
    size, slash = ("-", "/") if entry.is_folder else (format_size(entry.size), "")
    return f"{size:>10}  {datetime.fromtimestamp(when):%Y-%m-%d %H:%M}  {entry.path.rstrip('/')}{slash}"


def _stat_lines(entry: Entry, chunks: list[dict[str, Any]]) -> Iterator[str]:
    yield f"Path:      {entry.path}"
    yield f"Type:      {'folder' if entry.is_folder else 'file'}"
    yield f"Modified:  {datetime.fromtimestamp(entry.modified):%Y-%m-%d %H:%M:%S}"
    if not entry.is_folder:
        yield f"Size:      {entry.size} ({format_size(entry.size)})"
        yield f"Chunks:    {len(chunks)}"
    for chunk in chunks:
        places = sorted(f"{copy['rack']}/{copy['node']}/{copy['server']}" for copy in chunk["replicas"])
        yield f"  {chunk['id']} {format_size(chunk['size']):>10}  {'  '.join(places) or 'no copy'}"


def _print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
