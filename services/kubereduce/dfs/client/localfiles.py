"""Local files, read as they were at one moment, and replaced whole or not at all."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kubereduce.dfs.blocks import FRAME, seal
from kubereduce.dfs.errors import DFSError

Progress = Callable[[int], object]  # told of more bytes done, from any thread


class LocalRange:
    """Part of a file, which must still be as it was `found` each time that it is read."""

    def __init__(self, path: str, found: os.stat_result, start: int, size: int, progress: Progress) -> None:
        self.size = size
        self._path = path
        self._version = _version(found)
        self._start = start
        self._progress = progress
        self._reported = 0

    def frames(self) -> Iterator[bytes]:
        with open(self._path, "rb") as file:  # noqa: PTH123 (a Path costs more than a small file)
            file.seek(self._start)
            buffer = memoryview(bytearray(min(FRAME, self.size)))
            for offset in range(0, self.size, FRAME):
                data = buffer[: self.size - offset]
                if file.readinto(data) < len(data) or _version(os.fstat(file.fileno())) != self._version:
                    raise DFSError(
                        f"{self._path} changed while it was being read. To store a file that only grows, "
                        "such as a log, give it as standard input"
                    )
                if offset == self._reported:
                    self._reported += len(data)
                    self._progress(len(data))
                yield seal(data, offset)


def _version(found: os.stat_result) -> tuple[int, ...]:
    """Growth counts, since a longer rewrite looks the same. A writer can set mtime back, but not ctime."""
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    target = Path(path)
    existing = target.stat() if target.exists() else None
    if existing and not stat.S_ISREG(existing.st_mode):  # such as /dev/null: write into it
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve() if existing else target
    draft = target.with_name(f".kubereduce-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if existing:
                draft.chmod(stat.S_IMODE(existing.st_mode))
            yield file
        draft.replace(target)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno:
            error.filename = path
        raise


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
