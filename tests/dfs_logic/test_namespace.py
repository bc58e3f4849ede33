"""Paths, listings, the trash and their limits. The simulation compares the ordinary cases with a model."""

import pytest

from kubereduce.dfs import errors, paths
from kubereduce.dfs import messages as m
from kubereduce.dfs.logic import locality, queries
from kubereduce.dfs.logic.settings import DAY
from tests.dfs_logic.stage import Stage, racks


@pytest.fixture
def dfs():
    return Stage(racks(2, 2))


def touch(dfs, *names):
    dfs.do(m.Create([m.NewFile(name) for name in names]))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/a/../b", r"'\.\.'"),
        ("/a\0b", "control character"),
        ("/a\nb", "control character"),
        ("/\udc80", "UTF-8"),
        ("/" + "é" * 128, "255 bytes"),
        ("/a" * 129, "128 names"),
        (("/" + "a" * 200) * 21, "4096 bytes"),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(dfs, path, cause):
    with pytest.raises(errors.InvalidRequest, match=cause):
        touch(dfs, path)


def test_paths_up_to_the_limits_work_however_they_are_spelt(dfs):
    longest = ["/" + "a" * 255, "/d" * 128, ("/" + "b" * 255) * 16, "/ü ß/*?[x]\\"]
    touch(dfs, *longest, "x//y/./z/")
    dfs.fail_over()
    assert all(dfs.stat(path) for path in [*longest, "/x/y/z"])


@pytest.mark.parametrize("inner", ["/d" * 127, ("/" + "b" * 255) * 15 + "/" + "c" * 253])
def test_no_change_puts_a_file_past_the_limits(dfs, inner):
    touch(dfs, "/a" + inner)
    dfs.do(m.Copy([("/a", "/b")]))
    dfs.do(m.Remove(["/b"], recursive=True))
    for request in m.Rename("/a", "/x/y"), m.Copy([("/a", "/x/y")]), m.Undelete("/b", "/x/y"):
        with pytest.raises(errors.InvalidRequest, match="some paths would be"):
            dfs.do(request)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        (m.Create([m.NewFile("/new"), m.NewFile("/file")]), errors.AlreadyExists),
        (m.Create([m.NewFile("/new"), m.NewFile("/file/below")]), errors.NotAFolder),
        (m.Create([m.NewFile("/new"), m.NewFile("/new/below")]), errors.InvalidRequest),
        (m.Create([m.NewFile("/folder")], overwrite=True), errors.IsAFolder),
        (m.Create([m.NewFile("/")], overwrite=True), errors.IsAFolder),
        (m.Create([m.NewFile(f"/{n}") for n in range(m.MAX_BATCH + 1)]), errors.InvalidRequest),
        (m.Create([m.NewFile("/new", [m.Chunk(1, 1, ["a", "b"])])]), errors.LeaseExpired),
        (m.MakeFolders(["/new", "/no/parent"], parents=False), errors.NotFound),
        (m.MakeFolders(["/new", "/folder"], exist_ok=False), errors.AlreadyExists),
        (m.Copy([("/file", "/new"), ("/absent", "/other")]), errors.NotFound),
        (m.Copy([("/folder", "/new"), ("/file", "/folder/in")], overwrite=True), errors.InvalidRequest),
        (m.Copy([("/", "/new")]), errors.InvalidRequest),
        (m.Rename("/folder", "/folder/new"), errors.InvalidRequest),
        (m.Rename("/folder", "/", overwrite=True), errors.InvalidRequest),
        (m.Rename("/folder", paths.SCRATCH, overwrite=True), errors.InvalidRequest),
        (m.Remove(["/file", "/absent"]), errors.NotFound),
        (m.Remove(["/file", "/folder"]), errors.FolderNotEmpty),
        (m.Remove(["/"], recursive=True), errors.InvalidRequest),
        (m.Remove([paths.SCRATCH], recursive=True), errors.InvalidRequest),
    ],
)
def test_a_refused_request_changes_nothing(dfs, request_, error):
    touch(dfs, "/file", "/folder/in")
    with pytest.raises(error):
        dfs.do(request_)
    assert dfs.ls() == ["/file", "/folder", "/folder/in"]


def test_a_batch_may_name_a_folder_and_what_is_in_it(dfs):
    dfs.do(m.MakeFolders(["/a/b", "/a", "/a"], parents=False))
    assert dfs.ls() == ["/a", "/a/b"]
    dfs.do(m.Remove(["/a/b", "/a", "/a"], recursive=True))
    dfs.do(m.Undelete("/a"))
    assert dfs.ls() == ["/a", "/a/b"]


