"""`kubereduce fs`, as people type it."""

import errno
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from kubereduce.cli.fs import command
from kubereduce.dfs.client import transfer
from kubereduce.dfs.client.session import Client
from kubereduce.rpc.files import BACKUP, BACKUP_SAVED
from tests.storage.helpers import CHUNK, COMMAND, fs, fs_json, noise, start_fs, tree


@pytest.fixture
def books(tmp_path):
    folder = tmp_path / "books"
    (folder / "deep/empty").mkdir(parents=True)
    files = {"a.txt": b"A\n", "b [1] é.txt": b"B\n", "none": b"", "deep/big": noise(6 * CHUNK + 1)}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def top(dfs_folder):
    return dfs_folder


def listed(*arguments):
    return [entry["name"] for entry in fs_json("ls", *arguments)]


def test_put_and_get_take_folders_as_cp_does(top, books, tmp_path):
    fs("put", books, f"{top}/new/name")
    fs("put", books, top)
    fs("put", f"{books}/.", books / "deep/big", f"{top}/flat/")
    assert listed(top) == ["books", "flat", "new"]
    assert listed(f"{top}/flat") == ["a.txt", "b [1] é.txt", "big", "deep", "none"]
    fs("get", f"{top}/new/name", tmp_path / "copy")
    fs("get", "-r", f"dfs://{top}/new/name", tmp_path)
    (tmp_path / "contents").mkdir()
    fs("get", f"{top}/books/.", tmp_path / "contents")
    assert tree(tmp_path / "copy") == tree(tmp_path / "name") == tree(tmp_path / "contents") == tree(books)


def test_put_refuses_an_existing_file_and_stores_none_of_the_others(top, books):
    fs("put", "-", f"{top}/books/none", stdin=b"old")
    assert "--overwrite" in fs("put", books, top, exits=1).stderr
    assert listed(f"{top}/books") == ["none"]
    fs("put", books, top, "--overwrite")
    fs("undelete", f"{top}/books/none", f"{top}/old")
    assert fs("cat", f"{top}/books/none", f"{top}/old").stdout == "old"


