"""Values that need a fresh task process to show: another job's classes, and types that only pandas has."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

POINTS = """
    from dataclasses import dataclass
    @dataclass
    class Point:
        x: int
    def mapper(offset, line):
        yield line, Point(offset)
"""


def test_objects_of_another_jobs_class_need_its_file(desk):
    desk.write("earlier/points.py", POINTS)
    desk.run("earlier/points.py", "in.txt", "-o", "saved", "--output-format", "pairs", "--workers", "1")
    arguments = ["job.py", "saved", "--format", "pairs", "--workers", "1"]
    refused = desk.run(*arguments, code="mapper = lambda line, point: [(line, point.x)]")
    assert "No module named 'points'" in refused.stderr
    assert "--file" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert desk.run(*arguments, "--file", "earlier/points.py").stdout == "a b\t0\na c\t4\n"


@pytest.mark.parametrize(
    "mapper", ["lambda _, row: [(0, row['at'])]", "batch(lambda table: ([0], table['at']))"]
)
def test_nanoseconds_are_kept(desk, mapper):
    pq.write_table(pa.table({"at": pa.array([1], pa.timestamp("ns"))}), desk.folder / "in.parquet")
    code = f"from kubereduce import batch\nmapper = {mapper}"
    done = desk.run("job.py", "in.parquet", "--format", "parquet", "--workers", "1", code=code)
    assert done.stdout == '0\t"1970-01-01T00:00:00.000000001"\n'
