"""The formats through `run()` and the command line."""

import gzip
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kubereduce
from tests.formats.s3 import Bucket, serve_s3
from tests.formats.support import contents, refusal, saved, write

TOTALS = """
from kubereduce import Sum
def mapper(position, row):
    yield row["city"], int(row["n"])
reducer = Sum
"""
BATCH_TOTALS = """
from kubereduce import Sum, batch
@batch
def mapper(table):
    return table["city"], table["n"].cast("int64")
reducer = Sum
"""
SORT = """
from kubereduce import Step
def mapper(position, row):
    yield int(row["n"]), None
steps = [Step(mapper=mapper, total_order=True)]
"""


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "kubereduce", "run", *map(str, arguments)], capture_output=True, text=True
    )


@pytest.fixture
def mixed(tmp_path):
    saved(tmp_path, '\ufeffcity;n\r\n"New\nYork";1\r\n;\r\nZürich;2', "in/a.CSV")
    saved(tmp_path, gzip.compress(b'{"city": "Z\\u00fcrich", "n": 10}\n\n'), "in/b.jsonl.gz")
    pq.write_table(pa.table({"city": ["New\nYork"], "n": [100]}), tmp_path / "in/c.parquet")
    return tmp_path / "in"


@pytest.mark.parametrize("code", [TOTALS, BATCH_TOTALS])
def test_one_job_reads_several_formats(tmp_path, mixed, code):
    result = kubereduce.run(
        saved(tmp_path, code, "job.py"), [mixed], format="auto", split_size=300, debug=True
    )
    assert sorted(result) == [("New\nYork", 101), ("Zürich", 12)]


def test_bad_records_are_listed_beside_partitioned_output(tmp_path, mixed):
    bad = saved(tmp_path, "city,n\nOslo,1,extra\n", "in/d.csv")
    job, out = saved(tmp_path, TOTALS, "job.py"), tmp_path / "out"
    options = [
        job,
        mixed,
        "-o",
        out,
        "--format=auto",
        "--output-format=csv",
        "--partition-by=key",
        "--reducers=1",
    ]
    failed = command(*options)
    assert failed.returncode == 1 and f"{bad} at offset 7: the row has 3 fields" in failed.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"in", "job.py", "__pycache__"}
    assert command(*options, "--max-bad-records=1").returncode == 0
    found = contents(out)
    (listed,) = (found.pop(name) for name in list(found) if name.startswith("_bad/"))
    assert json.loads(listed)["record"] == "Oslo,1,extra"
    assert found == {
        "key=New%0AYork/part-00000": b'key,value\n"New\nYork",101\n',
        "key=Zürich/part-00000": "key,value\nZürich,12\n".encode(),
        "_SUCCESS": b"",
    }


def test_a_sample_of_a_large_csv_file_balances_a_sort(tmp_path):
    path = saved(tmp_path, "n,pad\n" + "".join(f"{n},{'x' * 90}\n" for n in range(30_000)))
    kubereduce.run(
        saved(tmp_path, SORT, "job.py"), [path], tmp_path / "out", format="csv", reducers=3, debug=True
    )
    parts = [(tmp_path / f"out/part-0000{index}").read_text().split() for index in range(3)]
    assert [int(n) for part in parts for n in part] == list(range(30_000))
    assert min(map(len, parts)) > 7000


def test_a_job_reads_and_writes_s3_and_names_what_it_lacks(tmp_path, monkeypatch):
    job = saved(tmp_path, TOTALS, "job.py")
    with serve_s3() as server:
        bucket = Bucket(server)
        bucket.store("in/a.csv", b"city,n\nOslo,1\nOslo,2\n")
        options = {"format": "csv", "output_format": "parquet", "debug": True}
        assert list(kubereduce.run(job, [f"{bucket.url}/in"], f"{bucket.url}/out", **options)) == [
            ("Oslo", 3)
        ]
        with pytest.raises(kubereduce.JobFailed, match="s3://no-such-bucket"):
            kubereduce.run(job, [f"{bucket.url}/in"], "s3://no-such-bucket/out", **options)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        failed = command(job, f"{bucket.url}/in", "-o", f"{bucket.url}/other", "--workers=1")
        monkeypatch.undo()
    assert failed.returncode == 1 and "credentials" in failed.stderr and "Traceback" not in failed.stderr, (
        failed.stderr
    )


@pytest.mark.parametrize("written", ["parquet", "pairs"])
@pytest.mark.parametrize("read", ["text", "csv"])
def test_a_binary_file_read_as_text_names_its_format(tmp_path, written, read):
    folder = write(tmp_path / "out", written, [[("a", 1)]])
    assert f"pass --format {written}" in refusal(folder, read, encoding="latin-1")
