"""The chunks on a volume. The ledger that the master hears of changes in step with the files."""

import re
import secrets
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kubereduce.chunkserver.chunkfile import ChunkFile, Draft
from kubereduce.chunkserver.disk import BROKEN, Disk
from kubereduce.chunkserver.volume import Volume
from kubereduce.dfs.blocks import BadBlock, Bytes, check
from kubereduce.dfs.client.localfiles import sync_folder
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.heartbeat import Heartbeat, Orders
from kubereduce.dfs.ledger import Ledger
from kubereduce.dfs.messages import ChunkId, Server
from kubereduce.logs import Log
from kubereduce.metrics import chunkserver as metrics
from kubereduce.rpc.chunks import WHOLE, BadCopy

log = Log(__name__)

_NAME = re.compile(r"([0-9a-f]{16})(\.corrupt)?")
_SYNCED_TOGETHER = 64  # each holds a file descriptor until then


class ChunkStore:
    def __init__(self, volume: Volume, server: Server) -> None:
        self._volume = volume
        self._name = server.name
        self._lock = threading.Lock()
        self._ledger = Ledger(server, volume.identity.cluster, volume.identity.term, ())
        self._sizes: dict[ChunkId, int] = {}
        self._used = 0
        self.disk = Disk(server.name, volume.incoming / "probe.part")
        for path in sorted(volume.chunks.glob("*/*")):
            if match := _NAME.fullmatch(path.name):
                self._take_stock(int(match[1], 16), path, corrupt=bool(match[2]))

    def write(self, chunks: Iterable[tuple[ChunkId, Iterable[Bytes]]]) -> None:
        """Store each chunk's sealed blocks. When this returns, they are synced."""
        remaining = iter(chunks)
        while self._write_group(islice(remaining, _SYNCED_TOGETHER)):
            pass

    def read(self, chunk: ChunkId, offset: int, length: int) -> Iterator[bytes]:
        """A corrupt copy is served too: its sound blocks may be the last that there are."""
        try:
            with self._open(chunk) as file:
                yield from self._timed(file.read(offset, length))
        except DFSError:
            raise
        except (BadBlock, OSError) as error:
            cause = "it is not there" if isinstance(error, FileNotFoundError) else error
            raise BadCopy(f"its copy is bad: {cause}") from None

    def verify(self, chunk: ChunkId, pace: Callable[[int], None] = lambda _: None) -> bool:
        """Read a copy through, and let the master know if it is corrupt or gone."""
        try:
            with self._open(chunk) as file:
                return self._verify(file, pace)
        except FileNotFoundError:
            with self._lock:
                if not any(path.exists() for path in self._paths(chunk)):
                    self._ledger.deleted(chunk)
                    self._account(chunk, 0)
            return False

    def delete(self, chunks: list[ChunkId]) -> None:
        for chunk in chunks:
            with self.disk.writing(), self._lock:
                for path in self._paths(chunk):
                    path.unlink(missing_ok=True)
                self._ledger.deleted(chunk)
                self._account(chunk, 0)

    def holds(self, chunk: ChunkId) -> bool:
        with self._lock:
            return chunk in self._ledger.good or chunk in self._ledger.corrupt

    def chunks(self) -> list[ChunkId]:
        with self._lock:
            return list(self._ledger.good)

    def fetch_ended(self, chunk: ChunkId) -> bool:
        """Whether it was the last one."""
        with self._lock:
            self._ledger.fetch_ended(chunk)
            return not self._ledger.fetching

    def heartbeat(self, stopping: bool) -> Heartbeat:
        self.disk.try_again()
        space = shutil.disk_usage(self._volume.folder)
        with self._lock:
            return self._ledger.heartbeat(
                space.total, space.free, self._used, failing=self.disk.failing, stopping=stopping
            )

    def accept(self, reply: Orders) -> Orders | None:
        """The orders to carry out; None if they come from an older master or another file system's."""
        with self._lock:
            orders = self._ledger.accept(reply)
        if orders:
            # A full disk must still obey deletes, or it would stay full. The next heartbeat tries again.
            with suppress(DFSError), self.disk.writing():
                self._volume.remember(orders.cluster, orders.term)
        return orders

    def _write_group(self, chunks: Iterable[tuple[ChunkId, Iterable[Bytes]]]) -> bool:
        drafts: list[Draft] = []
        try:
            for chunk, pieces in chunks:
                with self.disk.writing():
                    drafts.append(Draft(chunk, self._volume.incoming / f"{secrets.token_hex(8)}.part"))
                for piece in pieces:
                    with self.disk.writing():
                        drafts[-1].add(piece)
                with self.disk.writing():
                    drafts[-1].finish()
            with self.disk.writing():
                self._keep(drafts)
        except BaseException:
            for draft in drafts:
                with suppress(OSError):
                    draft.path.unlink()
            raise
        finally:
            for draft in drafts:
                draft.close()
        return len(drafts) == _SYNCED_TOGETHER

    def _keep(self, drafts: list[Draft]) -> None:
        if self._volume.identity.cluster != self._ledger.cluster or not self._ledger.cluster:
            raise DFSError(f"{self._name} has not joined a file system yet")
        paths = [self._paths(draft.chunk) for draft in drafts]
        folders = {good.parent for good, _ in paths}
        for folder in folders:
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                sync_folder(folder.parent)
        for draft in drafts:
            draft.sync()
        for draft, (good, _) in zip(drafts, paths, strict=True):
            draft.path.replace(good)
        for folder in folders:
            sync_folder(folder)
        with self._lock:
            for draft, (good, corrupt) in zip(drafts, paths, strict=True):
                if good.exists():  # a delete may have come in between
                    if draft.chunk in self._ledger.corrupt:
                        corrupt.unlink(missing_ok=True)
                    self._ledger.stored(draft.chunk)
                    self._account(draft.chunk, draft.file_size)
        metrics.WRITTEN_BYTES.inc(sum(draft.size for draft in drafts))

    def _verify(self, file: ChunkFile, pace: Callable[[int], None]) -> bool:
        offset = 0
        try:
            for frame in self._timed(file.read(0, WHOLE)):
                offset += check(frame, offset)
                pace(len(frame))
        except (BadBlock, OSError) as error:
            if isinstance(error, OSError) and error.errno not in BROKEN:
                raise
            self._spoil(file, str(error))
            return False
        return True

    def _timed(self, frames: Iterator[bytes]) -> Iterator[bytes]:
        while True:
            with self.disk.timed():
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def _spoil(self, file: ChunkFile, cause: str) -> None:
        good, corrupt = self._paths(file.chunk)
        with self._lock:
            if not file.is_at(good):  # marked already, or replaced while it was being read
                return
            self._ledger.spoiled(file.chunk)
            with suppress(OSError):  # the name only carries the mark through a restart
                good.replace(corrupt)
        metrics.CORRUPT_CHUNKS.inc()
        log.warning("copy is corrupt", chunk=f"{file.chunk:016x}", cause=cause)

    def _take_stock(self, chunk: ChunkId, path: Path, corrupt: bool) -> None:
        if corrupt and chunk in self._ledger.good:  # its repair was cut short at the last step
            path.unlink()
            return
        (self._ledger.corrupt if corrupt else self._ledger.good).add(chunk)
        self._account(chunk, path.stat().st_size)

    def _paths(self, chunk: ChunkId) -> tuple[Path, Path]:
        """Of a good copy and a corrupt one. Neighbouring ids share a folder, so a batch syncs only one."""
        folder = self._volume.chunks / f"{chunk >> 12 & 0xFF:02x}"
        return folder / f"{chunk:016x}", folder / f"{chunk:016x}.corrupt"

    def _open(self, chunk: ChunkId) -> ChunkFile:
        good, corrupt = self._paths(chunk)
        with self.disk.timed():
            for path in (good, corrupt):
                with suppress(FileNotFoundError):
                    return ChunkFile(chunk, path)
            return ChunkFile(chunk, good)  # a repair may have come between the two

    def _account(self, chunk: ChunkId, size: int) -> None:
        self._used += size - self._sizes.pop(chunk, 0)
        if size:
            self._sizes[chunk] = size
