import csv
import io
import random
import resource
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.formats.interface import InputError
from kubereduce.formats.publish import publish
from kubereduce.formats.results import read_pairs
from kubereduce.formats.writers import open_writer
from tests.formats.support import contents, make_job, stage, values, write


def parts(folder):
    return sorted(folder.rglob("part-*"))


def csv_rows(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


def test_csv_cells_read_back_in_python(tmp_path):
    rng = random.Random(0)
    cells = ["".join(rng.choices('x,;"\n\r é', k=rng.randrange(4))) for _ in range(300)]
    pairs = list(zip(cells, reversed(cells), strict=True))
    out = write(tmp_path / "out", "csv", [pairs], [[("k", {"extra": "1"})]])
    assert csv_rows(out / "part-00000") == [["key", "value", "extra"], *([*pair, ""] for pair in pairs)]
    out = write(tmp_path / "alone", "csv", [[(None, cell) for cell in cells]])
    assert csv_rows(out / "part-00000") == [["value"], *([cell] for cell in cells)]


def test_a_csv_row_of_empty_cells_is_not_a_blank_row(tmp_path):
    out = write(tmp_path / "out", "csv", [[("", ""), (" ", None), (None, None)]])
    assert [list(row.values()) for row in values(out, "csv")] == [["", ""], [" ", ""], ["", ""]]


def test_csv_spells_other_values_as_json_and_dates_bare(tmp_path):
    row = {"n": 10**30, "x": 1.0, "ok": True, "day": date(2024, 1, 2), "list": [1, "a"], "none": None, 7: "s"}
    out = write(tmp_path / "out", "csv", [[(("a", 1), row)]])
    assert csv_rows(out / "part-00000") == [
        ["key", "n", "x", "ok", "day", "list", "none", "7"],
        ['["a", 1]', str(10**30), "1.0", "true", "2024-01-02", '[1, "a"]', "", "s"],
    ]


@pytest.mark.parametrize(("format", "missing"), [("csv", ""), ("parquet", None)])
def test_all_parts_share_one_schema_and_no_column_is_dropped(tmp_path, format, missing):
    first = [[("a", None)], [("b", {"x": "1"})], [("c", {"y": "2", "key": "own"})]]
    out = write(tmp_path / "out", format, first, [], [[(None, {"z": "3", "key": "mine"}), ("e", "plain")]])
    empty = dict.fromkeys(["key", "x", "y", "value.key", "z", "value"], missing)
    filled = [
        {"key": "a"},
        {"key": "b", "x": "1"},
        {"key": "c", "y": "2", "value.key": "own"},
        {"key": "mine", "z": "3"},
        {"key": "e", "value": "plain"},
    ]
    assert values(out, format) == [empty | row for row in filled]
    headers = [csv_rows(part)[0] if format == "csv" else pq.read_schema(part).names for part in parts(out)]
    assert headers == [list(empty)] * 3


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_parts_that_agree_are_not_rewritten(tmp_path, format):
    job = make_job(output=tmp_path / "out", output_format=format)
    with open_writer(job, "a", 0, final=True) as writer:
        writer.write(pa.array(["k"]), pa.array([{"n": "1"}]))
        (part,) = writer.finish()
    inode = (tmp_path / part.path).stat().st_ino
    publish(job, [part])
    assert (tmp_path / "out/part-00000").stat().st_ino == inode
    assert list(read_pairs(str(tmp_path / "out"), format)) == [("k", {"n": "1"})]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_task_whose_columns_grow_hands_in_one_file(tmp_path, format):
    job, long = make_job(output=tmp_path / "out", output_format=format), "line\n" * 400_000
    (part,) = stage(job, [[(None, {"x": long})], [(None, {"x": "short"})], [(None, {"x": "a", "y": "b"})]])
    assert list(contents(tmp_path)) == [part.path.removeprefix(f"{tmp_path}/")]
    publish(job, [part])
    assert [row["x"] for row in values(tmp_path / "out", format)] == [long, "short", "a"]


def test_keys_alone_and_no_pairs_still_have_both_columns(tmp_path):
    assert contents(write(tmp_path / "a", "csv", [[("k", None)]]))["part-00000"] == b"key,value\nk,\n"
    assert contents(write(tmp_path / "b", "csv", []))["part-00000"] == b"key,value\n"
    assert pq.read_table(write(tmp_path / "c", "parquet", [])).to_pydict() == {"key": [], "value": []}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([None, 1, 2.5], None),
        ([1, 2**70, 10**50], None),
        ([Decimal("1.25"), 3, Decimal("1000.5")], None),
        ([[], [None], [1], [0.5]], None),
        ([datetime(2024, 1, 2, 3, 4, 5, 6, UTC), None], None),
        ([b"\xff", b""], None),
        (
            [{}, {"a": 1}, None, {"b": ["x"]}],
            [{"a": None, "b": None}, {"a": 1, "b": None}, None, {"a": None, "b": ["x"]}],
        ),
        ([("a", 1), ("b", None)], [{"_1": "a", "_2": 1}, {"_1": "b", "_2": None}]),
    ],
)
def test_parquet_widens_types_alike_within_a_batch_and_across_parts(tmp_path, cells, expected):
    pairs = [(None, {"x": cell}) for cell in cells]
    shapes = {
        "batch": [[pairs]],
        "batches": [[[pair] for pair in pairs]],
        "parts": [[[pair]] for pair in pairs],
    }
    for name, tasks in shapes.items():
        out = write(tmp_path / name, "parquet", *tasks)
        assert pq.read_table(out)["x"].to_pylist() == (expected or cells)
        assert len({pq.read_schema(part) for part in parts(out)}) == 1


