"""A folder for one run's temporary files: private, on disk, and gone however the run ends."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Self

from kubereduce.errors import JobFailed
from kubereduce.supervisor.guardian import dismiss, start_guardian

_ON_DISK = "/var/tmp"  # many systems keep /tmp in memory


class Scratch:
    def __init__(self) -> None:
        parent = os.environ.get("TMPDIR") or (_ON_DISK if os.access(_ON_DISK, os.W_OK) else None)
        try:
            self.path = Path(tempfile.mkdtemp(prefix="kubereduce-", dir=parent)).absolute()
        except OSError as error:
            raise JobFailed(
                f"Cannot make a scratch folder: {error}. Set TMPDIR to a folder on disk."
            ) from None
        self.work = self.path / "tasks"
        self.result = self.path / "result"  # for a run with no output folder
        self._kept = False
        # The second try is for files that task processes made while they were being killed.
        self._guardian = start_guardian('rm -rf "$1"; sleep 1; rm -rf "$1"', str(self.path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.work if self._kept else self.path, ignore_errors=True)
        dismiss(self._guardian)

    def keep_result_for(self, owner: object) -> None:
        self._kept = True
        weakref.finalize(owner, _remove, self.path, os.getpid())


def _remove(path: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a fork that drops its copy of the owner must leave the files
        shutil.rmtree(path, ignore_errors=True)
