"""Real servers that are killed, and real chunk files that are damaged."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import fsspec
import pytest

from kubereduce.dev import MASTER
from kubereduce.dfs.client import transfer, writing
from kubereduce.master.files import TIMING_VARIABLE
from tests.storage.helpers import BLOCK, CHUNK, chunk_files, flip, fs, fs_json, noise, start_fs, tree, until

MIB = 2**20


def copies_of(cluster, path, index=0):
    chunk = fs_json("stat", path)["chunks"][index]["id"]
    until(lambda: is_whole(cluster) and len(chunk_files(cluster, chunk)) == 3)
    return chunk_files(cluster, chunk)


def bytes_of(copies):
    """None if one is not there: a server renames or deletes a bad copy whenever it finds it."""
    with suppress(FileNotFoundError):
        return [copy.read_bytes() for copy in copies]
    return None


def hurry(cluster, monkeypatch, **timing):
    """Short waits begin only now, so that they cannot run out while a busy machine sets the scene."""
    timing = json.loads(os.environ[TIMING_VARIABLE]) | timing
    monkeypatch.setenv(TIMING_VARIABLE, json.dumps(timing))
    cluster.kill(MASTER)
    cluster.start(MASTER)


def is_whole(cluster):
    health = cluster.health()
    return health.settled and not (health.missing or health.under_replicated or health.corrupt_copies)


def test_no_acknowledged_write_is_lost_or_doubled_when_any_server_is_killed(own_cluster):
    stop, files, records = threading.Event(), [], []

    def record(name):
        return f"{name}:".encode().ljust(3000, b".") + b"\n"

    def write_files():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            dfs.pipe_file(f"/files/{number}", noise(2 * CHUNK + 1, number))
            files.append(number)
            stop.wait(0.02)

    def append(writer):
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            with dfs.open("/log", "ab") as log:
                log.write(record(f"{writer}-{number}"))
            records.append(record(f"{writer}-{number}"))
            stop.wait(0.02)

    def see_progress():
        before = len(files), len(records)
        until(lambda: any(w.done() for w in writers) or (len(files) > before[0] and len(records) > before[1]))

    with own_cluster() as cluster, ThreadPoolExecutor() as threads:
        dfs = fsspec.filesystem("dfs")
        writers = [threads.submit(write_files), threads.submit(append, "a"), threads.submit(append, "b")]
        try:
            for name in [*cluster.chunkservers, MASTER]:
                see_progress()
                cluster.kill(name)
                if name != MASTER:
                    see_progress()
                cluster.start(name)
            see_progress()
        finally:
            stop.set()
        for writer in writers:
            writer.result()
        for name in list(cluster.processes):
            cluster.kill(name)
        for name in [*cluster.chunkservers, MASTER]:
            cluster.start(name)
        assert sorted(dfs.cat_file("/log").splitlines(keepends=True)) == sorted(records)
        assert dfs.cat(dfs.find("/files")) == {f"/files/{n}": noise(2 * CHUNK + 1, n) for n in files}
        until(lambda: is_whole(cluster))


def test_each_link_of_a_chain_may_die_in_the_middle_of_a_chunk(own_cluster, tmp_path, monkeypatch):
    (tmp_path / "big").write_bytes(noise(6 * MIB))
    chains, send = [], writing.Upload._send
    monkeypatch.setattr(writing.Upload, "_send", lambda *call: chains.append(call[1]) or send(*call))
    monkeypatch.setattr("kubereduce.dfs.client.copies._SHUN_SECONDS", 0)
    with own_cluster(chunk_size="8Mi") as cluster:
        client = fsspec.filesystem("dfs").client

        def put_and_kill(link):
            frames, killed = itertools.count(), []

            def kill_midway(_):
                # A chain is short while the others have yet to reconnect to the last one killed.
                if next(frames) == 3 and len(chains[-1]) == 3:
                    killed.append(client.servers[chains[-1][link]].name)
                    cluster.kill(killed[0])

            transfer.put(client, [(str(tmp_path / "big"), f"/{link}")], True, kill_midway)
            return killed

        for link in range(3):
            killed = until(lambda link=link: put_and_kill(link))
            (chunk,) = fs_json("stat", f"/{link}")["chunks"]
            assert len({copy["server"] for copy in chunk["replicas"]} - {killed[0]}) >= 2
            assert fs("cat", f"/{link}").stdout_bytes == noise(6 * MIB)
            cluster.start(killed[0])
            until(lambda: '"in touch' in cluster.log(killed[0]).read_text().rpartition('"serving"')[2])  # noqa: B023
        until(lambda: not any(cluster.folder.glob("*/incoming/*")))


def test_a_server_that_hangs_is_passed_over(own_cluster):
    with own_cluster(chunkservers=3, silentAfter=100, deadAfter=200) as cluster:
        fs("put", "-", "/before", stdin=noise(20 * CHUNK))
        cluster.processes["chunkserver-0"].send_signal(signal.SIGSTOP)
        with start_fs("cat", "/before", stdout=subprocess.PIPE) as cat:
            fs("put", "-", "/after", stdin=noise(1000))  # a ping cannot pass a socket that is full
            assert cat.communicate() == (noise(20 * CHUNK), b"")
        assert "chunkserver-0" not in fs("stat", "/after").stdout
        cluster.kill("chunkserver-0")


def test_a_server_whose_disk_hangs_is_read_round_and_then_left_alone(own_cluster, monkeypatch):
    with own_cluster(chunkservers=3) as cluster:
        fs("put", "-", "/f", stdin=noise(2 * CHUNK))
        for copy in [copies_of(cluster, "/f", index)[0] for index in range(2)]:
            os.mkfifo(copy.with_name("pipe"))  # opening it waits for ever, while the server answers pings
            copy.with_name("pipe").replace(copy)
        monkeypatch.setenv("KUBEREDUCE_NODE", "node-0")
        monkeypatch.setattr("kubereduce.rpc.peer.STALL_SECONDS", 1)
        monkeypatch.setattr("kubereduce.dfs.client.copies._SHUN_SECONDS", 0)
        dfs = fsspec.filesystem("dfs")
        assert dfs.cat_file("/f") == noise(2 * CHUNK)
        assert "chunkserver-0" in [dfs.client.servers[id].name for id in dfs.client.copies.shunned()]
        cluster.kill("chunkserver-0")


def test_damaged_copies_are_read_round_and_replaced(own_cluster):
    data = noise(CHUNK)
    with own_cluster(chunkservers=3) as cluster:
        for damage in (
            lambda path: flip(path, BLOCK + 500),
            lambda path: os.truncate(path, BLOCK),
            os.unlink,
        ):
            fs("put", "--overwrite", "-", "/f", stdin=data)
            copies = copies_of(cluster, "/f")
            sound = copies[0].read_bytes()
            damage(copies[0])
            damage(copies[1])

            def read_and_mended(copies=copies, sound=sound):
                assert fs("cat", "/f").stdout_bytes == data
                return bytes_of(copies) == [sound] * 3

            until(read_and_mended)
            until(lambda: is_whole(cluster))


def test_damage_to_every_copy_gives_the_right_bytes_or_an_error(own_cluster, tmp_path):
    data = noise(CHUNK)
    with own_cluster(chunkservers=3) as cluster:
        fs("put", "-", "/apart", stdin=data)
        fs("put", "-", "/lost", stdin=data)
        apart, lost = copies_of(cluster, "/apart"), copies_of(cluster, "/lost")
        for number, copy in enumerate(apart):
            flip(copy, number * BLOCK + 500)
        for copy in lost:
            flip(copy, BLOCK + 500)
        assert fs("cat", "/apart").stdout_bytes == data
        assert "DAMAGED /lost" in fs("fsck", "--verify", "/lost", exits=1).stdout
        # The master may have heard of any number of the three by now.
        error = fs("get", "/lost", tmp_path / "out/lost", exits=1).stderr
        assert "/lost: no copy of byte 65,536" in error
        assert error.count("fails its checksum") == 3
        assert fsspec.filesystem("dfs").cat_file("/lost", 2 * BLOCK) == data[2 * BLOCK :]
        assert tree(tmp_path / "out") == {}
        assert len(chunk_files(cluster, f"{lost[0].name}*")) == 3
        until(lambda: fs("fsck", "--verify", "/apart", exits=None).exit_code == 0)


def test_a_read_that_meets_a_damaged_copy_waits_for_a_new_master_to_hear_of_the_others(
    own_cluster, monkeypatch
):
    with own_cluster(chunkservers=3) as cluster:
        fs("put", "-", "/f", stdin=noise(1000))
        (damaged,) = [copy for copy in copies_of(cluster, "/f") if "chunkserver-0" in copy.parts]
        flip(damaged, 500)
        late = ["chunkserver-1", "chunkserver-2"]
        for name in late:
            cluster.kill(name)
        hurry(cluster, monkeypatch, deadAfter=600)
        with start_fs("cat", "/f", stdout=subprocess.PIPE) as cat:
            until(lambda: cluster.health().corrupt_copies)
            for name in late:
                cluster.start(name)
            assert cat.communicate() == (noise(1000), b"")


def test_the_scrubber_finds_what_nobody_reads_and_a_failing_disk_gets_no_chunks(own_cluster, monkeypatch):
    monkeypatch.setenv("KUBEREDUCE_SCRUB_SECONDS", "0.2")
    with own_cluster() as cluster:
        fs("put", "-", "/f", stdin=noise(1000))
        copy = copies_of(cluster, "/f")[0]
        sound = copy.read_bytes()
        flip(copy, 500)
        until(lambda: bytes_of(chunk_files(cluster, copy.name)) == [sound] * 3)

        incoming = cluster.folder / "chunkserver-0/incoming"
        incoming.rename(incoming.with_name("away"))
        fs("put", "-", "/g", stdin=noise(20 * CHUNK))
        until(lambda: "failing" in fs("df").stdout)
        assert "chunkserver-0" not in fs("stat", "/g").stdout
        incoming.mkdir()
        until(lambda: "failing" not in fs("df").stdout)


def test_a_file_whose_holders_are_all_down_during_collection_reads_when_they_return(own_cluster, monkeypatch):
    with own_cluster() as cluster:
        fs("put", "-", "/kept", stdin=noise(1000))
        holders = [copy["server"] for copy in fs_json("stat", "/kept")["chunks"][0]["replicas"]]
        (survivor,) = set(cluster.chunkservers) - set(holders)
        fs("put", "-", "/garbage", stdin=noise(20 * CHUNK))
        assert any((cluster.folder / survivor).glob("chunks/*/*"))
        for name in holders:
            cluster.kill(name)
        hurry(cluster, monkeypatch, silentAfter=1, deadAfter=2)
        fs("rm", "--skip-trash", "/garbage")
        until(lambda: sum(each.state == "dead" for each in cluster.health().servers) == 3)
        until(lambda: not any((cluster.folder / survivor).glob("chunks/*/*")))
        assert [file["path"] for file in fs_json("fsck", exits=1)["damaged"]] == ["/kept"]
        with monkeypatch.context() as impatient:
            impatient.setenv("KUBEREDUCE_DFS_PATIENCE", "0")
            assert "no server that holds it is up" in fs("cat", "/kept", exits=1).stderr
            assert "needs 2 working" in fs("put", "-", "/new", stdin=b"x", exits=1).stderr
        with start_fs("cat", "/kept", stdout=subprocess.PIPE) as waiting:
            for name in holders:
                cluster.start(name)
            assert waiting.communicate() == (noise(1000), b"")
        until(lambda: len(chunk_files(cluster)) == 3)


def test_an_open_file_follows_chunks_that_are_merged_and_a_name_that_moves(own_cluster):
    with own_cluster() as cluster:
        dfs = fsspec.filesystem("dfs")
        opened = []
        for number in itertools.count():
            with dfs.open("/log", "a") as log:
                log.write(f"{number}\n")
            opened = opened or [dfs.open("/log"), fs_json("stat", "/log")["chunks"][0]["id"]]
            if not chunk_files(cluster, opened[1]):
                break
            assert number < 5000
        dfs.mv("/log", "/moved")
        assert opened[0].read() == b"0\n"
        assert dfs.cat_file("/moved").split() == [str(each).encode() for each in range(number + 1)]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_put_leaves_no_file_and_no_garbage(own_cluster, tmp_path, monkeypatch, how):
    (tmp_path / "first").write_bytes(b"whole")
    os.mkfifo(tmp_path / "endless")
    with own_cluster(chunkservers=2, lease=1000) as cluster:
        with (
            start_fs("put", tmp_path / "first", tmp_path / "endless", "/in") as put,
            (tmp_path / "endless").open("wb", buffering=0) as pipe,
        ):
            pipe.write(bytes(9 * MIB))
            until(lambda: chunk_files(cluster))
            put.send_signal(how)
            with suppress(BrokenPipeError):  # Python misses a signal that comes just as it enters a read
                pipe.write(b"x")
            assert put.wait() != 0
            assert b"Traceback" not in put.stderr.read()
        if how == signal.SIGKILL:
            hurry(cluster, monkeypatch, lease=0.5)
        until(lambda: not chunk_files(cluster))
        assert fs_json("ls", "/") == []


def test_a_slow_writer_keeps_its_lease(own_cluster, monkeypatch):
    monkeypatch.setattr(writing, "LEASE_RENEWAL_SECONDS", 0.1)
    with own_cluster(chunkservers=1, lease=8) as cluster:
        dfs = fsspec.filesystem("dfs")
        slow, gone = (dfs.open(path, "wb", autocommit=False) for path in ("/slow", "/gone"))
        for file in (slow, gone):
            file.write(b"data")
            file.close()
        gone._upload.let_lapse()
        until(lambda: len(chunk_files(cluster)) == 1)
        slow.commit()
        with pytest.raises(OSError, match="out of touch"):
            gone.commit()
        assert dfs.cat(dfs.find("/")) == {"/slow": b"data"}


def test_a_backup_brings_the_files_back_after_the_master_loses_its_disk(own_cluster, tmp_path):
    with own_cluster(chunkservers=3) as cluster:
        fs("put", "-", "/a/big", stdin=noise(3 * CHUNK))
        fs("mkdir", "/empty")
        fs("backup", tmp_path / "names")
        assert "empty file system" in fs("restore", tmp_path / "names", exits=1).stderr
    shutil.rmtree(cluster.folder / MASTER)
    with own_cluster(chunkservers=3) as cluster:
        assert "fs restore" in fs("put", "-", "/new", stdin=b"x", exits=1).stderr
        fs("restore", tmp_path / "names")
        assert fs("cat", "/a/big").stdout_bytes == noise(3 * CHUNK)
        assert [entry["path"] for entry in fs_json("ls", "/")] == ["/a", "/empty"]
        fs("put", "-", "/new", stdin=b"x")
        fs("fsck", "--verify")
