import os
import random
from itertools import pairwise

import pytest

from kubereduce.formats.listing import plan_splits
from kubereduce.formats.splits import Extent, can_split, cut, extents_of
from kubereduce.sizes import KIB, MIB
from kubereduce.tasks import Piece
from tests.formats.support import make_job, records, refusal, saved, values, write


def whole(path, size):
    return Piece(path, "text", 0, size, size)


@pytest.fixture
def tree(tmp_path):
    for name in [
        "b.txt",
        "a é.txt",
        "sub/c.log",
        "_SUCCESS",
        ".hidden",
        "_bad/x.txt",
        "sub/.git/y.txt",
        "[1].txt",
    ]:
        saved(tmp_path, name, f"data [x]/{name}")
    return tmp_path / "data [x]"


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        ([""], ["[1].txt", "a é.txt", "b.txt", "sub/c.log"]),
        (["*"], ["[1].txt", "a é.txt", "b.txt", "sub/c.log"]),
        (["**/*.txt"], ["[1].txt", "a é.txt", "b.txt"]),
        (["sub", "b.txt", "sub/../b.txt", "[b].txt"], ["b.txt", "sub/c.log"]),
        (["[1].txt"], ["[1].txt"]),
        (["_bad", ".hidden"], [".hidden", "_bad/x.txt"]),
        (["_bad/*"], ["_bad/x.txt"]),
    ],
)
def test_files_folders_and_globs(tree, inputs, names):
    assert values([f"{tree}/{path}" for path in inputs]) == names


def test_no_match_is_an_error_and_empty_files_are_not(tmp_path):
    (tmp_path / "empty").mkdir()
    assert "does not exist" in refusal(tmp_path / "missing")
    assert "no files match" in refusal(tmp_path / "*.txt")
    assert "no files match" in refusal(tmp_path / "empty")
    assert plan_splits(make_job([saved(tmp_path, ""), saved(tmp_path, "", "a.gz")]), 4) == []
    assert records(tmp_path / "input", "file") == [(f"{tmp_path}/input", b"")]
    assert records(write(tmp_path / "out", "text")) == []


def test_links_are_followed_but_not_in_circles(tmp_path):
    saved(tmp_path, "x", "elsewhere/a")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert values(tmp_path / "in") == ["x"]
    (tmp_path / "in/broken").symlink_to(tmp_path / "gone")
    assert "in/broken" in refusal(tmp_path / "in")


def test_a_pipe_is_refused_and_not_taken_for_an_empty_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "pipe or a device" in refusal(tmp_path / "pipe")


def test_auto_goes_by_each_extension(tmp_path):
    for name, content in {"a.CSV": "x\n1\n", "b.ndjson": "[2]", "c.tsv": "x\ty\n3\t4", "d.log": "5"}.items():
        saved(tmp_path, content, name)
    assert values(tmp_path, "auto") == [{"x": "1"}, [2], {"x": "3", "y": "4"}, "5"]


def test_splits_cover_every_byte_once_in_order_within_the_split_size():
    rng = random.Random(0)
    for _ in range(300):
        sizes = [int(10 ** rng.uniform(0, 7)) for _ in range(rng.randint(1, 12))]
        files = [whole(f"{index:02}" + rng.choice(["", "", ".gz"]), size) for index, size in enumerate(sizes)]
        limit = int(10 ** rng.uniform(5, 8))
        splits = cut([Extent(file) for file in files], limit, rng.randint(1, 8))
        assert all(0 < split.size <= limit or not can_split(*split.pieces) for split in splits)
        pieces = [piece for split in splits for piece in split.pieces]
        assert [piece.path for piece in pieces if piece.start == 0] == [file.path for file in files]
        assert all(
            b.start == a.end if a.path == b.path else a.end == a.file_size for a, b in pairwise(pieces)
        )
        assert sum(split.size for split in splits) == sum(sizes)


@pytest.mark.parametrize(
    ("sizes", "slots", "count"),
    [
        ([100] * 10, 8, 1),
        ([4 * MIB], 8, 8),
        ([130 * MIB], 2, 4),
        ([3 * MIB, MIB], 2, 2),
        ([5000] * 50_000, 2, 4),
    ],
)
def test_splits_are_even_and_fill_the_slots(sizes, slots, count):
    splits = cut([Extent(whole(str(index), size)) for index, size in enumerate(sizes)], 64 * MIB, slots)
    assert len(splits) == count
    assert max(split.size for split in splits) < 1.01 * min(split.size for split in splits)


def test_splits_follow_chunks_unless_those_are_tiny():
    ends = [MIB, 2 * MIB, 2 * MIB + KIB, 2 * MIB + 2 * KIB, 3 * MIB]
    splits = cut(extents_of(whole("a", 3 * MIB), ends), 64 * MIB, slots=2)
    assert [piece.end for split in splits for piece in split.pieces] == [MIB, 2 * MIB, ends[3], 3 * MIB]


def test_two_dots_after_a_link_lead_out_of_its_target(tmp_path):
    saved(tmp_path, "wrong", "data.txt")
    saved(tmp_path, "right", "far/data.txt")
    (tmp_path / "far/inner").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "far/inner")
    assert values(f"{tmp_path}/link/../data.txt") == values(f"{tmp_path}/link/../*.txt") == ["right"]
