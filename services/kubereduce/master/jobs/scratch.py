"""Which folders under /.scratch nobody needs any more.

A paused attempt may write after its job has ended, and a `submit` or a local run may be killed.
"""

from collections import Counter
from collections.abc import Iterable

from kubereduce.dfs.paths import SCRATCH
from kubereduce.uploads import UPLOADS_PREFIX

_JOB_PREFIX = f"{SCRATCH}/job-"
_DAY_SECONDS = 24 * 3600
_KEEP_SECONDS = {_JOB_PREFIX: 0, UPLOADS_PREFIX: _DAY_SECONDS, f"{SCRATCH}/local-": 7 * _DAY_SECONDS}


def scratch_folder(uid: str) -> str:
    return _JOB_PREFIX + uid


class Claims:
    def __init__(self) -> None:
        self._holders: Counter[str] = Counter()
        self._unclaimed_since: dict[str, float] = {}

    def hold(self, folders: Iterable[str]) -> None:
        self._holders.update(folders)

    def release(self, folders: Iterable[str]) -> list[str]:
        """Returns those that no other job holds."""
        freed = []
        for folder in folders:
            self._holders[folder] -= 1
            if not self._holders[folder]:
                del self._holders[folder]
                freed.append(folder)
        return freed

    def abandoned(self, present: Iterable[str], now: float) -> list[str]:
        """A folder's age counts from the first call that found it unclaimed."""
        unclaimed = (folder for folder in present if folder not in self._holders)
        self._unclaimed_since = {folder: self._unclaimed_since.get(folder, now) for folder in unclaimed}
        return [
            folder
            for folder, since in self._unclaimed_since.items()
            if any(folder.startswith(kind) and now - since >= keep for kind, keep in _KEEP_SECONDS.items())
        ]
