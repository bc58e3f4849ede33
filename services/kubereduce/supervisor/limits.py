"""The cores and memory that this process may use, which in a container are fewer than the machine's."""

import os
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from kubereduce.sizes import MIB

_UNLIMITED_BYTES = 2**60  # cgroup v1 spells "no limit" as a huge number


def process_memory_limit(memory_bytes: int) -> int:
    """The engine keeps within --memory; the job's own objects and libraries get the rest."""
    return 2 * memory_bytes + 256 * MIB


def usable_cores(root: Path = Path("/")) -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _cgroups(root, "cpu"):
        share = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if share and share[0].isdigit():
            cores.append(ceil(int(share[0]) / int(share[1])))
    return min(cores)


def container_memory(root: Path = Path("/")) -> int | None:
    limits = [
        int(word)
        for group in _cgroups(root, "memory")
        for word in _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if word.isdigit() and int(word) < _UNLIMITED_BYTES
    ]
    return min(limits, default=None)


def kernel_memory_kills() -> int:
    """How many processes the kernel has killed for memory since the machine started."""
    words = _words(Path("/proc/vmstat"))
    return int(words[words.index("oom_kill") + 1]) if "oom_kill" in words else 0


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it, since a limit on any of them holds."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
            yield from (mount / level for level in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return _read(path).split()


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
