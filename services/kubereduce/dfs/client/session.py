"""A client's dealings with the master, in batches and pages of the sizes that it takes."""

import os
import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from kubereduce.dfs.client.copies import Copies
from kubereduce.dfs.client.locality import NODE_VARIABLE
from kubereduce.dfs.client.parallel import batches
from kubereduce.dfs.errors import DFSError, NotFound, NotReady
from kubereduce.dfs.messages import (
    MAX_BATCH,
    Allocate,
    Chunk,
    Copy,
    Entry,
    List,
    Lookup,
    MakeFolders,
    Mutation,
    Remove,
    Server,
    ServerId,
)
from kubereduce.errors import OptionError
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.files import ALLOCATE, COPY, LIST, LOOKUP, MAKE_FOLDERS, REMOVE
from kubereduce.rpc.methods import Method, Reply, Request

PATIENCE_VARIABLE = "KUBEREDUCE_DFS_PATIENCE"
_PATIENCE_SECONDS = 60.0
RETRY_SECONDS = 0.2


class Unavailable(DFSError, ConnectionError):
    """The servers did not answer for as long as the client waits."""


class Client:
    """Safe to share between threads. It waits `patience` seconds for servers that are away."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        try:
            self.patience = float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_SECONDS))
        except ValueError:
            raise OptionError(f"${PATIENCE_VARIABLE} must be a number of seconds, such as 60") from None
        self.copies = Copies(connection, os.environ.get(NODE_VARIABLE, ""))
        self.servers: dict[ServerId, Server] = {}  # as the master last described them

    def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        """Waits while a new master is not ready to answer."""
        give_up = time.monotonic() + self.patience
        while True:
            try:
                return self.call_once(method, request)
            except NotReady:
                if time.monotonic() > give_up:
                    raise
                time.sleep(RETRY_SECONDS)

    def call_once(self, method: Method[Request, Reply], request: Request) -> Reply:
        try:
            return self.connection.call(method, request, patience=self.patience)
        except Unreachable as error:
            doubt = "\nThe change may or may not have been made; look before you repeat it."
            raise Unavailable(f"{error}{doubt if isinstance(request, Mutation) else ''}") from None

    @cached_property
    def chunk_size(self) -> int:
        return self.call(ALLOCATE, Allocate(count=0)).chunk_size

    def holders(self, chunk: Chunk) -> list[Server]:
        return [self.servers[server] for server in chunk.servers]

    def lookup(self, paths: Sequence[str], chunks: bool = False) -> list[Entry | None]:
        entries: list[Entry | None] = []
        while len(entries) < len(paths):
            found = self.call(LOOKUP, Lookup(list(paths[len(entries) : len(entries) + MAX_BATCH]), chunks))
            self.servers.update(found.servers)
            entries += found.entries
        return entries

    def stat(self, path: str, chunks: bool = False) -> Entry:
        (entry,) = self.lookup([path], chunks)
        return existing(entry, path)

    def entries(self, path: str, recursive: bool = False, chunks: bool = False) -> Iterator[Entry]:
        """What a folder holds, by name. A file lists as itself."""
        after = ""
        while True:
            page = self.call(LIST, List(path, recursive, chunks, after))
            self.servers.update(page.servers)
            yield from page.entries
            if not page.more:
                return
            after = page.entries[-1].path

    def below(self, top: Entry, depth: int | None) -> Iterator[Entry]:
        """All that is in a folder, down to a depth."""
        if top.is_folder and depth != 0:
            for entry in self.entries(top.path, recursive=depth is None):
                yield entry
                if depth is not None:
                    yield from self.below(entry, depth - 1)

    def make_folders(self, paths: Sequence[str]) -> None:
        for batch in batches(paths):
            self.call(MAKE_FOLDERS, MakeFolders(batch))

    def copy(self, pairs: Sequence[tuple[str, str]], overwrite: bool) -> None:
        for batch in batches(pairs):
            self.call(COPY, Copy(batch, overwrite))

    def remove(self, paths: Sequence[str], recursive: bool, skip_trash: bool = False) -> None:
        for batch in batches(paths):
            self.call(REMOVE, Remove(batch, recursive, skip_trash))


def existing(entry: Entry | None, path: str) -> Entry:
    if entry is None:
        raise NotFound(f"{path}: no such file or folder")
    return entry
