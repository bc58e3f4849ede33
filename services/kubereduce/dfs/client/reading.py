"""Reads ranges of files. When no known copy serves, it asks the master again where the range is now."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from kubereduce.dfs.client.copies import Pieces, Unreadable
from kubereduce.dfs.client.session import RETRY_SECONDS, Client
from kubereduce.dfs.errors import DFSError, IsAFolder
from kubereduce.dfs.messages import Chunk, ChunkId, Entry, Locate, Server
from kubereduce.rpc.chunks import Range
from kubereduce.rpc.files import LOCATE
from kubereduce.sizes import MIB

SMALL_FILE = MIB  # up to here, the call costs more than the bytes


class _Place(NamedTuple):
    chunk: Chunk
    offset: int  # in the chunk
    partial: bool  # it may have more copies than are listed


class _Layout:
    """A run of a file's chunks, the first of which starts at `offset`."""

    def __init__(self, offset: int, chunks: list[Chunk], partial: bool = False) -> None:
        self._chunks, self._partial = chunks, partial
        self._starts = list(accumulate((chunk.size for chunk in chunks), initial=offset))

    def at(self, offset: int) -> _Place | None:
        index = bisect_right(self._starts, offset) - 1
        if 0 <= index < len(self._chunks):
            return _Place(self._chunks[index], offset - self._starts[index], self._partial)
        return None


class FileReader:
    """A file as it was when `entry` was looked up, with its chunks. Safe to share between threads."""

    def __init__(self, client: Client, entry: Entry) -> None:
        if entry.is_folder:
            raise IsAFolder(f"{entry.path} is a folder")
        self.entry = entry
        self._client = client
        self._layout = _Layout(0, entry.chunks)

    def read(self, start: int, end: int) -> bytes:
        return b"".join(self.stream(start, end))

    def stream(self, start: int, end: int) -> Iterator[memoryview]:
        return chain.from_iterable(self.frames(start, end))

    def frames(self, start: int, end: int) -> Generator[Pieces, None, None]:
        end = min(end, self.entry.size)
        stuck_since = None
        while start < end:
            chunk, offset, _ = self._layout.at(start) or self._locate(start)
            wanted = Range(chunk.id, offset, min(chunk.size - offset, end - start))
            copies = self._client.copies
            try:
                for pieces in copies.read(wanted, copies.nearest_first(self._client.holders(chunk))):
                    start += sum(map(len, pieces))
                    stuck_since = None
                    yield pieces
            except Unreadable as error:
                if start == end:
                    return
                stuck_since = stuck_since or time.monotonic()
                now, _, partial = self._locate(start)
                if now.id != chunk.id or not set(now.servers) <= set(chunk.servers):
                    continue
                if not (error.may_pass or partial) or time.monotonic() > stuck_since + self._client.patience:
                    raise DFSError(
                        f"{self.entry.path}: no copy of byte {start:,} can be read:{error}"
                    ) from None
                time.sleep(RETRY_SECONDS)

    def _locate(self, offset: int) -> _Place:
        entry = self.entry
        located = self._client.call(LOCATE, Locate(entry.file_id, entry.path, offset, entry.size - offset))
        self._client.servers.update(located.servers)
        self._layout = layout = _Layout(located.offset, located.chunks, located.partial)
        if found := layout.at(offset):
            return found
        raise DFSError(f"{entry.path} has become shorter while it was being read")


def read_ranges(client: Client, ranges: Sequence[tuple[Entry, int, int]]) -> list[bytes]:
    """The bytes from each start to each end. Whole small files share their calls."""
    small = {
        entry.path: entry for entry, start, end in ranges if start == 0 and end == entry.size <= SMALL_FILE
    }
    whole = dict(zip(small, read_small_files(client, list(small.values())), strict=True))
    return [
        whole[entry.path][start:end] if entry.path in whole else FileReader(client, entry).read(start, end)
        for entry, start, end in ranges
    ]


def read_small_files(client: Client, entries: Sequence[Entry]) -> list[bytes]:
    """Whole files, with one call to each server. What that misses is read the careful way."""
    wanted: dict[Server, dict[ChunkId, int]] = defaultdict(dict)
    nearest: dict[tuple[str, ...], Server] = {}
    for entry in entries:
        for chunk in entry.chunks:
            if holders := tuple(chunk.servers):
                if holders not in nearest:
                    nearest[holders] = client.copies.nearest_first(client.holders(chunk))[0]
                wanted[nearest[holders]][chunk.id] = chunk.size
    data: dict[ChunkId, bytes] = {}
    for server, sizes in wanted.items():
        data.update(zip(sizes, client.copies.read_batch(list(sizes.items()), server), strict=False))
    return [
        b"".join([data[chunk.id] for chunk in entry.chunks])
        if not entry.is_folder and all(chunk.id in data for chunk in entry.chunks)
        else FileReader(client, entry).read(0, entry.size)
        for entry in entries
    ]
