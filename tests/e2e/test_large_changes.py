"""Changes far past what one etcd transaction takes, with three masters and real chunkservers."""

import os
import random
import subprocess
import sys

import pytest

from kubereduce import names
from kubereduce.dfs import messages as m
from kubereduce.dfs.client import transfer
from kubereduce.dfs.client.reading import FileReader, read_small_files
from kubereduce.dfs.client.session import Client
from kubereduce.rpc import files
from kubereduce.rpc.authority import issue
from kubereduce.rpc.methods import Role
from tests.e2e.masters import Masters, until


@pytest.fixture(scope="module")
def masters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch, Masters(folder) as masters:
        patch.setenv("KUBEREDUCE_DFS_TIMING", '{"collectAfter": 1}')
        masters.start(0, 1, 2)
        issue(masters.authority, Role.CHUNKSERVER).save(folder / "chunkserver-tls")
        environment = os.environ | {
            names.MASTERS_VARIABLE: ",".join(masters.addresses),
            names.TLS_VARIABLE: str(folder / "chunkserver-tls"),
        }
        servers = [
            subprocess.Popen(
                [
                    *(sys.executable, "-m", "kubereduce.chunkserver", f"--data={folder / name}"),
                    *(f"--name={name}", f"--node={name}", f"--address=unix:{masters.temporary.name}/{name}"),
                ],
                env=environment,
            )
            for name in ("a", "b")
        ]
        try:
            until(lambda: masters.health().writable)
            yield masters
        finally:
            for server in servers:
                server.kill()
                server.wait()


def fail_over(masters):
    leader = masters.leader()
    masters.kill(leader)
    masters.start(leader)
    masters.wait_until_ready()


def test_a_file_of_20000_chunks_is_put_copied_and_deleted(masters, tmp_path):
    data = random.Random(0).randbytes(20_000 * 64)
    (tmp_path / "large").write_bytes(data)
    client = Client(masters.connection)
    client.chunk_size = 64
    transfer.put(client, [(str(tmp_path / "large"), "/large")], overwrite=False)
    client.copy([("/large", "/copy")], overwrite=False)
    client.remove(["/large"], recursive=False, skip_trash=True)
    entry = client.stat("/copy", chunks=True)
    assert len(entry.chunks) == 20_000
    assert read_small_files(client, [entry]) == [data]

    fail_over(masters)
    reader = FileReader(client, client.stat("/copy", chunks=True))
    for start in range(0, len(data), 49_999):
        assert reader.read(start, start + 100) == data[start : start + 100]
    client.remove(["/copy"], recursive=False, skip_trash=True)
    until(lambda: (health := masters.health()).writable and health.chunks == health.used == 0)


def test_a_folder_of_100000_files_is_renamed_copied_and_deleted(masters):
    client = Client(masters.connection)
    for first in range(0, 100_000, m.MAX_BATCH):  # each request alone is twice etcd's limit
        paths = [f"/many/{number:0255}" for number in range(first, first + m.MAX_BATCH)]
        client.call(files.CREATE, m.Create([m.NewFile(path) for path in paths]))
    client.call(files.RENAME, m.Rename("/many", "/moved"))
    client.copy([("/moved", "/second")], overwrite=False)
    client.remove(["/moved"], recursive=True)
    client.remove(["/second"], recursive=True, skip_trash=True)

    fail_over(masters)
    assert client.lookup(["/many", "/moved", "/second"]) == [None] * 3
    client.call(files.UNDELETE, m.Undelete("/moved"))
    assert [int(entry.path[-255:]) for entry in client.entries("/moved")] == list(range(100_000))
    client.remove(["/moved"], recursive=True, skip_trash=True)
    assert masters.health().files == 0
