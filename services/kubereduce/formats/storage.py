"""Paths, local or not. Local ones never import fsspec, which is slow to load."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from kubereduce.errors import KubereduceError

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


def is_url(path: str) -> bool:
    return not path.startswith("/") and _URL.match(path) is not None


def is_dfs(path: str) -> bool:
    return path.startswith("dfs://")


def is_object_store(path: str) -> bool:
    return is_url(path) and not is_dfs(path)


def canonical(path: str) -> str:
    """One spelling for each place, without a last slash."""
    if is_dfs(path):
        return "dfs://" + os.path.normpath("/" + path.removeprefix("dfs://").lstrip("/"))
    path = path.removeprefix("file://")
    return path.rstrip("/") if is_url(path) else os.path.realpath(path)


def filesystem(url: str) -> tuple["AbstractFileSystem", str]:
    """The file system of a URL, and the URL's path in it."""
    import fsspec

    from kubereduce.formats.interface import InputError

    try:
        # Other processes change the folders, so a remembered listing would be wrong.
        options = {} if is_dfs(url) else {"use_listings_cache": False}
        system, path = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        remedy = "; pip install 'kubereduce[s3]'" if url.startswith("s3://") else ""
        raise InputError(f"cannot open {url}: {error}{remedy}") from None
    return system, path


@contextmanager
def reaching(path: str) -> Iterator[None]:
    """Names the path in an object store's errors, which are of any class and rarely say where."""
    try:
        yield
    except Exception as error:
        if isinstance(error, KubereduceError) or not is_object_store(path):
            raise
        raise OSError(f"cannot reach {path}: {error}") from None


def open_file(path: str, mode: str = "rb", **options: Any) -> IO[Any]:
    """As `open`. A file that is written gets its parent folders."""
    path = path.removeprefix("file://")
    if is_url(path):
        system, inner = filesystem(path)
        file: IO[Any] = system.open(inner, mode if "b" in mode or "t" in mode else mode + "t", **options)
        return file
    if "r" not in mode:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    return open(path, mode, **options)  # noqa: PTH123


def open_ranges(path: str, read_ahead: int) -> IO[bytes]:
    """Only object stores, whose requests are slow, are read ahead."""
    if not is_url(path):
        return open(path, "rb", buffering=0)  # noqa: PTH123
    system, inner = filesystem(path)
    file: IO[bytes] = system.open(inner, "rb", block_size=read_ahead)
    return file


def read_files(paths: Sequence[str], sizes: Sequence[int]) -> list[bytes | Exception]:
    """Many small files of one remote file system at once."""
    system, _ = filesystem(paths[0])
    contents: list[bytes | Exception] = system.cat_ranges(list(paths), [0] * len(paths), list(sizes))
    return contents


def put_files(sources: list[str], targets: list[str]) -> None:
    """Many local files to one remote file system at once."""
    system, _ = filesystem(targets[0])
    system.put(sources, targets)


def exists(path: str) -> bool:
    if not is_url(path):
        return os.path.lexists(path)
    system, inner = filesystem(path)
    return bool(system.exists(inner))


def is_file(path: str) -> bool:
    if not is_url(path):
        return Path(path).exists() and not Path(path).is_dir()
    system, inner = filesystem(path)
    return bool(system.isfile(inner))


def sizes_under(folder: str) -> dict[str, int]:
    """Every file below a folder, hidden ones too, by its path from there."""
    if not is_url(folder):
        return {str(path.relative_to(folder)): path.lstat().st_size for path in _local_files(folder)}
    return {name: details["size"] for name, details in details_under(folder).items()}


def details_under(folder: str) -> dict[str, dict[str, Any]]:
    """The same, with all that a remote file system says of each."""
    system, inner = filesystem(folder)
    prefix = inner.rstrip("/") + "/"
    found = system.find(inner, detail=True).items()
    return {name.removeprefix(prefix): info for name, info in found if name.startswith(prefix)}


def _local_files(folder: str) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


def write_empty(path: str) -> None:
    open_file(path, "wb").close()


def rename(source: str, target: str, overwrite: bool = False) -> None:
    """In one step, locally or on the DFS, where `overwrite` can replace a folder. Makes parent folders."""
    if not is_url(source):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        Path(source).rename(target)
        return
    system, inner = filesystem(target)
    system.makedirs(inner.rpartition("/")[0] or "/", exist_ok=True)
    system.replace(source, inner, overwrite)


def place_files(pairs: Sequence[tuple[str, str]]) -> None:
    """Each source at its target, with no byte moved. On the DFS the sources stay, as copies go in batches."""
    if pairs and is_dfs(pairs[0][0]):
        filesystem(pairs[0][0])[0].snapshot(pairs)
        return
    for source, target in pairs:
        rename(source, target)


def remove_files(paths: list[str]) -> None:
    """Of one file system."""
    for path in paths:
        with suppress(FileNotFoundError):
            if is_url(path):
                system, inner = filesystem(path)
                system.rm_file(inner)
            else:
                Path(path).unlink()


def remove_folder(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        if not is_url(path):
            shutil.rmtree(path)
        elif is_dfs(path):
            system, inner = filesystem(path)
            system.rm(inner, recursive=True)
        else:  # name by name: a recursive remove would take a name with brackets for a glob
            remove_files([f"{path}/{name}" for name in sizes_under(path)])


def copy_file(source: str, target: str) -> None:
    """Within one object store, which does the work."""
    system, inner = filesystem(source)
    system.cp_file(inner, filesystem(target)[1])
