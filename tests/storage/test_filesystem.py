import gc
import gzip
import io
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from kubereduce.connect import connect
from kubereduce.dfs.blocks import seal
from kubereduce.dfs.client.locality import take_bytes_read
from kubereduce.dfs.client.reading import FileReader
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.errors import InvalidRequest
from kubereduce.rpc.chunks import READ, WRITE, Range, Read, Write
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.files import APPEND
from tests.storage.helpers import BLOCK, CHUNK, noise

MIB = 2**20


@pytest.fixture
def path(dfs_folder):
    return f"{dfs_folder}/file"


def fetched():
    return sum(take_bytes_read().values())


@pytest.mark.parametrize("size", [0, 1, BLOCK, CHUNK - 1, CHUNK, CHUNK + 1, 9 * MIB + 5])
def test_a_file_of_any_size_comes_back(dfs, path, size):
    dfs.pipe_file(path, noise(size))
    assert (dfs.size(path), dfs.cat_file(path)) == (size, noise(size))


@pytest.mark.parametrize("stream_after", [1, 16 * MIB])
def test_an_open_file_behaves_as_one_in_memory(dfs, path, monkeypatch, stream_after):
    monkeypatch.setattr("kubereduce.dfs.client.read_handle._STREAM_AFTER", stream_after)
    data, chance = noise(3 * CHUNK + 17) + b"x" * 3 * BLOCK, random.Random(2)
    dfs.pipe_file(path, data)
    with dfs.open(path) as ours:
        model = io.BytesIO(data)
        for _ in range(400):
            size = chance.choice([0, 1, 100, BLOCK, CHUNK + 3, 2 * MIB, -1])
            method, argument = chance.choice(
                [("read", size), ("readline", size), ("seek", chance.randrange(len(data) + 9))]
            )
            assert getattr(ours, method)(argument) == getattr(model, method)(argument)
            assert ours.tell() == model.tell()
        ours.seek(5)
        assert pickle.loads(pickle.dumps(ours)).read(3) == data[5:8]


def test_ranges_are_slices(dfs, path):
    data = noise(CHUNK + 100)
    dfs.pipe_file(path, data)
    ranges = [(None, None), (5, 3), (-10, None), (0, -5), (CHUNK - 1, CHUNK + 1), (10**9, None), (0, 10**9)]
    expected = [data[start:end] for start, end in ranges]
    assert [dfs.cat_file(path, *each) for each in ranges] == expected
    assert dfs.cat_ranges([path] * len(ranges), *map(list, zip(*ranges, strict=True))) == expected
    found, missing = dfs.cat_ranges([path, path + "x"], 0, 4)
    assert found == data[:4]
    assert isinstance(missing, FileNotFoundError)


def test_a_read_fetches_little_more_than_it_asks_for(dfs, path, monkeypatch):
    monkeypatch.setattr("kubereduce.dfs.client.read_handle._STREAM_AFTER", MIB)
    dfs.pipe_file(path, noise(8 * MIB))
    fetched()
    with dfs.open(path) as file:
        file.seek(MIB + 5)
        file.read(10)
        assert fetched() < BLOCK
        file.seek(3 * MIB)
        assert file.read(MIB) + file.read(MIB) == noise(8 * MIB)[3 * MIB : 5 * MIB]
        assert fetched() == 2 * MIB
        file.readline()
        assert fetched() <= BLOCK


def test_a_reader_prefers_its_node_then_its_rack_and_counts_what_it_reads(dfs, path, monkeypatch):
    dfs.pipe_file(path, noise(20 * CHUNK))
    monkeypatch.setenv("KUBEREDUCE_NODE", "node-1")
    with connect() as connection:
        client = Client(connection)
        entry = client.stat(path, chunks=True)
        here = sum(c.size for c in entry.chunks if "node-1" in [s.node for s in client.holders(c)])
        fetched()
        FileReader(client, entry).read(0, entry.size)
    assert take_bytes_read() == {"node": here, "rack": entry.size - here, "remote": 0}


def test_an_open_file_outlives_its_name(dfs, path):
    dfs.pipe_file(path, b"old")
    with dfs.open(path) as file:
        dfs.pipe_file(path, b"new")
        assert file.read() == b"old"


def test_a_file_appears_only_when_it_is_closed(dfs, path):
    with dfs.open(path, "wb") as file:
        file.write(noise(2 * CHUNK))
        file.flush()
        assert not dfs.exists(path)
    assert dfs.size(path) == 2 * CHUNK


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize(("mode", "compression"), [("wb", None), ("wt", None), ("wt", "gzip"), ("ab", None)])
@pytest.mark.parametrize("by_url", [False, True])
def test_a_block_that_fails_leaves_the_old_file(dfs, path, by_url, mode, compression, error):
    dfs.pipe_file(path, b"old")
    opener = fsspec.open if by_url else dfs.open
    with pytest.raises(error), opener(f"dfs://{path}", mode, compression=compression) as file:
        file.write("half" if "t" in mode else b"half")
        raise error
    assert dfs.cat_file(path) == b"old"


