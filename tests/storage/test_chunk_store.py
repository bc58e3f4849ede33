import errno
import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from kubereduce.chunkserver import chunkfile
from kubereduce.chunkserver.store import ChunkStore
from kubereduce.chunkserver.volume import UnusableVolume, Volume
from kubereduce.dfs.blocks import BadBlock, Frames, Sealer, pack, seal, unseal
from kubereduce.dfs.errors import DFSError, NoSpace
from kubereduce.dfs.heartbeat import Orders
from kubereduce.dfs.messages import Server
from kubereduce.rpc.chunks import WHOLE, BadCopy
from tests.storage.helpers import BLOCK, flip, noise, tree

VERSION_1 = Path(__file__).with_name("volume-v1")


@contextmanager
def opened(folder):
    volume = Volume(folder)
    try:
        store = ChunkStore(volume, Server(volume.identity.server, "cs-0", "nowhere", "node"))
        store.accept(Orders(volume.identity.cluster or "ours", term=5, token=1, interval=1))
        yield store
    finally:
        volume.close()


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path) as store:
        yield store


def write(store, chunk, data):
    store.write([(chunk, [seal(data, 0)])])


def read(store, chunk):
    return b"".join(unseal(b"".join(store.read(chunk, 0, WHOLE)), 0))


def only_file(folder):
    (path,) = folder.glob("chunks/*/*")
    return path


@pytest.mark.fuzz
def test_chunks_of_any_size_come_back_from_frames_however_their_bytes_came():
    chance = random.Random(1)
    sizes = [1, BLOCK - 1, BLOCK, BLOCK + 1, 16 * BLOCK, 16 * BLOCK + 1, 33 * BLOCK + 7, 5]
    chunks, frames = [noise(size, size) for size in sizes], []
    for data in chunks:
        sealer = Sealer()
        while sealer.size < len(data):
            frames += sealer.add(data[sealer.size :][: chance.choice([1, 999, BLOCK, 20 * BLOCK])])
        frames += sealer.finish()
    stream = Frames(pack(frames))
    assert [b"".join(unseal(b"".join(stream.take(size)), 0)) for size in sizes] == chunks


def test_a_sound_block_in_the_wrong_place_fails():
    with pytest.raises(BadBlock, match="block 1"):
        list(unseal(seal(noise(BLOCK), 0), BLOCK))


def test_a_volume_of_version_1_opens_whole(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "v")
    with opened(tmp_path / "v") as store:
        beat = store.heartbeat(stopping=False)
        assert (beat.server.id, beat.cluster, beat.corrupt) == ("0123456789ab", "ours", [3])
        assert sorted(store.chunks()) == [1, 0x7FFF_0000_1234_5678]
        assert read(store, 1) == b"format 1\n"
        assert read(store, 0x7FFF_0000_1234_5678) == b"two blocks\n" * 6000


@pytest.mark.fuzz
def test_every_flipped_byte_and_every_cut_is_noticed(store, tmp_path):
    write(store, 7, b"some data")
    path = only_file(tmp_path)
    for position in range(path.stat().st_size):
        for damage in (flip, os.truncate):
            damage(path, position)
            assert not store.verify(7)
            write(store, 7, b"some data")
            assert store.verify(7)
    assert (only_file(tmp_path), store.heartbeat(stopping=False).used) == (path, path.stat().st_size)


def test_a_file_cut_at_a_block_boundary_or_under_another_name_is_a_bad_copy(store, tmp_path):
    write(store, 7, noise(2 * BLOCK))
    path = only_file(tmp_path)
    shutil.copy(path, path.with_name(f"{8:016x}"))
    os.truncate(path, path.stat().st_size - BLOCK - 4)
    for chunk, cause in [(7, "cut short"), (8, "header"), (9, "not there")]:
        with pytest.raises(BadCopy, match=cause):
            read(store, chunk)


def test_a_corrupt_copy_is_kept_and_still_known_after_a_restart(tmp_path):
    with opened(tmp_path) as store:
        write(store, 7, noise(2 * BLOCK))
        flip(only_file(tmp_path), BLOCK + 100)
        assert not store.verify(7)
    with opened(tmp_path) as store:
        assert (store.chunks(), store.heartbeat(stopping=False).corrupt) == ([], [7])
        assert b"".join(unseal(b"".join(store.read(7, 0, BLOCK)), 0)) == noise(2 * BLOCK)[:BLOCK]


