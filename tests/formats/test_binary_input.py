import gzip
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.formats.listing import splits_of_parts
from kubereduce.formats.readers import read_split
from kubereduce.formats.writers import open_writer
from tests.formats.support import blocks, make_job, records, refusal, refuse, saved, values, write


def test_parquet_gives_the_same_rows_at_any_split_size(tmp_path):
    rows = [{"id": 2**62 + n, "tags": ["a"] * (n % 3), "name": None if n % 2 else "007"} for n in range(23)]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.PARQUET", row_group_size=4)
    for size in (17, 100, 333, 1000, 10**6):
        assert records(path, "auto", split_size=size, block_bytes=size) == list(enumerate(rows))
    assert [block.table().num_rows for block in blocks(path, "parquet")] == [4, 4, 4, 4, 4, 3]
    assert values(saved(tmp_path, gzip.compress(path.read_bytes()), "a.parquet.gz"), "auto") == rows


def test_parquet_maps_are_dicts_and_times_are_datetimes(tmp_path):
    when = datetime(2024, 1, 2, 3, 4, 5, 6)
    table = pa.table(
        {
            "m": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
            "t": pa.array([when], pa.timestamp("ns")),
        }
    )
    pq.write_table(table, tmp_path / "a")
    assert repr(values(tmp_path / "a", "parquet")) == repr([{"m": {"a": 1}, "t": when}])


def test_parquet_times_and_categories_are_what_arrow_reads(tmp_path):
    seconds = pa.array([None, 0, -1, 1_729_989_000, 1_729_992_600, -(6 * 10**10), 25 * 10**10])
    zones = [None, "UTC", "+05:30", "Europe/Paris"]  # where 02:30 comes twice on 27 October 2024
    times = [seconds.cast(pa.timestamp("s", zone)) for zone in zones]
    cells = [column.cast(pa.timestamp(unit, column.type.tz)) for column in times for unit in ("ms", "us")]
    cells += [times[0].cast(pa.date32()), seconds.cast(pa.string()).dictionary_encode()]
    table = pa.table(cells, list(map(str, range(len(cells)))))
    pq.write_table(table, tmp_path / "a")
    assert repr(values(tmp_path / "a", "parquet")) == repr(table.to_pylist())
    pq.write_table(pa.table({"t": pa.array([10**18], pa.timestamp("us"))}), tmp_path / "a")
    assert "Python cannot hold" in refusal(tmp_path / "a", "parquet")


def test_the_far_dates_of_spark_and_hive_do_not_wrap_round(tmp_path):
    rows = [{"t": datetime(9999, 12, 31)}, {"t": datetime(1, 1, 1, 2, 3, 4, 5)}]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a", **options)
    assert values(tmp_path / "a", "parquet") == rows


def test_column_names_are_only_names(tmp_path):
    rows = [{"row": 1, "name0": 2, "'\n]": 3, "": 4}, {"row": 5, "name0": 6, "'\n]": 7, "": 8}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a")
    assert values(tmp_path / "a", "parquet") == rows


def test_a_parquet_column_name_that_is_damaged_is_refused(tmp_path):
    pq.write_table(pa.table({"colour": [1]}), path := tmp_path / "a", store_schema=False)
    assert "damaged" in refusal(
        saved(tmp_path, path.read_bytes().replace(b"colour", b"col\xffur")), "parquet"
    )


def test_a_repeated_parquet_column_is_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], ["a", "a"]), tmp_path / "a")
    assert "'a' is repeated" in refusal(tmp_path / "a", "parquet")


@pytest.mark.parametrize("format", ["parquet", "pairs"])
@pytest.mark.fuzz
def test_a_damaged_file_is_refused(tmp_path, format):
    whole = (write(tmp_path / "out", format, [[(n, n * n) for n in range(200)]]) / "part-00000").read_bytes()
    flipped = whole[:400] + bytes([whole[400] ^ 1]) + whole[401:]
    for content in (whole[:-1], whole[: len(whole) // 2], flipped, b"a,b\n1,2\n" * 10, b"x"):
        assert "cut short" in refusal(saved(tmp_path, content), format)


def test_two_pairs_files_joined_are_refused(tmp_path):
    whole = (write(tmp_path / "out", "pairs", [[(1, 2)]]) / "part-00000").read_bytes()
    assert "index" in refusal(saved(tmp_path, whole * 2), "pairs")


def test_pairs_of_a_later_version_are_refused(tmp_path):
    whole = (write(tmp_path / "out", "pairs", [[(1, 2)]]) / "part-00000").read_bytes()
    assert whole.startswith(b"KRPAIRS\0\1")
    assert "format version 2" in refusal(saved(tmp_path, whole[:-16] + b"\2" + whole[-15:]), "pairs")


def test_pairs_pass_between_steps_at_any_split_size(tmp_path):
    job = make_job(scratch=tmp_path)
    with open_writer(job, "a", 0, final=False) as writer:
        for number in range(5):
            writer.write(pa.array([number]), pa.array(["x" * number]))
        parts = writer.finish()
    for size in (7, 400, 10**6):
        splits = splits_of_parts(parts, size)
        found = [block.records() for split in splits for block in read_split(split, job.spec, 99, refuse)]
        assert found == [([number], ["x" * number]) for number in range(5)]


def test_parquet_blocks_are_sized_by_their_decoded_rows(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0, 1] * 20_000, ["a" * 300, "b" * 300])
    pq.write_table(pa.table({"text": texts}), path := tmp_path / "a.parquet", store_schema=False)
    sizes = [block.table().nbytes for block in blocks(path, "parquet", block_bytes=10**6)]
    assert sum(sizes) > 300 * 40_000
    assert 0.9 * 10**6 < max(sizes) < 1.1 * 10**6