@pytest.mark.parametrize("size", [7, 6 * CHUNK + 1, 7 * CHUNK], ids=["shorter", "as long", "longer"])
def test_put_refuses_a_file_that_is_rewritten_under_it(dfs, top, books, size):
    big = books / "deep/big"
    before = big.stat()

    def rewrite(_):
        while big.stat().st_ctime_ns == before.st_ctime_ns:  # the kernel's clock is coarse
            big.write_bytes(bytes(size))
            os.utime(big, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `rsync --inplace -t` may

    with pytest.raises(OSError, match="changed while"):
        transfer.put(dfs.client, [(str(books / "deep/big"), f"{top}/f")], False, progress=rewrite)
    assert listed(top) == []


def test_get_writes_through_links_and_into_devices(top, books, tmp_path):
    fs("put", books / "deep/big", top)
    (tmp_path / "link").symlink_to(books / "a.txt")
    (books / "a.txt").chmod(0o600)
    fs("get", f"{top}/big", tmp_path / "link")
    assert (books / "a.txt").read_bytes() == noise(6 * CHUNK + 1)
    assert (books / "a.txt").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with start_fs("get", f"{top}/big", tmp_path / "pipe"):
        assert (tmp_path / "pipe").read_bytes() == noise(6 * CHUNK + 1)


def test_cat_takes_globs_and_names_that_look_like_them(top, books):
    fs("put", books, top)
    assert fs("cat", f"{top}/*/*.txt").stdout == "A\nB\n"
    assert fs("cat", f"{top}/books/b [1] é.txt").stdout == "B\n"
    assert fs("cat", f"{top}/**").stdout_bytes == b"A\nB\n" + noise(6 * CHUNK + 1)
    assert "Left out" in fs("cat", f"{top}/books/*").stderr


def test_cat_into_a_pipe_that_closes_is_quiet(top, books):
    fs("put", books / "deep/big", top)
    with start_fs("cat", f"{top}/big", stdout=subprocess.PIPE) as cat:
        cat.stdout.read(1)
        cat.stdout.close()
        assert cat.stderr.read() == b""


def test_stat_shows_each_chunk_on_three_nodes_and_both_racks(top, books):
    fs("put", books / "deep/big", top)
    stat = fs_json("stat", f"{top}/big")
    assert (stat["size"], [chunk["size"] for chunk in stat["chunks"]]) == (6 * CHUNK + 1, [CHUNK] * 6 + [1])
    for chunk in stat["chunks"]:
        distinct = {key: len({copy[key] for copy in chunk["replicas"]}) for key in ("server", "node", "rack")}
        assert distinct == {"server": 3, "node": 3, "rack": 2}
    assert fs("stat", f"{top}/big").stdout.count("rack-") == 21


def test_listings(top, books):
    fs("put", books, top)
    assert listed("-r", f"{top}/books/deep") == ["big", "empty"]
    assert listed(f"{top}/books/[ad]*") == ["a.txt", "deep"]
    assert fs("ls", top).stdout.endswith(f"  {top}/books/\n")
    assert fs_json("du", top) == {"path": top, "size": 6 * CHUNK + 5, "files": 4, "folders": 3}
    assert fs("du", top).stdout.split()[0] == str(6 * CHUNK + 5)
    assert fs("df").stdout.count(" up ") == len(fs_json("df")["servers"]) == 4
    assert fs("fsck", "--verify", top).stdout.endswith("No data is missing.\n")


def test_listings_and_fsck_go_on_past_the_masters_pages(dfs, top):
    fs("put", "-", f"{top}/0/f", stdin=bytes(10 * CHUNK))
    dfs.snapshot([(f"{top}/0/f", f"{top}/0/{number}") for number in range(101)])
    dfs.snapshot([(f"{top}/0", f"{top}/{number}") for number in range(1, 100)])
    checked = fs_json("fsck", top)
    assert (checked["files"], checked["chunks"], len(dfs.find(top))) == (10_200, 102_000, 10_200)
    fs("rm", "-r", "--skip-trash", top)


def test_mkdir_mv_cp_rm_and_undelete(top, books):
    fs("put", books, top)
    fs("mkdir", f"{top}/x/y")
    fs("cp", f"{top}/books", f"{top}/x")
    assert (
        fs_json("stat", f"{top}/x/books/a.txt")["chunks"][0]["id"] in fs("stat", f"{top}/books/a.txt").stdout
    )
    fs("mv", f"{top}/books/*.txt", f"{top}/x/y")
    assert "--overwrite" in fs("mv", f"{top}/books/none", f"{top}/x/y/a.txt", exits=1).stderr
    assert "-r" in fs("rm", f"{top}/x", exits=1).stderr
    fs("rm", "-r", f"{top}/x")
    fs("rm", "-r", "--skip-trash", f"{top}/books")
    fs("rm", "-f", f"{top}/books", f"{top}/b*")
    assert (listed(top), listed("--trash", top)) == ([], ["x"])
    fs("undelete", f"{top}/books", exits=1)
    fs("undelete", f"{top}/x")
    assert fs("cat", f"{top}/x/y/*").stdout == "A\nB\n"
    fs("rm", "-r", f"{top}/x")
    fs("empty-trash", top)
    assert listed("--trash", top) == []


def test_append_makes_the_file_and_adds_to_it(top):
    for piece in (b"", b"one\n", noise(2 * CHUNK)):
        fs("append", f"{top}/logs/log", stdin=piece)
    assert fs("cat", f"{top}/logs/log").stdout_bytes == b"one\n" + noise(2 * CHUNK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["put", "{books}/nothing", "{top}"], "nothing: No such file"),
        (["put", "{books}/a.txt", "{top}/../x"], "'..'"),
        (["put", "{books}/a.txt", "{top}/" + "n" * 256], "at most 255 bytes"),
        (["put", "{books}/a.txt", "{top}/file/x"], "not a folder"),
        (["put", "{books}/a.txt", "{books}/a.txt", "{top}"], "2 sources are named a.txt"),
        (["put", "{books}", "{top}/file"], "not a folder"),
        (["get", "{top}/nothing", "{books}"], "no such file"),
        (["get", "{top}/file", "{books}/a.txt/x"], "a.txt"),
        (["cat", "{top}"], "is a folder"),
        (["cat", "{top}/no*"], "nothing matches"),
        (["append", "{top}"], "is a folder"),
        (["append", "{top}/new/"], "names a folder"),
        (["put", "", "{top}"], "empty"),
        (["mv", "{top}", "{top}/inside"], "itself"),
        (["rm", "-r", ""], "empty"),
        (["rm", "-r", "/"], "cannot be"),
        (["restore", "{books}/a.txt"], "not a backup"),
        (["backup", "{books}/a.txt"], "--overwrite"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(dfs, top, books, arguments, message):
    dfs.touch(f"{top}/file")
    before = tree(books)
    result = fs(*[each.format(top=top, books=books) for each in arguments], exits=1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert (listed(top), tree(books)) == (["file"], before)


@pytest.mark.parametrize(
    ("target", "message"), [("nowhere", "broken link"), ("..", "a folder that it is in")]
)
def test_put_names_a_link_that_it_cannot_follow(top, books, target, message):
    (books / "deep/link").symlink_to(target)
    assert message in fs("put", books, top, exits=1).stderr
    assert listed(top) == []


def test_progress_shows_on_a_terminal_only(top, books):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([*COMMAND, "fs", "put", books, f"{top}/a"], stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert b"100%" in shown
    assert fs("put", books, f"{top}/b").output == ""


def test_help_has_examples_and_imports_nothing_heavy():
    for name in command.commands:
        assert f"kubereduce fs {name}" in fs(name, "--help").stdout.partition("Example:")[2]
    program = "import sys, kubereduce.cli.fs, kubereduce.cli.dev; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "kubereduce.cli.fs" in modules
    assert not {"grpc", "fsspec", "tqdm"} & set(modules)


def test_the_master_is_told_that_a_backup_is_saved_only_once_it_is(dfs, tmp_path, monkeypatch):
    calls, call = [], Client.call
    monkeypatch.setattr(Client, "call", lambda *each: calls.append(each[1]) or call(*each))
    fs("backup", tmp_path / "names")
    assert calls == [BACKUP, BACKUP_SAVED]

    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", full)
    before = tree(tmp_path)
    assert "No space left" in fs("backup", "--overwrite", tmp_path / "names", exits=1).stderr
    assert (calls[2:], tree(tmp_path)) == ([BACKUP], before)


def test_a_patience_that_is_no_number_is_named(dfs, monkeypatch):
    monkeypatch.setenv("KUBEREDUCE_DFS_PATIENCE", "1m")
    assert "KUBEREDUCE_DFS_PATIENCE must be a number" in fs("ls", exits=2).stderr