@pytest.mark.parametrize("by_url", [False, True])
def test_a_compressed_file_is_published_and_appended_to(dfs, path, by_url):
    for mode in ("wt", "at"):
        with (fsspec.open if by_url else dfs.open)(f"dfs://{path}.gz", mode, compression="infer") as file:
            file.write(mode)
    assert gzip.decompress(dfs.cat_file(f"{path}.gz")) == b"wtat"


def test_a_file_that_an_except_clause_closes_is_kept(dfs, path):
    file = dfs.open(path, "w")
    try:
        raise StopIteration
    except StopIteration:
        file.write("all")
        file.close()
    assert dfs.cat_file(path) == b"all"


@pytest.mark.parametrize("mode", ["wb", "w"])
def test_a_file_that_is_never_closed_is_not_written(dfs, path, mode):
    with pytest.warns(UserWarning, match="never closed"):
        dfs.open(path, mode).write(b"x" if "b" in mode else "x")
        gc.collect()
    assert not dfs.exists(path)


def test_a_transaction_publishes_at_its_end_or_not_at_all(dfs, path):
    with pytest.raises(ValueError), dfs.transaction:
        dfs.pipe_file(path, b"dropped")
        raise ValueError
    with dfs.transaction:
        dfs.pipe_file(path, b"kept")
        assert not dfs.exists(path)
    assert dfs.cat_file(path) == b"kept"


def test_of_two_who_create_one_file_the_second_is_refused(dfs, path):
    first, second = dfs.open(path, "xb"), dfs.open(path, "xb")
    first.write(b"first")
    first.close()
    with pytest.raises(FileExistsError):
        second.close()
    assert dfs.cat_file(path) == b"first"


def test_an_append_whose_answer_is_lost_happens_once(dfs, path, monkeypatch):
    call = dfs.client.connection.call

    def twice(method, *arguments, **options):
        if method is APPEND:
            call(method, *arguments, **options)
        return call(method, *arguments, **options)

    monkeypatch.setattr(dfs.client.connection, "call", twice)

    def append(number):
        with dfs.open(path, "a") as file:
            file.write(f"{number}\n")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(append, range(20)))
    assert sorted(map(int, dfs.cat_file(path).split())) == list(range(20))


def test_many_small_files_take_few_calls(dfs, dfs_folder, tmp_path, monkeypatch):
    for number in range(600):
        (tmp_path / str(number)).write_text(str(number) * number)
    calls, call = [], dfs.client.connection.call
    monkeypatch.setattr(dfs.client.connection, "call", lambda *a, **k: calls.append(a) or call(*a, **k))
    dfs.put(f"{tmp_path}/", dfs_folder, recursive=True)
    contents = dfs.cat(dfs.find(dfs_folder))
    assert contents == {f"{dfs_folder}/{n}": str(n).encode() * n for n in range(600)}
    assert dfs.cat(f"{dfs_folder}/*") == contents
    assert len(calls) < 30


def test_cat_of_many_omits_or_returns_errors_as_asked(dfs, dfs_folder, path):
    dfs.pipe_file(path, b"data")
    assert dfs.cat(path) == b"data"
    assert dfs.cat(dfs_folder, recursive=True, on_error="omit", start=1) == {path: b"ata"}
    assert isinstance(dfs.cat([path, f"{path}x"], on_error="return")[f"{path}x"], FileNotFoundError)
    with pytest.raises(FileNotFoundError):
        dfs.cat([path, f"{path}x"])


def test_moves_copies_and_snapshots(dfs, dfs_folder):
    top = dfs_folder
    dfs.pipe({f"{top}/a/x[1]": b"1", f"{top}/a/x1": b"2", f"{top}/b/old": b"3"})
    dfs.snapshot([(f"{top}/a", f"{top}/deep/kept")])
    dfs.rm(f"{top}/a/x[1]")
    with pytest.raises(FileExistsError):
        dfs.replace(f"{top}/a", f"{top}/b", overwrite=False)
    dfs.replace(f"{top}/a", f"{top}/b")
    dfs.mv(f"{top}/b", f"{top}/deep", recursive=True)
    assert dfs.cat(dfs.find(top)) == {
        f"{top}/deep/b/x1": b"2",
        f"{top}/deep/kept/x1": b"2",
        f"{top}/deep/kept/x[1]": b"1",
    }


