"""Backups of the namespace. A backup names chunks and holds none of their bytes.

The file is a line with the format's name and version, then a compressed `changes.Backup`.
"""

import re
import zlib

import msgspec

from kubereduce.dfs.errors import InvalidRequest
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.leases import foreign_data
from kubereduce.dfs.logic.state import SCRATCH_PATH
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import BackupPiece, ReadBackup
from kubereduce.sizes import GIB, MIB

VERSION = 1
PIECE_BYTES = 4 * MIB
MAX_BYTES = 2 * GIB
_KEEP_SECONDS = 120.0  # a transfer that is left this long is dropped


def encode(backup: c.Backup) -> bytes:
    return b"kubereduce backup %d\n" % VERSION + zlib.compress(msgspec.msgpack.encode(backup), 1)


def decode(data: bytes) -> c.Backup:
    title = re.match(rb"kubereduce backup (\d{1,9})\n", data)
    if not title:
        raise InvalidRequest("This file is not a backup made by `kubereduce fs backup`")
    if int(title[1]) != VERSION:
        raise InvalidRequest(
            f"This backup has format version {int(title[1])}, and this kubereduce reads version {VERSION}. "
            "Restore it with the release that made it, or a later one."
        )
    try:
        backup = msgspec.msgpack.decode(zlib.decompress(data[title.end() :]), type=c.Backup)
    except (zlib.error, msgspec.DecodeError) as error:
        raise InvalidRequest(f"This backup is damaged or cut short: {error}") from error
    if SCRATCH_PATH[0] in backup.root.children or any(
        len(file) < tree.HEADER.size or (len(file) - tree.HEADER.size) % tree.EXTENT.size
        for _, _, file in tree.files_in(backup.root)
    ):
        raise InvalidRequest("This backup is damaged: it has a malformed entry")
    return backup


class Backups:
    """The backups that are on their way to or from a client."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._transfers: dict[str, tuple[bytearray, float]] = {}

    def read(self, request: ReadBackup) -> BackupPiece:
        id = request.id or self._take()
        data = self._resume(id)
        return BackupPiece(
            id, request.offset, bytes(data[request.offset : request.offset + PIECE_BYTES]), len(data)
        )

    def restore(self, piece: BackupPiece) -> bool:
        """Whether this piece completed it."""
        request_id = f"restore {piece.id}".encode()
        if self._world.state.has_done(request_id):
            return False
        if piece.total > MAX_BYTES:
            raise InvalidRequest(f"A backup may be at most {MAX_BYTES // GIB} GiB")
        if piece.offset == 0:
            self._transfers[piece.id] = bytearray(), 0.0
        data = self._resume(piece.id)
        data[piece.offset :] = piece.data
        if len(data) < piece.total:
            return False
        del self._transfers[piece.id]
        self._adopt(decode(bytes(data)), request_id)
        return True

    def tick(self) -> None:
        world = self._world
        horizon = world.roster.uptime - _KEEP_SECONDS
        self._transfers = {id: transfer for id, transfer in self._transfers.items() if transfer[1] > horizon}
        if world.image.pinned and world.now - world.image.pinned_at > world.settings.timing.backup:
            world.commit([c.Pin(hold=False)])

    def _take(self) -> str:
        world, image = self._world, self._world.image
        if error := foreign_data(world):  # a nightly backup must not replace the good one by an empty one
            raise error
        world.commit([c.Pin(hold=True)])
        backup = c.Backup(
            image.cluster, world.state.visible_root(), image.next_id, image.ranges, image.servers
        )
        id = world.random.randbytes(8).hex()
        self._transfers[id] = bytearray(encode(backup)), 0.0
        return id

    def _resume(self, id: str) -> bytearray:
        if id not in self._transfers:
            raise InvalidRequest("The transfer was interrupted, perhaps by a change of master. Run it again.")
        data, _ = self._transfers[id]
        self._transfers[id] = data, self._world.roster.uptime
        return data

    def _adopt(self, backup: c.Backup, request_id: bytes) -> None:
        world = self._world
        if files := world.state.visible_root().files:
            raise InvalidRequest(
                f"A backup is restored only into an empty file system, and this one has {files:,} files"
            )
        if backup.cluster != world.image.cluster and (world.chunks.live or world.image.leases):
            raise InvalidRequest("This backup is of another file system, and this one holds data of its own")
        pin = [] if world.image.pinned else [c.Pin(hold=True)]
        world.commit([c.Restore(backup), *pin], request_id)
        world.roster.start_over()
