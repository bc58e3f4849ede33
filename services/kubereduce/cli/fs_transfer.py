"""The `fs` commands that move bytes: put, get, cat and append."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from kubereduce.cli.fs_paths import dfs_path, dfs_targets, file_path, matching, targets, with_chunks
from kubereduce.dfs.client import transfer
from kubereduce.dfs.client.localfiles import Progress
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.client.writing import Upload
from kubereduce.dfs.errors import AlreadyExists, InvalidRequest, IsAFolder
from kubereduce.dfs.messages import Entry, NewFile


def put(client: Client, sources: Sequence[str], target: str, overwrite: bool) -> None:
    with suggesting_overwrite():
        if list(sources) == ["-"]:
            _put_input(client, file_path(target), overwrite)
            return
        if "" in sources:
            raise InvalidRequest("a path may not be empty")
        kinds = [(source, Path(source).is_dir()) for source in sources]
        files: list[tuple[str, str]] = []
        folders: list[str] = []
        for (source, is_folder), path in zip(kinds, dfs_targets(client, kinds, target), strict=True):
            if is_folder:
                _walk(source, path, files, folders, above=())
            else:
                files.append((source, path))
        with _progress(sum(Path(source).stat().st_size for source, _ in files)) as progress:
            transfer.put(client, files, overwrite, progress)
        client.make_folders(folders)


def get(client: Client, sources: Sequence[str], target: str) -> None:
    if target == "-":
        cat(client, sources)
        return
    if not target:
        raise InvalidRequest("a path may not be empty")
    tops = with_chunks(client, matching(client, sources))
    # `/out/.` is what is in /out, as with cp.
    dot = "/." if len(sources) == 1 and sources[0].rstrip("/").endswith("/.") else ""
    kinds = [(top.path + dot * top.is_folder, top.is_folder) for top in tops]
    is_folder = Path(target).is_dir() if Path(target).exists() else None
    pairs: list[tuple[Entry, str]] = []
    for top, path in zip(tops, targets(kinds, target, is_folder), strict=True):
        pairs.append((top, path))
        if top.is_folder:
            below = client.entries(top.path, recursive=True, chunks=True)
            pairs += [(entry, path + entry.path.removeprefix(top.path.rstrip("/"))) for entry in below]
    with _progress(sum(entry.size for entry, _ in pairs if not entry.is_folder)) as progress:
        transfer.get(client, pairs, progress)


def cat(client: Client, paths: Sequence[str]) -> None:
    entries = matching(client, paths)
    files = [entry for entry in entries if not entry.is_folder]
    named = {dfs_path(path) for path in paths}
    for folder in (entry.path for entry in entries if entry.is_folder):
        if folder in named or not files:
            raise IsAFolder(f"{folder} is a folder; for the files in it, write '{folder.rstrip('/')}/*'")
        if not any(file.path.startswith(f"{folder}/") for file in files):
            click.echo(f"Left out {folder}, which is a folder.", err=True)
    transfer.send_to(client, with_chunks(client, files), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def append(client: Client, path: str) -> None:
    path = file_path(path)
    transfer.check_targets(client, [path], overwrite=True)
    with Upload(client) as upload:
        upload.append(path, transfer.store_stream(upload, sys.stdin.buffer))


@contextmanager
def suggesting_overwrite() -> Iterator[None]:
    try:
        yield
    except AlreadyExists as error:
        raise AlreadyExists(f"{error}; give --overwrite to replace it") from None


def _put_input(client: Client, path: str, overwrite: bool) -> None:
    transfer.check_targets(client, [path], overwrite)
    with Upload(client) as upload, _progress(None) as progress:
        upload.create([NewFile(path, transfer.store_stream(upload, sys.stdin.buffer, progress))], overwrite)


def _walk(
    folder: str, target: str, files: list[tuple[str, str]], folders: list[str], above: tuple[Path, ...]
) -> None:
    """Links are followed, since the file system has none."""
    real = Path(folder).resolve()
    if real in above:
        raise InvalidRequest(f"{folder} is a link to a folder that it is in")
    folders.append(target)
    for child in sorted(os.scandir(folder), key=lambda child: child.name):
        path = dfs_path(f"{target}/{child.name}")
        if child.is_dir():
            _walk(child.path, path, files, folders, (*above, real))
        elif child.is_file():
            files.append((child.path, path))
        else:
            raise InvalidRequest(f"{child.path} is a broken link, a pipe, a socket or a device")


@contextmanager
def _progress(total: int | None) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total or None, unit="B", unit_scale=True, unit_divisor=1024) as bar:

        def advance(size: int) -> None:
            with lock:
                bar.update(size)

        yield advance
