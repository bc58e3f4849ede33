"""Disks that really fill: each is a small tmpfs, which takes root to mount."""

import os
import subprocess
from contextlib import ExitStack, suppress

import fsspec
import pytest

from kubereduce.dev import DevCluster, Settings
from tests.storage.helpers import chunk_files, fs, fs_json, noise, until

MIB = 2**20


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    monkeypatch.setenv("KUBEREDUCE_DFS", str(tmp_path / "dfs"))
    monkeypatch.setenv("KUBEREDUCE_DFS_TIMING", '{"collectAfter": 0.2, "silentAfter": 60, "deadAfter": 120}')

    def mount(folder, size):
        folder.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
        mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        return folder

    with ExitStack() as mounts:
        yield mount


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_write_goes_round_a_disk_that_fills_and_a_full_server_restarts(tmp_path, small_disk):
    disk = small_disk(tmp_path / "dfs/chunkserver-0", 8 * MIB)
    settings = Settings(chunkservers=3, chunk_size="1Mi")  # with a fourth, chunks would shun a small disk
    with DevCluster(tmp_path / "dfs", settings):
        fs("put", "-", "/before", stdin=noise(4 * MIB))
        until(lambda: len(list(disk.glob("chunks/*/*"))) == 4)
        fill(disk)
        fs("put", "-", "/after", stdin=noise(16 * MIB))
        assert "chunkserver-0" not in fs("stat", "/after").stdout
        assert fs("cat", "/after").stdout_bytes == noise(16 * MIB)
        until(lambda: " full " in fs("df").stdout)
    fill(disk)
    with DevCluster(tmp_path / "dfs", settings):
        fs("rm", "--skip-trash", "/before", "/after")
        until(lambda: not any(disk.glob("chunks/*/*")))
        (disk / "filler").unlink()
        until(lambda: " full " not in fs("df").stdout)


def test_a_full_file_system_says_so_publishes_nothing_and_recovers(tmp_path, small_disk):
    for number in range(3):
        small_disk(tmp_path / f"dfs/chunkserver-{number}", 8 * MIB)
    (tmp_path / "big").write_bytes(noise(20 * MIB))
    with DevCluster(tmp_path / "dfs", Settings(chunkservers=3, chunk_size="1Mi")) as cluster:
        assert "No space left" in fs("put", tmp_path / "big", "/big", exits=1).stderr
        until(lambda: not chunk_files(cluster) and cluster.health().writable)
        file = fsspec.filesystem("dfs").open("/at-close", "wb")
        file.write(noise(8 * MIB - 1))
        with pytest.raises(OSError, match="No space left"):
            file.close()
        assert fs_json("ls", "/") == []
        until(lambda: not chunk_files(cluster) and cluster.health().writable)

        fs("put", "-", "/fits", stdin=noise(3 * MIB))
        out = small_disk(tmp_path / "out", MIB)
        assert f"{out}/fits: No space left" in fs("get", "/fits", out, exits=1).stderr
        assert list(out.iterdir()) == []
