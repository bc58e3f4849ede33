"""Whose disk this is. A volume carries its format, its server's identity and its file system's."""

import fcntl
import os
import secrets
from contextlib import ExitStack
from pathlib import Path

import msgspec

from kubereduce.dfs.client.localfiles import sync_folder
from kubereduce.errors import KubereduceError

FORMAT = 1
_IDENTITY = "volume.json"


class UnusableVolume(KubereduceError):
    pass


class _Versioned(msgspec.Struct, frozen=True):
    kubereduce_volume: int


class Identity(_Versioned, frozen=True):
    server: str
    cluster: str = ""
    term: int = 0  # of the newest master that it has obeyed


class Volume:
    """A data folder, locked against other servers. Others' files, such as lost+found, are left alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.chunks = folder / "chunks"
        self.incoming = folder / "incoming"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            with ExitStack() as undo:
                undo.callback(self.close)
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._open()
                undo.pop_all()
        except BlockingIOError:
            raise UnusableVolume(f"another chunkserver is using {folder}; give each its own folder") from None
        except PermissionError as error:
            raise UnusableVolume(
                f"user {os.getuid()} may not write to {error.filename}. Run `chown -R {os.getuid()}` on "
                f"{folder}, or on Kubernetes choose a storage class that honours fsGroup"
            ) from None
        except OSError as error:
            raise UnusableVolume(f"{folder} cannot hold chunks: {error}") from None

    def close(self) -> None:
        os.close(self._lock)

    def remember(self, cluster: str, term: int) -> None:
        if (cluster, term) != (self.identity.cluster, self.identity.term):
            self._save(Identity(FORMAT, self.identity.server, cluster, term))

    def _open(self) -> None:
        if identity := self._load():
            self.identity = identity
        else:
            self._save(Identity(FORMAT, secrets.token_hex(6)))
        for folder in (self.chunks, self.incoming):
            folder.mkdir(exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(0, "", str(folder))
        for unfinished in self.incoming.glob("*.part"):
            unfinished.unlink()
        sync_folder(self.folder)

    def _load(self) -> Identity | None:
        """None for a blank volume, which includes one whose first start was cut short."""
        path = self.folder / _IDENTITY
        text = path.read_bytes() if path.exists() else b""
        if not text and not any(self.chunks.glob("*/*")):
            return None
        try:
            version = msgspec.json.decode(text, type=_Versioned).kubereduce_volume
            if version == FORMAT:
                return msgspec.json.decode(text, type=Identity)
        except msgspec.DecodeError:
            raise UnusableVolume(
                f"{path} is missing, damaged or another program's, so nothing tells whose data this is. "
                "If `kubereduce fs fsck` finds nothing missing, empty the volume and it will be refilled"
            ) from None
        raise UnusableVolume(
            f"{self.folder} has format {version}, and this release reads format {FORMAT}; run a newer release"
        )

    def _save(self, identity: Identity) -> None:
        draft = self.folder / f"{_IDENTITY}.part"
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(identity))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / _IDENTITY)
        sync_folder(self.folder)
        self.identity = identity
