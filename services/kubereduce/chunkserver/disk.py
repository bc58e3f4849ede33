"""Whether a server's disk works: it may fill, give errors, or stop answering."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubereduce.dfs.blocks import BLOCK
from kubereduce.dfs.errors import DFSError, NoSpace
from kubereduce.logs import Log

log = Log(__name__)

BROKEN = (errno.EIO, errno.EROFS, errno.EACCES, errno.ENOENT, errno.ENOTDIR, errno.EBADMSG)
_FULL = (errno.ENOSPC, errno.EDQUOT)
_HUNG_SECONDS = 60.0


class Disk:
    def __init__(self, server: str, probe: Path) -> None:
        self._server = server
        self._probe = probe
        self._broken = False
        self._under_way: dict[object, float] = {}  # when each operation began

    @property
    def failing(self) -> bool:
        horizon = time.monotonic() - _HUNG_SECONDS
        return self._broken or any(began <= horizon for began in self._under_way.copy().values())

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Goes round one operation, which waits for nothing but the disk."""
        operation = object()
        self._under_way[operation] = time.monotonic()
        try:
            yield
        finally:
            del self._under_way[operation]

    @contextmanager
    def writing(self) -> Iterator[None]:
        """An error in a read condemns one copy; in a write, the disk."""
        try:
            with self.timed():
                yield
        except DFSError:
            raise
        except OSError as error:
            if error.errno in _FULL:
                raise NoSpace(f"the disk of {self._server} is full") from None
            if error.errno in BROKEN and not self._broken:
                self._broken = True
                log.error("disk is failing", cause=str(error))
            raise DFSError(f"the disk of {self._server} failed: {error.strerror}") from None

    def try_again(self) -> None:
        """A broken disk that takes a synced write is back in use."""
        if self._broken:
            with suppress(OSError):
                with self._probe.open("wb", buffering=0) as file:
                    file.write(bytes(BLOCK))
                    os.fsync(file.fileno())
                self._probe.unlink()
                self._broken = False
                log.info("disk works again")
