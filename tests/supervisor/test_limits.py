import os

import pytest

from kubereduce.supervisor.limits import container_memory, usable_cores

NO_LIMIT = {"cpu.max": "max 100000", "memory.max": "max"}
V2_ON_PARENT = {"a/cpu.max": "250000 100000", "a/memory.max": "1000", "a/b/memory.max": "2000"}
V1 = {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}
V1_NO_LIMIT = V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "memory/memory.limit_in_bytes": str(2**63 - 4096)}


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        ("", {}, 8, None),
        ("0::/", NO_LIMIT, 8, None),
        ("0::/a/b", V2_ON_PARENT, 3, 1000),
        ("2:cpu,cpuacct:/docker/x\n1:memory:/docker/x", V1 | {"memory/memory.limit_in_bytes": "77"}, 1, 77),
        ("2:cpu,cpuacct:/\n1:memory:/", V1_NO_LIMIT, 8, None),
    ],
)
def test_the_tightest_limit_holds(tmp_path, monkeypatch, groups, files, cores, memory):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    contents = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (usable_cores(tmp_path), container_memory(tmp_path)) == (cores, memory)
