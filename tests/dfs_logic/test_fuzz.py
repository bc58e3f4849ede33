"""Our own parsers on mangled input: the right answer or a clear refusal. $FUZZ_ROUNDS runs more."""

import os
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

import msgspec
import pytest

from kubereduce.dfs import messages as m
from kubereduce.dfs.errors import DFSError, InvalidRequest
from kubereduce.dfs.logic import backup_file, locality, queries
from kubereduce.dfs.logic.archive import Archive
from kubereduce.dfs.logic.changes import Backup
from kubereduce.dfs.logic.core import Core
from kubereduce.dfs.logic.settings import Settings
from kubereduce.dfs.logic.tree import Folder
from kubereduce.dfs.paths import join, normalize, parse
from tests.dfs_logic.stage import Stage, racks

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1000"))
TITLE = b"kubereduce backup 1\n"

pytestmark = pytest.mark.fuzz(cpu_seconds=max(30, ROUNDS // 30))


def mangled(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(data) + 1)
        new = chance.choice([chance.randbytes(1), chance.randbytes(1), b"/", b"..", b"\xff" * 8, b""])
        data[at : at + chance.choice([len(new), len(new), len(new), 0, 1, 1000])] = new
    return bytes(data)


@pytest.fixture(scope="module")
def dfs():
    dfs = Stage(racks(2))
    dfs.put("/a/ab/é", 2)
    dfs.do(m.Copy([("/a", "/b")]))
    dfs.do(m.Append("/log", dfs.write()))
    dfs.do(m.Remove(["/b/ab"], recursive=True))
    return dfs


def test_a_path_is_refused_or_stays_inside_the_namespace():
    chance = Random(0)
    pieces = ["/", "/", ".", "..", "a", "é" * 100, " ", "\\", "\0", "\n", "\udc80", "x/" * 50, "n" * 250]
    for _ in range(ROUNDS):
        with suppress(InvalidRequest):
            names = parse("".join(chance.choices(pieces, k=chance.randrange(12))))
            assert not {"", ".", ".."} & set(names)
            assert len(names) <= 128 and all(len(name.encode()) <= 255 for name in names)
            assert parse(join(names)) == names


def test_a_mangled_store_is_refused_or_loads_as_it_was(dfs):
    chance, image = Random(0), Archive(dfs.store.items(), None).state.image
    for _ in range(ROUNDS):
        key = chance.choice(sorted(dfs.store))
        with suppress(DFSError):
            assert (
                Archive((dfs.store | {key: mangled(dfs.store[key], chance)}).items(), None).state.image
                == image
            )


def test_a_backup_mangled_under_its_checksum_is_refused_or_gives_a_working_file_system(dfs):
    chance, packed = Random(0), zlib.decompress(dfs.backup().removeprefix(TITLE))
    settings, restored = Settings(replication=3, chunk_size=32), 0
    for _ in range(ROUNDS):
        data, core = TITLE + zlib.compress(mangled(packed, chance)), Core([], settings, 1, chance, 0.0)
        try:
            restored += core.backups.restore(m.BackupPiece("id", 0, data, len(data)))
        except InvalidRequest:
            continue
        core = Core(core.take_writes().items(), settings, 2, chance, 0.0)
        core.tick(1.0)
        entries = queries.listing(core.world, m.List("/", recursive=True)).entries
        assert all(normalize(each.path) == each.path for each in entries)
        assert all(datetime.fromtimestamp(each.modified, UTC) for each in entries)
        core.change(m.Remove([each.path for each in entries], recursive=True, skip_trash=True))
        core.change(m.Create([m.NewFile("/new")]))
        assert (core.health().files, core.health().size) == (1, 0)
    assert 0 < restored < ROUNDS


@pytest.mark.parametrize(
    "packed",
    [
        msgspec.msgpack.encode(Backup("id", Folder(0, {"..": Folder(0)}, folders=1), 1, {}, {})),
        b"\x95\xa2id" + b"\x92\x00\x81\xa1a" * 100_000,
        msgspec.msgpack.encode(Backup("id", Folder(0, {"x" * 99: Folder(0)}, folders=1), 1, {}, {})) * 10_000,
    ],
    ids=["a name that would lead `get` out of its folder", "endless depth", "too much once unpacked"],
)
def test_a_malformed_backup_is_refused(packed, monkeypatch):
    monkeypatch.setattr(backup_file, "MAX_BYTES", 1_000_000)
    with pytest.raises(InvalidRequest, match="damaged"):
        backup_file.decode(TITLE + zlib.compress(packed))


def test_a_glob_of_many_stars_does_not_hold_up_the_master():
    dfs = Stage(racks(3))
    dfs.put("/a" * 60)
    assert [each.size for each in locality.holdings(dfs.world, ["/**/*" * 30])] == [32]