@pytest.mark.parametrize(
    ("source", "target", "options", "expected"),
    [
        ("in/*.csv", "in/sub/", {}, {"in/sub/a.csv": b"a", "in/sub/b": b"b"}),
        ("in/*", "in/sub/", {"recursive": True}, {"in/sub/a.csv": b"a", "in/sub/sub/b": b"b"}),
        ("in/*", "out/", {"recursive": True}, {"out/a.csv": b"a", "out/sub/b": b"b"}),
        ("in/*", "out/", {"recursive": True, "maxdepth": 1}, {"out/a.csv": b"a", "in/sub/b": b"b"}),
        (["in/a.csv", "in/sub"], ["x", "y"], {"recursive": True}, {"x": b"a", "y/b": b"b"}),
    ],
)
def test_a_move_of_many_drops_no_file(dfs, dfs_folder, source, target, options, expected):
    def full(path):
        return list(map(full, path)) if isinstance(path, list) else f"{dfs_folder}/{path}"

    dfs.pipe({full("in/a.csv"): b"a", full("in/sub/b"): b"b"})
    dfs.mv(full(source), full(target), **options)
    assert dfs.cat(dfs.find(dfs_folder)) == {full(path): data for path, data in expected.items()}
    assert dfs.exists(full("in/sub")) == any(path.startswith("in/sub/") for path in expected)


def test_a_move_of_one_source_onto_another_is_refused(dfs, dfs_folder):
    a, b, c = (f"{dfs_folder}/{name}" for name in "abc")
    dfs.pipe({a: b"a", b: b"b"})
    with pytest.raises(InvalidRequest, match="more than once"):
        dfs.mv([a, b], [b, c])
    assert dfs.cat(dfs.find(dfs_folder)) == {a: b"a", b: b"b"}


def test_an_append_that_gets_no_answer_says_that_it_may_have_happened(dfs, path, monkeypatch):
    call = dfs.client.connection.call

    def unanswered(method, *arguments, **options):
        reply = call(method, *arguments, **options)
        if method is APPEND:
            raise Unreachable("No master is serving.")
        return reply

    monkeypatch.setattr(dfs.client.connection, "call", unanswered)
    with pytest.raises(ConnectionError, match="may or may not"), dfs.open(path, "a") as file:
        file.write("once")
    assert dfs.cat_file(path) == b"once"


def test_rm_takes_patterns_that_match_a_folder_and_its_contents(dfs, dfs_folder):
    top = dfs_folder
    dfs.pipe({f"{top}/a/b/c": b"", f"{top}/x[1]": b"", f"{top}/x1": b""})
    dfs.rm([f"{top}/a/**", f"{top}/x[1]"], recursive=True)
    assert dfs.find(top) == [f"{top}/x1"]


def test_errors_are_those_of_a_local_disk(dfs, dfs_folder, path):
    dfs.touch(path)
    for error, action in [
        (FileNotFoundError, lambda: dfs.open(f"{path}x")),
        (FileNotFoundError, lambda: dfs.ls(f"{path}x")),
        (FileNotFoundError, lambda: dfs.rm(f"{path}x")),
        (IsADirectoryError, lambda: dfs.open(dfs_folder)),
        (IsADirectoryError, lambda: dfs.open(dfs_folder, "wb")),
        (NotADirectoryError, lambda: dfs.touch(f"{path}/below")),
        (NotADirectoryError, lambda: dfs.rmdir(path)),
        (FileExistsError, lambda: dfs.mkdir(dfs_folder)),
        (OSError, lambda: dfs.rmdir(dfs_folder)),
        (ValueError, lambda: dfs.open(path, "r+b")),
        (ValueError, lambda: dfs.cat_file("dfs:///../etc/passwd")),
    ]:
        with pytest.raises(error):
            action()


def test_a_stored_chunk_cannot_be_written_again(dfs, path):
    dfs.pipe_file(path, b"mine")
    (chunk,) = dfs.client.stat(path, chunks=True).chunks
    server = dfs.client.holders(chunk)[0]
    peer = dfs.client.connection.chunkserver(server.address)
    with pytest.raises(InvalidRequest, match="written once"):
        peer.upload(WRITE, Write([server], [(chunk.id, 4)]), [seal(b"evil", 0)])
    assert list(peer.download(READ, Read([Range(chunk.id, 0, 4)]))) == [seal(b"mine", 0)]


def test_a_forked_child_is_told_what_to_do(dfs, monkeypatch):
    dfs.ls("/")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(OSError, match="spawn"):
        dfs.ls("/")
