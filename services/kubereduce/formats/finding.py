"""Which files an input names: a file, a folder or a glob."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from kubereduce.formats import storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.names import is_hidden
from kubereduce.formats.stamps import File, local_file, remote_stamp

_MAGIC = re.compile(r"[*?\[]")


def find_files(path: str) -> dict[str, File]:
    """A name that exists is never taken for a glob."""
    path = path.removeprefix("file://")
    find = _find_remote if storage.is_url(path) else _find_local
    try:
        with storage.reaching(path):
            if not storage.exists(path) and not _MAGIC.search(path):
                raise InputError(f"the input {path} does not exist")
            files = dict(find(path))
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(
            f"cannot read the input {error.filename or path}: {error.strerror or error}"
        ) from None
    if not files and not storage.exists(f"{path.rstrip('/')}/_SUCCESS"):  # a job that wrote nothing
        raise InputError(f"no files match the input {path} (names that start with _ or . are left out)")
    return files


def fixed_folder(pattern: str) -> str:
    """The part of an input before its first wildcard."""
    magic = _MAGIC.search(pattern)
    if not magic or storage.exists(pattern):
        return pattern
    return pattern[: pattern.rfind("/", 0, magic.start()) + 1]


def _shows_hidden(pattern: str, match: str) -> bool:
    """Whether a wildcard, and not the user, chose a name that starts with _ or a dot."""
    named = [part for part in pattern.split("/") if is_hidden(part)]
    hidden = (part for part in match.split("/") if is_hidden(part))
    return any(not any(part == name or fnmatchcase(part, name) for name in named) for part in hidden)


def _find_local(path: str) -> Iterator[tuple[str, File]]:
    if os.path.lexists(path):
        matches = [path]
    else:
        root, _, rest = path.rpartition("/")
        while root and not os.path.lexists(root):  # the folders that exist may have brackets in their names
            root, _, name = root.rpartition("/")
            rest = f"{name}/{rest}"
        pattern = f"{glob.escape(root)}/{rest}" if root else path
        matches = [m for m in glob.glob(pattern, recursive=True) if not _shows_hidden(path, m)]  # noqa: PTH207
    for match in map(_tidy, matches):
        status = os.stat(match)  # noqa: PTH116
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(match, frozenset([(status.st_dev, status.st_ino)]))
        elif stat.S_ISREG(status.st_mode):
            yield match, local_file(status)
        else:
            raise InputError(f"the input {match} is a pipe or a device; save its data to a file first")


def _tidy(path: str) -> str:
    """After a link, `..` leads out of its target, so it cannot simply cancel the name before it."""
    before, up, after = f"{path}/".rpartition("/../")
    return os.path.normpath(os.path.join(os.path.realpath(before + up), after) if up else path)  # noqa: PTH118


def _walk(folder: str, above: frozenset[tuple[int, int]]) -> Iterator[tuple[str, File]]:
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not is_hidden(entry.name)]
    for entry in entries:
        status = entry.stat()
        if stat.S_ISREG(status.st_mode):
            yield entry.path, local_file(status)
        elif stat.S_ISDIR(status.st_mode) and (identity := (status.st_dev, status.st_ino)) not in above:
            yield from _walk(entry.path, above | {identity})


def _find_remote(url: str) -> Iterator[tuple[str, File]]:
    system, path = storage.filesystem(url)
    prefix = url.partition("://")[0] + "://"
    if system.exists(path):
        matches = {path: system.info(path)}
    else:
        found = system.glob(path, detail=True).items()
        matches = {name: info for name, info in found if not _shows_hidden(path, name)}
    for name, info in matches.items():
        match = name if storage.is_url(name) else prefix + name
        if info["type"] != "directory":
            if not name.endswith("/"):  # the empty object that stands for a folder in a bucket
                yield match, _remote_file(match, info)
            continue
        for below, details in storage.details_under(match).items():
            if below and not below.endswith("/") and not any(map(is_hidden, below.split("/"))):
                yield f"{match.rstrip('/')}/{below}", _remote_file(match, details)


def _remote_file(url: str, details: dict[str, Any]) -> File:
    if details["size"] is None:
        raise InputError(f"the server of {url} does not say how large it is; save it to a file first")
    return File(details["size"], remote_stamp(details))