def test_a_chunk_of_a_newer_format_is_refused_untouched(store, tmp_path):
    write(store, 7, b"data")
    with only_file(tmp_path).open("r+b") as file:
        file.write(chunkfile._header(7, 4, version=2))
    before = tree(tmp_path)
    with pytest.raises(DFSError, match="has format 2"):
        store.verify(7)
    assert tree(tmp_path) == before


def test_data_is_synced_before_it_is_named_and_the_name_before_the_answer(store, tmp_path, monkeypatch):
    write(store, 6, b"makes the folder")
    named_at_sync, sync = [], os.fsync

    def noting(descriptor):
        named_at_sync.append(any(tmp_path.glob("chunks/*/*7")))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    write(store, 7, b"data")
    assert named_at_sync == [False, True]


@pytest.mark.parametrize("call", ["pwrite", "fsync"])
@pytest.mark.parametrize(("number", "failing"), [(errno.ENOSPC, False), (errno.EIO, True)])
def test_a_write_that_the_disk_refuses_leaves_nothing(store, tmp_path, monkeypatch, call, number, failing):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, call, refuse)
    with pytest.raises(DFSError if failing else NoSpace, match="the disk of cs-0"):
        write(store, 7, b"data")
    assert store.disk.failing == failing
    monkeypatch.undo()
    assert not store.heartbeat(stopping=False).failing
    assert [*store.chunks(), *tmp_path.glob("incoming/*"), *tmp_path.glob("chunks/*/*")] == []


def test_a_disk_counts_as_failing_while_an_operation_hangs_but_not_while_a_reader_dawdles(store, monkeypatch):
    write(store, 7, b"data")
    monkeypatch.setattr("kubereduce.chunkserver.disk._HUNG_SECONDS", 0)
    meanwhile, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *call: meanwhile.append(store.heartbeat(False)) or pread(*call))
    for _ in store.read(7, 0, WHOLE):
        assert not store.heartbeat(stopping=False).failing
    assert {beat.failing for beat in meanwhile} == {True}


def test_an_older_or_foreign_master_is_not_obeyed_even_after_a_restart(tmp_path):
    with opened(tmp_path) as store:
        write(store, 7, b"data")
        assert store.accept(Orders("ours", term=9, token=1, interval=1))
    with opened(tmp_path) as store:
        assert store.accept(Orders("ours", term=8, token=1, interval=1, delete=[7])) is None
        assert store.accept(Orders("theirs", term=10, token=1, interval=1, delete=[7])) is None


@pytest.mark.parametrize("left", ["lost+found/x", "volume.json.part", "volume.json", "incoming/a.part"])
def test_a_half_initialised_volume_works(tmp_path, left):
    (tmp_path / left).parent.mkdir(exist_ok=True)
    (tmp_path / left).touch()
    with opened(tmp_path) as store:
        write(store, 7, b"data")
        assert read(store, 7) == b"data"
    assert (tmp_path / left).exists() != left.endswith(".part")


@pytest.mark.parametrize(
    ("identity", "message"),
    [
        (b'{"kubereduce_volume": 2, "more": []}', "has format 2"),
        (b'{"name": "another program"}', "empty the volume"),
        (b"", "empty the volume"),
    ],
)
def test_a_newer_or_foreign_volume_is_refused_untouched(tmp_path, identity, message):
    shutil.copytree(VERSION_1, tmp_path / "v")
    (tmp_path / "v/volume.json").write_bytes(identity)
    before = tree(tmp_path)
    for _ in range(2):
        with pytest.raises(UnusableVolume, match=message):
            Volume(tmp_path / "v")
    assert tree(tmp_path) == before


def test_two_servers_cannot_share_a_volume(store, tmp_path):
    with pytest.raises(UnusableVolume, match="another chunkserver"):
        Volume(tmp_path)


def test_a_volume_that_only_root_may_write_names_the_fix(tmp_path):
    program = (
        "import os, pathlib; from kubereduce.chunkserver.volume import Volume\n"
        "os.getuid() or os.setuid(65534); Volume(pathlib.Path('.'))"
    )
    tmp_path.chmod(0o555)
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "chown -R" in run.stderr.splitlines()[-1]
