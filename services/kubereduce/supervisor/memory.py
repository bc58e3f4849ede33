"""Ends a task that takes too much memory, before the kernel ends the whole container."""

import time
from collections.abc import Collection
from contextlib import suppress

import psutil

_FAMILY_SECONDS = 1.0  # finding a process's descendants reads all of /proc, so it is done less often


class MemoryMeter:
    def __init__(self) -> None:
        self._families: dict[int, list[psutil.Process]] = {}
        self._listed_at = time.monotonic()

    def measure(self, pids: Collection[int]) -> dict[int, int]:
        """Bytes of each process with its descendants."""
        stale = time.monotonic() > self._listed_at + _FAMILY_SECONDS
        if stale:
            self._families, self._listed_at = {}, time.monotonic()
        for pid in pids:
            if pid not in self._families:
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    self._families[pid] = [process, *(process.children(recursive=True) if stale else ())]
        return {pid: sum(map(_private_bytes, self._families.get(pid, ()))) for pid in pids}


def _private_bytes(process: psutil.Process) -> int:
    """Mapped files are left out, since the kernel can take those pages back."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
