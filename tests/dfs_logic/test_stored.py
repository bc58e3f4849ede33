"""The stored formats. `namespace-v1` was written by version 1, and is never to be written again."""

import shutil
from pathlib import Path

import pytest

from kubereduce.dfs import errors
from kubereduce.dfs import messages as m
from kubereduce.dfs.logic import archive, changes, queries
from kubereduce.dfs.logic.state import State
from kubereduce.store.sqlite import SqliteStore
from tests.dfs_logic.stage import Stage, racks

V1 = Path(__file__).parent / "namespace-v1"
V1_CLUSTER = "cd072cd8be6f9f62"
V1_SIZES = {
    "/books": 104,
    "/books/copy": 32,
    "/books/log": 40,
    "/books/ü.txt": 32,
    "/empty": 0,
    "/folder": 0,
}


def sizes(dfs):
    return {entry.path: entry.size for entry in dfs.ask(queries.listing, m.List("/", recursive=True)).entries}


def test_a_version_1_store_opens(tmp_path):
    dfs = Stage([], seed=1)
    dfs.store = dict(SqliteStore(Path(shutil.copy(V1 / "store.sqlite", tmp_path))).scan(archive.PREFIX))
    dfs.elect()
    assert sizes(dfs) == V1_SIZES
    health = dfs.health()
    assert (health.cluster, health.chunks, len(dfs.world.image.leases)) == (V1_CLUSTER, 5, 1)
    assert [(each.server.rack, each.draining) for each in health.servers] == [
        ("r0", False),
        ("r0", False),
        ("r1", False),
        ("r1", True),
    ]
    dfs.do(m.Undelete("/removed"))
    assert sizes(dfs) == V1_SIZES | {"/removed": 5}


def test_a_version_1_backup_opens():
    dfs = Stage([], seed=1)
    dfs.restore((V1 / "backup").read_bytes())
    assert (dfs.health().cluster, sizes(dfs)) == (V1_CLUSTER, V1_SIZES)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.replace(b"backup 1", b"backup 2"), "format version 2"),
        (lambda data: b"a shopping list", "not a backup"),
        (lambda data: data[:-10], "damaged or cut short"),
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged or cut short"),
    ],
)
def test_a_newer_foreign_or_damaged_backup_is_refused(spoil, cause):
    dfs = Stage([], seed=1)
    before = dict(dfs.store)
    with pytest.raises(errors.InvalidRequest, match=cause):
        dfs.restore(spoil((V1 / "backup").read_bytes()))
    assert dfs.store == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda store: store.update({b"f/head": b'{"version": 2, "new": true}'}), "format version 2"),
        (lambda store: store.pop(b"f/head"), "damaged"),
        (lambda store: store.pop(sorted(store)[-2]), "damaged"),
        (lambda store: store.update({sorted(store)[1]: b"noise"}), "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused(spoil, cause):
    dfs = Stage(racks(2))
    spoil(dfs.store)
    with pytest.raises(errors.DFSError, match=cause):
        dfs.elect()


def test_the_log_stays_short_wherever_a_checkpoint_is_interrupted(monkeypatch):
    monkeypatch.setattr(archive, "MIN_LOG_COST", 1000)
    monkeypatch.setattr(archive, "PIECE_BYTES", 1000)
    dfs = Stage([], seed=1)
    for round in range(20):
        for index in range(10):
            dfs.do(m.Create([m.NewFile(f"/{round}/{index}")]))
        dfs.wait(round / 4)
        dfs.fail_over()
    dfs.wait(30)
    assert dfs.health().files == 200
    assert len(dfs.store) < 30


def test_a_change_that_fails_half_way_is_not_stored_and_stops_the_master(monkeypatch):
    dfs = Stage([], seed=1)
    with monkeypatch.context() as broken:
        broken.setattr(State, "_commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            dfs.world.commit([changes.MakeFolder(("half",)), changes.PutFile(("file",), b"")])
    with pytest.raises(RuntimeError, match="only in part"):
        dfs.leader.core.tick(dfs.network.now)
    assert not dfs.leader.core.take_writes()