@pytest.mark.parametrize(
    "cells",
    [
        [1, "1"],
        [True, 1],
        [2**53 + 1, 0.5],
        [2**70, 0.5],
        ["a", b"a"],
        [date(2024, 1, 2), datetime(2024, 1, 2, 3)],
        [datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)],
        [[1], ["a"]],
        [(1, 2), (1, 2, 3)],
        [{1}, {2}],
        [10**80, 1],
        ["\ud800", "a"],
    ],
)
def test_parquet_refuses_to_change_a_value(tmp_path, cells):
    pairs = [("k", {"x": cell}) for cell in cells]
    for tasks in ([[pairs]], [[[pair]] for pair in pairs]):
        with pytest.raises(InputError, match="the column 'x' holds"):
            write(tmp_path / "out", "parquet", *tasks)
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl", "pairs"])
def test_partition_values_stay_inside_the_folder_and_come_back(tmp_path, format):
    labels = [
        "../../up",
        "/etc",
        "..",
        "a=b%20",
        "",
        "é x",
        "007",
        "a\nb\0",
        "__HIVE_DEFAULT_PARTITION__",
        "*",
    ]
    rows = [{"c": label, "n": str(n)} for n, label in enumerate(labels * 2)]
    pairs = [(None, row) for row in rows]
    out = write(tmp_path / "out", format, [pairs[:13], pairs[13:]], partition_by="c")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert sorted(unquote(str(part.parent.relative_to(out))) for part in parts(out)) == sorted(
        f"c={x}" for x in labels
    )
    assert sorted(values(out, format), key=lambda row: int(row["n"])) == rows


def test_a_partitioned_parquet_folder_opens_in_other_tools_and_keeps_its_types_in_ours(tmp_path):
    tasks = [[("a", {"year": 2024, "n": 1})]], [[("b", {"year": 2023, "n": 0.5}), ("c", {"n": 2})]]
    out = write(tmp_path / "out", "parquet", *tasks, partition_by="year")
    rows = [{"key": "b", "n": 0.5, "year": 2023}, {"key": "a", "n": 1.0, "year": 2024}]
    assert values(out, "parquet") == [*rows, {"key": "c", "n": 2.0, "year": None}]
    assert pq.read_table(out, ignore_prefixes=["_", "year=__"]).to_pylist() == rows


def test_many_partitions_need_few_open_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 100, limits[1]))
    try:
        out = write(
            tmp_path / "out", "text", [[(n, turn) for n in range(400)] for turn in "ab"], partition_by="key"
        )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    expected = {f"key={n}/part-00000": f"{n}\ta\n{n}\tb\n".encode() for n in range(400)}
    assert contents(out) == expected | {"_SUCCESS": b""}


@pytest.mark.parametrize(("column", "words"), [("colour", "no pair has a value"), ("key", "255 bytes")])
def test_a_partition_column_that_cannot_work_is_named(tmp_path, column, words):
    with pytest.raises(InputError, match=f"--partition-by {column}: .*{words}"):
        write(tmp_path / "out", "text", [[("k" * 300, {"color": "red"})]], partition_by=column)
