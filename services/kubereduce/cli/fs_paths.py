"""Turns the paths and globs that people type into entries, and pairs sources with targets as `cp` does."""

import re
from collections import Counter
from collections.abc import Sequence
from glob import has_magic
from itertools import takewhile

from kubereduce.dfs.client.session import Client, existing
from kubereduce.dfs.errors import InvalidRequest, IsAFolder, NotAFolder, NotFound
from kubereduce.dfs.messages import Entry
from kubereduce.dfs.paths import join, normalize, parse


def dfs_path(typed: str) -> str:
    if not typed:  # an unset shell variable must not mean the root
        raise InvalidRequest("a path may not be empty")
    return normalize(typed.removeprefix("dfs://"))


def file_path(typed: str) -> str:
    if typed.endswith("/"):
        raise IsAFolder(f"{typed} names a folder, and standard input needs a file's name")
    return dfs_path(typed)


def matching(client: Client, typed: Sequence[str], missing_ok: bool = False) -> list[Entry]:
    """A name such as `data[1].csv` means itself where it exists, and is a glob otherwise."""
    paths = [dfs_path(each) for each in typed]
    entries = []
    for path, entry in zip(paths, client.lookup(paths), strict=True):
        if entry is None and has_magic(path):
            found = _glob(client, path)
            if not found and not missing_ok:
                raise NotFound(f"{path}: nothing matches")
            entries += found
        elif entry is not None or not missing_ok:
            entries.append(existing(entry, path))
    return entries


def with_chunks(client: Client, entries: Sequence[Entry]) -> list[Entry]:
    paths = [entry.path for entry in entries]
    return list(map(existing, client.lookup(paths, chunks=True), paths))


def name_of(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def targets(sources: Sequence[tuple[str, bool]], target: str, is_folder: bool | None) -> list[str]:
    """Where each source (a path, and whether it is a folder) goes. `is_folder` is None for a new target."""
    if is_folder is False and (len(sources) > 1 or sources[0][1] or target.endswith("/")):
        raise NotAFolder(f"{target} is not a folder")
    if not is_folder and len(sources) == 1 and (sources[0][1] or not target.endswith("/")):
        return [target]
    names = ["." if name_of(path) == ".." else name_of(path) for path, _ in sources]
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidRequest(f"{count} sources are named {name}, and only one can go into {target}")
    return [f"{target.rstrip('/')}/{name}" for name in names]


def dfs_targets(client: Client, sources: Sequence[tuple[str, bool]], target: str) -> list[str]:
    (entry,) = client.lookup([dfs_path(target)])
    return [dfs_path(each) for each in targets(sources, target, entry.is_folder if entry else None)]


def _glob(client: Client, pattern: str) -> list[Entry]:
    from fsspec.utils import glob_translate

    names = parse(pattern)
    fixed = tuple(takewhile(lambda name: not has_magic(name), names))
    try:
        matches = re.compile(glob_translate(pattern)).match
    except ValueError as error:
        raise InvalidRequest(f"{pattern}: {error}") from None
    (top,) = client.lookup([join(fixed)])
    below = client.below(top, None if "**" in names else len(names) - len(fixed)) if top else ()
    return [entry for entry in below if matches(entry.path)]
