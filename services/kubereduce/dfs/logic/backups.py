"""Backups of the namespace. A backup names chunks and holds none of their bytes."""

from kubereduce.dfs.errors import InvalidRequest
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic.backup_file import MAX_BYTES, decode, encode
from kubereduce.dfs.logic.leases import foreign_data
from kubereduce.dfs.logic.world import World
from kubereduce.dfs.messages import BackupPiece, BackupSaved, ReadBackup
from kubereduce.sizes import GIB, MIB

PIECE_BYTES = 4 * MIB
_KEEP_SECONDS = 120.0  # a transfer that is left this long is dropped


class Backups:
    """The backups that are on their way to or from a client."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._transfers: dict[str, tuple[bytearray, float]] = {}
        self._latest: str | None = None

    def read(self, request: ReadBackup) -> BackupPiece:
        id = request.id or self._take()
        data = self._resume(id)
        return BackupPiece(
            id, request.offset, bytes(data[request.offset : request.offset + PIECE_BYTES]), len(data)
        )

    def saved(self, request: BackupSaved) -> None:
        """Until a client says this of the latest backup, an earlier one may be the only one that it has."""
        self._transfers.pop(request.id, None)
        if request.id == self._latest and self._world.image.pinned_earlier:
            self._world.commit([c.UnpinEarlier()])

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
        pinned = world.image.pinned or world.image.pinned_earlier
        if pinned and world.now - world.image.pinned_at > world.settings.timing.backup:
            world.commit([c.Pin(hold=False)])

    def _take(self) -> str:
        world, image = self._world, self._world.image
        if error := foreign_data(world):  # a nightly backup must not replace the good one by an empty one
            raise error
        world.commit([c.Pin(hold=True)])
        backup = c.Backup(
            image.cluster, world.state.visible_root(), image.next_id, image.ranges, image.servers
        )
        id = self._latest = world.random.randbytes(8).hex()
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
        world.commit([c.Restore(backup), c.Pin(hold=True)], request_id)
        self._latest = None
        world.roster.start_over()
