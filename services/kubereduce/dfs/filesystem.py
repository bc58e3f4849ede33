"""`dfs://` as an fsspec file system, which is how jobs, pandas, pyarrow, DuckDB and Dask reach it."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from glob import has_magic
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.utils import isfilelike, stringify_path

from kubereduce.dfs.client import transfer
from kubereduce.dfs.client.read_handle import ReadHandle
from kubereduce.dfs.client.reading import FileReader, read_ranges
from kubereduce.dfs.client.session import Client, Unavailable, existing
from kubereduce.dfs.client.shared import shared_client
from kubereduce.dfs.client.write_handle import CompressedWriter, WriteHandle
from kubereduce.dfs.errors import DFSError, FolderNotEmpty, InvalidRequest, NotAFolder, NotFound
from kubereduce.dfs.messages import Entry, MakeFolders, Rename
from kubereduce.dfs.paths import normalize
from kubereduce.rpc.files import MAKE_FOLDERS, RENAME

Info = dict[str, Any]
Pairs = list[tuple[str, str]]

_WRITE_MODES = ("wb", "xb", "ab")


def _info(entry: Entry) -> Info:
    kind = "directory" if entry.is_folder else "file"
    size = 0 if entry.is_folder else entry.size
    return {"name": entry.path, "size": size, "type": kind, "mtime": entry.modified, "ino": entry.file_id}


class DFSFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Without `cluster` and `namespace`: $KUBEREDUCE_DFS, this pod's cluster, or the kubeconfig's."""

    protocol = "dfs"
    root_marker = "/"

    def __init__(self, cluster: str | None = None, namespace: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._cluster = cluster
        self._namespace = namespace

    @property
    def client(self) -> Client:
        return shared_client(self._cluster, self._namespace)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(each) for each in path]
        return normalize(stringify_path(path).removeprefix("dfs://"))

    # Looking

    def info(self, path: str, **_: Any) -> Info:
        return _info(self.client.stat(self._strip_protocol(path)))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Info] | list[str]:
        entries = self.client.entries(self._strip_protocol(path))
        return [_info(entry) for entry in entries] if detail else [entry.path for entry in entries]

    def find(
        self, path: str, maxdepth: int | None = None, withdirs: bool = False, detail: bool = False, **_: Any
    ) -> dict[str, Info] | list[str]:
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        top = self._entry(path)
        found = [top, *self.client.below(top, maxdepth)] if top else []
        infos = {entry.path: _info(entry) for entry in found if withdirs or not entry.is_folder}
        return dict(sorted(infos.items())) if detail else sorted(infos)

    def walk(self, path: str, maxdepth: int | None = None, topdown: bool = True, **options: Any) -> Any:
        return super().walk(path, maxdepth, topdown, **{"on_error": _omit_if_missing, **options})

    # The base class answers False to these when the master is away, too.

    def exists(self, path: str, **_: Any) -> bool:
        return self._entry(path) is not None

    def isdir(self, path: str) -> bool:
        return (entry := self._entry(path)) is not None and entry.is_folder

    def isfile(self, path: str) -> bool:
        return (entry := self._entry(path)) is not None and not entry.is_folder

    def sizes(self, paths: list[str]) -> list[int]:
        return [_info(entry)["size"] for entry in self._entries(paths, chunks=False)]

    def du(
        self, path: str, total: bool = True, maxdepth: int | None = None, withdirs: bool = False, **_: Any
    ) -> int | dict[str, int]:
        found = self.find(path, maxdepth, withdirs, detail=True)
        assert isinstance(found, dict)
        sizes: dict[str, int] = {name: info["size"] for name, info in found.items()}
        return sum(sizes.values()) if total else sizes

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], UTC)

    # Reading and writing

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: Any = None,
        compression: str | None = None,
        **options: Any,
    ) -> Any:
        if mode not in _WRITE_MODES or not (compression := get_compression(path, compression)):
            return super().open(path, mode, block_size, cache_options, compression, **options)
        handle = super().open(path, mode, **options)
        return CompressedWriter(handle, compr[compression](handle, mode="w"))

    def _open(
        self, path: str, mode: str = "rb", autocommit: bool = True, **_: Any
    ) -> ReadHandle | WriteHandle:
        if mode == "rb":
            entry = self.client.stat(path, chunks=True)
            return ReadHandle(self, FileReader(self.client, entry), _info(entry))
        if mode not in _WRITE_MODES:
            raise ValueError(f"dfs:// files open with r, w, x or a, not {mode}: stored bytes never change")
        transfer.check_targets(self.client, [path], overwrite=mode != "xb")
        return WriteHandle(self, self.client, path, mode, autocommit)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        entry = self.client.stat(self._strip_protocol(path), chunks=True)
        return FileReader(self.client, entry).read(*slice(start, end).indices(entry.size)[:2])

    def cat_ranges(
        self,
        paths: list[str],
        starts: Any,
        ends: Any,
        max_gap: None = None,
        on_error: str = "return",
        **_: Any,
    ) -> list[bytes | Exception]:
        starts, ends = (each if isinstance(each, list) else [each] * len(paths) for each in (starts, ends))
        try:
            ranges = zip(self._entries(paths, chunks=True), starts, ends, strict=True)
            wanted = [(entry, *slice(start, end).indices(entry.size)[:2]) for entry, start, end in ranges]
            return list(read_ranges(self.client, wanted))
        except DFSError as error:
            if on_error == "raise" or isinstance(error, Unavailable):
                raise
        return list(super().cat_ranges(paths, starts, ends, on_error=on_error))

    def cat(self, path: Any, recursive: bool = False, on_error: str = "raise", **options: Any) -> Any:
        paths = self.expand_path(path, recursive)
        start, end = options.get("start"), options.get("end")
        if paths == [self._strip_protocol(path)]:
            return self.cat_file(paths[0], start, end)
        results = self.cat_ranges(paths, start, end, on_error="raise" if on_error == "raise" else "return")
        found = zip(paths, results, strict=True)
        return {name: data for name, data in found if on_error != "omit" or isinstance(data, bytes)}

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **options: Any) -> None:
        with self.open(path, "xb" if mode == "create" else "wb", **options) as file:
            file.write(value)

    # For put, get and copy, the base class pairs sources with targets by the rules of `cp`, and calls
    # the method for one file with each. Given `planned`, those only take note, and all go in one batch.

    def put(self, lpath: Any, rpath: Any, *args: Any, mode: str = "overwrite", **options: Any) -> None:
        callback, planned = options.pop("callback", DEFAULT_CALLBACK), Pairs()
        super().put(lpath, rpath, *args, planned=planned, **options)
        self._put(planned, mode, callback)

    def put_file(
        self,
        lpath: str,
        rpath: str,
        callback: Callback = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **options: Any,
    ) -> None:
        if "planned" in options:
            options["planned"].append((lpath, rpath))
        else:
            self._put([(lpath, rpath)], mode, callback)

    def get(self, rpath: Any, lpath: Any, *args: Any, **options: Any) -> None:
        callback, planned = options.pop("callback", DEFAULT_CALLBACK), Pairs()
        super().get(rpath, lpath, *args, planned=planned, **options)
        self._get(planned, callback)

    def get_file(
        self,
        rpath: str,
        lpath: Any = None,
        callback: Callback = DEFAULT_CALLBACK,
        outfile: Any = None,
        **options: Any,
    ) -> None:
        if "planned" in options:
            options["planned"].append((rpath, lpath))
        elif outfile is not None or isfilelike(lpath):
            transfer.send_to(self.client, self._entries([rpath], chunks=True), outfile or lpath)
        else:
            self._get([(rpath, lpath)], callback)

    def copy(self, path1: Any, path2: Any, *args: Any, **options: Any) -> None:
        planned = Pairs()
        super().copy(path1, path2, *args, planned=planned, **options)
        self._copy(planned)

    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        if "planned" in options:
            options["planned"].append((path1, path2))
        else:
            self._copy([(path1, path2)])

    def snapshot(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Copies files or folders to exactly these targets, sharing their chunks."""
        self.client.copy(self._stripped(pairs), overwrite=True)

    # Names

    def mkdir(self, path: str, create_parents: bool = True, **_: Any) -> None:
        self.client.call(
            MAKE_FOLDERS, MakeFolders([self._strip_protocol(path)], create_parents, exist_ok=False)
        )

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        self.client.call(MAKE_FOLDERS, MakeFolders([self._strip_protocol(path)], exist_ok=exist_ok))

    def rmdir(self, path: str) -> None:
        if self.isfile(path):
            raise NotAFolder(f"{path} is not a folder")
        self.rm_file(path)

    def rm_file(self, path: str) -> None:
        self.client.remove([self._strip_protocol(path)], recursive=False)

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        if maxdepth is not None and recursive:
            paths = self.expand_path(path, recursive=True, maxdepth=maxdepth)
            self.client.remove([each for each in paths if self.isfile(each)], recursive=False)
        elif path != []:
            self.client.remove(self.expand_path(path), recursive)

    def expand_path(
        self, path: Any, recursive: bool = False, maxdepth: int | None = None, **options: Any
    ) -> list[str]:
        """A name such as `data[1].csv` means itself where it exists, and is a pattern otherwise."""
        options.pop("assume_literal", None)
        paths = self._strip_protocol(path if isinstance(path, list) else [path])
        magic = [each for each in paths if has_magic(each)]
        patterns = {each for each, entry in zip(magic, self.client.lookup(magic), strict=True) if not entry}
        found: list[str] = []
        for literal, group in ((True, set(paths) - patterns), (False, patterns)):
            with suppress(FileNotFoundError):
                found += super().expand_path(list(group), recursive, maxdepth, literal, **options)
        if not found:
            raise NotFound(f"{path}: no such file or folder")
        return sorted(set(found))

    def mv(
        self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **_: Any
    ) -> None:
        """One file or folder moves atomically: into `path2` if that is a folder, else to it."""
        source = None if isinstance(path1, list) or maxdepth else self._entry(path1)
        if source is None or (source.is_folder and str(path1).endswith("/") and self.isdir(path2)):
            self._move_many(path1, path2, recursive, maxdepth)
        elif source.path != (target := self._strip_protocol(path2)):
            if self.isdir(target) or (str(path2).endswith("/") and not source.is_folder):
                target += "/" + source.path.rpartition("/")[2]
            self.replace(source.path, target, overwrite=not source.is_folder)

    def replace(self, source: str, target: str, overwrite: bool = True) -> None:
        """Renames atomically to exactly `target`. A folder may replace a folder."""
        self.client.call(
            RENAME, Rename(self._strip_protocol(source), self._strip_protocol(target), overwrite)
        )

    def _entry(self, path: str) -> Entry | None:
        return self.client.lookup([self._strip_protocol(path)])[0]

    def _entries(self, paths: list[str], chunks: bool) -> list[Entry]:
        paths = self._strip_protocol(paths)
        return list(map(existing, self.client.lookup(paths, chunks), paths))

    def _stripped(self, pairs: Sequence[tuple[str, str]]) -> Pairs:
        return [(self._strip_protocol(source), self._strip_protocol(target)) for source, target in pairs]

    def _put(self, planned: Pairs, mode: str, callback: Callback) -> None:
        pairs = [(os.fspath(source), self._strip_protocol(target)) for source, target in planned]
        folders = {source: target for source, target in pairs if Path(source).is_dir()}
        files = [pair for pair in pairs if pair[0] not in folders]
        callback.set_size(sum(Path(source).stat().st_size for source, _ in files))
        transfer.put(self.client, files, overwrite=mode != "create", progress=callback.relative_update)
        self.client.make_folders(list(folders.values()))

    def _get(self, planned: Pairs, callback: Callback) -> None:
        entries = self._entries([source for source, _ in planned], chunks=True)
        callback.set_size(sum(_info(entry)["size"] for entry in entries))
        targets = [os.fspath(target) for _, target in planned]
        transfer.get(self.client, list(zip(entries, targets, strict=True)), callback.relative_update)

    def _move_many(self, path1: Any, path2: Any, recursive: bool, maxdepth: int | None) -> None:
        """Renames each. The base class copies, then removes all that matches by then, copied or not."""
        planned = Pairs()
        super().copy(path1, path2, recursive, maxdepth, planned=planned)
        pairs = [(source, target) for source, target in self._stripped(planned) if source != target]
        folders = {e.path for e in self._entries([source for source, _ in pairs], False) if e.is_folder}
        opened = folders if recursive and not isinstance(path2, list) else set()  # their files are in pairs
        moves = [pair for pair in pairs if pair[0] not in opened]
        for path, count in Counter(path for pair in moves for path in pair).items():
            if count > 1:
                raise InvalidRequest(f"{path} is a source or a target more than once in this move")
        self.client.make_folders([target for source, target in pairs if source in opened])
        for source, target in moves:
            self.replace(source, target, overwrite=source not in folders)
        for folder in sorted(opened - {target for _, target in pairs}, reverse=True):
            with suppress(FolderNotEmpty):
                self.client.remove([folder], recursive=False, skip_trash=True)

    def _copy(self, planned: Pairs) -> None:
        pairs = self._stripped(planned)
        entries = self._entries([source for source, _ in pairs], chunks=False)
        self.client.make_folders([pair[1] for pair, e in zip(pairs, entries, strict=True) if e.is_folder])
        self.snapshot([pair for pair, entry in zip(pairs, entries, strict=True) if not entry.is_folder])


def _omit_if_missing(error: OSError) -> None:
    if not isinstance(error, NotFound | NotAFolder):
        raise error