@pytest.mark.parametrize("page", [1, 2, 3])
@pytest.mark.parametrize("recursive", [False, True])
def test_pages_add_up_to_the_listing(dfs, monkeypatch, page, recursive):
    touch(dfs, "/t/a/x/1", "/t/a/y", "/t/a b", "/t/a.txt", "/t/b/1", "/t/c")
    whole = dfs.ask(queries.listing, m.List("/t", recursive)).entries
    monkeypatch.setattr(m, "MAX_BATCH", page)
    listing = dfs.ask(queries.listing, m.List("/t", recursive))
    entries = listing.entries
    while listing.more:
        listing = dfs.ask(queries.listing, m.List("/t", recursive, after=entries[-1].path))
        entries += listing.entries
    assert entries == whole
    assert len(whole) == (9 if recursive else 5)


def test_pages_of_fsck_count_each_file_once(dfs, monkeypatch):
    monkeypatch.setattr(queries, "PAGE_CHUNKS", 2)
    touch(dfs, "/a/1", "/a/2", "/a/3", "/b", "/c/1")
    pages = [dfs.fsck()]
    while pages[-1].more:
        pages.append(dfs.ask(queries.check, m.Check(after=pages[-1].last)))
    assert [page.files for page in pages] == [2, 2, 1]


def test_scratch_files_are_hidden_and_skip_the_trash(dfs):
    dfs.put("/kept", size=5)
    dfs.put("/.scratch/job/part", size=7)
    assert dfs.ls() == ["/kept"]
    assert dfs.ask(queries.usage, m.PathRequest("/")) == m.Usage(size=5, files=1, folders=0)
    dfs.do(m.Remove(["/.scratch/job"], recursive=True))
    assert not dfs.ask(queries.trash, m.PathRequest()).entries


def test_the_trash_keeps_what_was_overwritten_for_a_day(dfs):
    dfs.put("/a")
    first = dfs.cat("/a")
    dfs.put("/a", overwrite=True)
    dfs.jump(DAY - 60)
    dfs.do(m.Undelete("/a", target="/old"))
    assert dfs.cat("/old") == first
    dfs.do(m.Remove(["/old"]))
    assert dfs.health().trash_size == len(first)
    dfs.jump(DAY)
    with pytest.raises(errors.NotFound, match="not in the trash"):
        dfs.do(m.Undelete("/old"))
    dfs.run_until(lambda: dfs.copies() == 3)
    assert dfs.health().trash_size == 0


def test_emptying_the_trash_takes_only_what_is_below_the_path(dfs):
    touch(dfs, "/a/1", "/ab")
    dfs.do(m.Remove(["/a/1", "/ab"]))
    dfs.do(m.EmptyTrash("/a"))
    assert [entry.path for entry in dfs.ask(queries.trash, m.PathRequest()).entries] == ["/ab"]


def test_a_reader_finds_its_file_again_after_a_merge_a_rename_and_an_overwrite(dfs):
    for _ in range(32):
        dfs.do(m.Append("/log", dfs.write(size=1)))
    records, opened = dfs.cat("/log"), dfs.stat("/log")
    dfs.run_until(lambda: len(dfs.stat("/log").chunks) < 32)
    for request in m.Rename("/log", "/moved"), m.Create([m.NewFile("/log")]), m.Remove(["/moved"]):
        dfs.do(request)
        found = dfs.ask(queries.locate, m.Locate(opened.file_id, "/log", 10, 1))
        (chunk,) = found.chunks
        assert dfs.read(chunk.id, chunk.servers)[10 - found.offset] == records[10]
    dfs.do(m.EmptyTrash())
    with pytest.raises(errors.NotFound, match="removed while it was being read"):
        dfs.ask(queries.locate, m.Locate(opened.file_id, "/log", 10, 1))


def test_input_is_located_by_node():
    dfs = Stage(racks(2), replication=1)
    for path, node, size in ("/in/a.txt", "n0-0", 1), ("/in/sub/b.txt", "n0-1", 2), ("/in/_log", "n0-0", 4):
        dfs.put(path, size=size, node=node)
    dfs.do(m.Append("/in/a.txt", dfs.write(size=8, node="n0-1")))

    def held(*patterns):
        return {tuple(each.nodes): each.size for each in locality.holdings(dfs.world, list(patterns))}

    assert held("/in") == held("/in/**/*.txt") == held("/in", "/i?/*") == {("n0-0",): 1, ("n0-1",): 10}
    assert held("/in/*.txt", "/absent") == {("n0-0",): 1, ("n0-1",): 8}
    assert held("/in/_log") == {("n0-0",): 4}
    splits = [[m.Span("/in/a.txt", 0, 4), m.Span("/in/_log", 1, 3)], [m.Span("/absent", 0, 9)]]
    assert locality.locate_splits(dfs.world, splits) == [{"n0-0": 3, "n0-1": 3}, {}]
