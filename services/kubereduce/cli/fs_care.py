"""The `fs` commands for whoever looks after the file system: df, fsck, backup and restore."""

import os
import secrets
import sys
from collections import defaultdict
from pathlib import Path

import click
import msgspec

from kubereduce.cli.fs_names import print_json
from kubereduce.cli.fs_paths import dfs_path
from kubereduce.dfs.client.localfiles import replacing, sync_folder
from kubereduce.dfs.client.parallel import batches, in_parallel
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.errors import AlreadyExists, DFSError, InvalidRequest
from kubereduce.dfs.messages import (
    BackupPiece,
    BackupSaved,
    Check,
    Checked,
    ChunkId,
    DamagedFile,
    ReadBackup,
    ServerId,
)
from kubereduce.dfs.status import ServerHealth
from kubereduce.rpc.chunks import SOUND, VERIFY, ChunkIds
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.files import BACKUP, BACKUP_SAVED, CHECK, HEALTH, RESTORE
from kubereduce.rpc.methods import Empty
from kubereduce.sizes import MIB, format_size

_COUNTS = ("files", "chunks", "under_replicated", "misplaced", "corrupt_copies")
_RESTORE_PIECE = 4 * MIB
_VERIFIED_TOGETHER = 64
_SERVERS_AT_ONCE = 32


def df(client: Client, as_json: bool) -> None:
    health = client.call(HEALTH, Empty())
    if as_json:
        print_json(msgspec.to_builtins(health))
        return
    rows = [("SERVER", "NODE", "RACK", "STATE", "CHUNKS", "USED", "FREE")]
    for each in sorted(health.servers, key=lambda each: each.server.name):
        place = (each.server.name, each.server.node, each.server.rack)
        rows.append((*place, _state(each), str(each.chunks), format_size(each.used), format_size(each.free)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if health.problem:
        click.echo(health.problem, err=True)


def fsck(client: Client, path: str, verify: bool, as_json: bool) -> None:
    path = dfs_path(path)
    unreadable = _verify(client, path) if verify else {}
    checked = _check(client, path)
    damaged = {file.path: file for file in checked.damaged} | unreadable
    if as_json:
        counts = {name: getattr(checked, name) for name in _COUNTS}
        print_json(counts | {"damaged": msgspec.to_builtins(list(damaged.values()))})
    else:
        for file in damaged.values():
            click.echo(
                f"DAMAGED {file.path}: {file.missing_chunks} chunk(s), {format_size(file.missing_bytes)}, "
                "with no sound copy on a server that is up"
            )
        click.echo(
            f"{checked.files} file(s), {checked.chunks} chunk(s): {checked.under_replicated} short of "
            f"copies, {checked.misplaced} misplaced, {checked.corrupt_copies} corrupt copies."
        )
        click.echo(f"Data is missing from {len(damaged)} file(s)." if damaged else "No data is missing.")
    if damaged:
        sys.exit(1)


def backup(client: Client, file: Path, overwrite: bool) -> None:
    if file.is_file() and file.stat().st_size and not overwrite:
        raise AlreadyExists(f"{file} exists; give --overwrite to replace it")
    with replacing(str(file)) as saved:
        piece = client.call(BACKUP, ReadBackup())
        saved.write(piece.data)
        while (offset := piece.offset + len(piece.data)) < piece.total:
            piece = client.call(BACKUP, ReadBackup(piece.id, offset))
            saved.write(piece.data)
        saved.flush()
        if saved.seekable():
            os.fsync(saved.fileno())
    if file.is_file():
        sync_folder(file.resolve().parent)
    client.call(BACKUP_SAVED, BackupSaved(piece.id))


def restore(client: Client, file: Path) -> None:
    data = file.read_bytes()
    if not data:
        raise InvalidRequest(f"{file} is empty, so it is not a backup")
    upload = secrets.token_hex(8)
    for offset in range(0, len(data), _RESTORE_PIECE):
        client.call(RESTORE, BackupPiece(upload, offset, data[offset : offset + _RESTORE_PIECE], len(data)))
    click.echo("Restored. `kubereduce fs fsck` tells whether all of its data is still there.", err=True)


def _state(health: ServerHealth) -> str:
    if health.state != "up" or health.writable:
        return health.state
    return "failing" if health.failing else "draining" if health.draining else "full"


def _check(client: Client, path: str) -> Checked:
    pages = [client.call(CHECK, Check(path))]
    while pages[-1].more:
        pages.append(client.call(CHECK, Check(path, after=pages[-1].last)))
    counts = {name: sum(getattr(page, name) for page in pages) for name in _COUNTS}
    return Checked(**counts, damaged=[file for page in pages for file in page.damaged], more=False, last="")


def _verify(client: Client, path: str) -> dict[str, DamagedFile]:
    """Has every copy read. The master hears of bad ones only with the next heartbeats, so we count too."""
    client.call(CHECK, Check(path))
    files = list(client.entries(path, recursive=True, chunks=True))
    held: dict[ServerId, set[ChunkId]] = defaultdict(set)
    for chunk in (chunk for file in files for chunk in file.chunks):
        for server in chunk.servers:
            held[server].add(chunk.id)

    def sound_on(server_id: ServerId) -> set[ChunkId]:
        server, sound = client.servers[server_id], set[ChunkId]()
        peer = client.connection.chunkserver(server.address)
        try:
            for batch in batches(sorted(held[server_id]), _VERIFIED_TOGETHER):
                for chunk, verdict in zip(batch, peer.download(VERIFY, ChunkIds(batch)), strict=True):
                    if verdict == SOUND:
                        sound.add(chunk)
                    else:
                        click.echo(f"{server.name} has a bad copy of chunk {chunk:016x}", err=True)
        except (Unreachable, DFSError) as error:
            click.echo(f"{server.name} was not checked: {error}", err=True)
        return sound

    sound = set[ChunkId]().union(*in_parallel(sound_on, held, _SERVERS_AT_ONCE))
    # A chunk may have been merged or its file removed meanwhile, so only what a file still has counts.
    damaged = {}
    lost = {chunk.id for file in files for chunk in file.chunks} - sound
    for file in client.entries(path, recursive=True, chunks=True) if lost else ():
        if sizes := [chunk.size for chunk in file.chunks if chunk.id in lost]:
            damaged[file.path] = DamagedFile(file.path, len(sizes), sum(sizes))
    return damaged
