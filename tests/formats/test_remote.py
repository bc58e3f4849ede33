"""The DFS, and an S3 server on loopback."""

import gzip
import secrets
from itertools import count

import pytest

from kubereduce.formats import partitions, storage
from kubereduce.formats.interface import InputError
from kubereduce.formats.listing import plan_splits
from kubereduce.formats.publish import check_output, discard, publish
from kubereduce.formats.readers import read_split, sample_split
from kubereduce.formats.results import read_pairs
from tests.formats.s3 import Bucket, serve_s3
from tests.formats.support import make_job, refusal, refuse, stage, values, write
from tests.formats.test_publish import Crash, crash_at


@pytest.fixture(scope="module")
def s3_server():
    with serve_s3() as server:
        yield server


@pytest.fixture
def bucket(s3_server):
    return Bucket(s3_server)


@pytest.fixture(params=["dfs", "s3"])
def root(request):
    if request.param == "s3":
        return request.getfixturevalue("bucket").url
    request.getfixturevalue("dfs")
    return "dfs://" + request.getfixturevalue("dfs_folder")


def put(url, content):
    with storage.open_file(url, "wb") as file:
        file.write(content)


def test_files_folders_and_globs(root):
    files = {
        "a é.txt": b"a\n",
        "sub/b.gz": gzip.compress(b"b\n"),
        "_x/c.txt": b"c\n",
        "[d].txt": b"d\n",
        "e": b"",
    }
    for name, content in files.items():
        put(f"{root}/in/{name}", content)
    put(f"{root}/input", b"not in the folder\n")
    assert values(f"{root}/in") == values(f"{root}/in/") == values(f"{root}/in/*") == ["d", "a", "b"]
    assert values([f"{root}/in/**/*.txt", f"{root}/in/[d].txt"]) == ["d", "a"]
    assert values(f"{root}/in/e", "file") == [b""]
    assert "does not exist" in refusal(f"{root}/missing")
    assert "no files match" in refusal(f"{root}/in/*.csv")


@pytest.mark.parametrize("format", ["text", "csv", "parquet", "pairs"])
def test_output_reads_back_in_splits(root, format):
    pairs = [(f"key {number}", secrets.token_hex(40)) for number in range(6000)]
    write(f"{root}/out", format, [pairs], [])
    assert storage.sizes_under(f"{root}/out").keys() == {"part-00000", "part-00001", "_SUCCESS"}
    assert list(read_pairs(f"{root}/out", format)) == pairs
    assert len(values(f"{root}/out", format, split_size="200Ki")) == len(pairs)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_parts_are_widened_in_place(root, format):
    tasks = [[("a", {"x": "1"})], [("b", {"y": "2"})]], [[("c", {"z": "3"})]]
    rows = values(write(f"{root}/out", format, *tasks), format)
    assert [list(row) for row in rows] == [["key", "x", "y", "z"]] * 3
    assert ["".join(filter(None, row.values())) for row in rows] == ["a1", "b2", "c3"]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_small_and_large_partitions_all_arrive(root, format, monkeypatch):
    monkeypatch.setattr(partitions, "_SENT_TOGETHER", 2)
    pairs = [("large", {"x": "y" * 2**21}), *((f"[{number}]", {"x": "y"}) for number in range(3))]
    widening = [[pairs[-1]], [("[2]", {"x": "y", "z": "z"})]]
    out = write(f"{root}/out", format, [pairs[:-1], *widening], partition_by="key")
    found = sorted((row["key"], len(row["x"]), row["z"] or "") for row in values(out, format))
    assert found == [("[0]", 1, ""), ("[1]", 1, ""), ("[2]", 1, ""), ("[2]", 1, "z"), ("large", 2**21, "")]


def test_overwrite_replaces_everything_and_only_when_asked(root):
    write(f"{root}/out", "text", [[("old", 1)]], [[("old", 2)]])
    with pytest.raises(InputError, match="--overwrite"):
        check_output(make_job(output=f"{root}/out/"))
    with pytest.raises(InputError, match="overlaps"):
        check_output(make_job(f"{root}/o*/part-*", f"{root}/out", overwrite=True))
    failed = make_job(output=f"{root}/out", overwrite=True)
    stage(failed, [[("lost", 1)]])
    discard(failed)
    assert storage.sizes_under(f"{root}/out") == {"part-00000": 6, "part-00001": 6, "_SUCCESS": 0}
    write(f"{root}/out", "text", [[("a/[b]", 1)]], overwrite=True, partition_by="key")
    assert storage.sizes_under(f"{root}/out") == {"key=a%2F%5Bb%5D/part-00000": 8, "_SUCCESS": 0}


def test_success_is_never_beside_a_half_output_and_publishing_can_be_repeated(root):
    old, new = {"part-00007": 3, "_SUCCESS": 0}, {"part-00000": 4, "part-00001": 4, "_SUCCESS": 0}
    for step in count():
        out = f"{root}/out-{step}"
        put(f"{out}/part-00007", b"old")
        put(f"{out}/_SUCCESS", b"")
        job = make_job(output=out, overwrite=True)
        parts = stage(job, [[("a", 1)]], [[("b", 2)]])
        with pytest.MonkeyPatch.context() as monkeypatch:
            crash_at(monkeypatch, step)
            try:
                publish(job, parts)
                break
            except Crash:
                pass
        seen = {name: size for name, size in storage.sizes_under(out).items() if "_staging" not in name}
        assert seen in (old, new) or (root.startswith("s3") and "_SUCCESS" not in seen)
        publish(job, parts)
        assert storage.sizes_under(out) == new
    assert step >= 4


def test_a_job_reads_the_dfs_as_it_was_and_leaves_nothing_behind(dfs, dfs_folder, tmp_path):
    dfs.pipe({f"{dfs_folder}/{name}": name.encode() + b"\n" for name in "abc"})
    job = make_job(f"dfs://{dfs_folder}", tmp_path / "out")
    (split,) = plan_splits(job, 2)
    dfs.rm(f"{dfs_folder}/a")
    dfs.pipe(f"{dfs_folder}/b", b"changed\n")
    with dfs.open(f"{dfs_folder}/c", "ab") as file:
        file.write(b"more\n")
    found = {block.path: block.records()[1] for block in read_split(split, job.spec, 99, refuse)}
    assert found == {f"dfs://{dfs_folder}/{name}": [name] for name in "abc"}
    discard(job)
    assert not dfs.exists(split.pieces[0].source)


def test_on_a_cluster_splits_follow_chunks(dfs, dfs_folder):
    chunk = dfs.client.chunk_size
    dfs.pipe(f"{dfs_folder}/a", b"1234567\n" * (chunk * 5 // 16))
    job = make_job(f"dfs://{dfs_folder}/a", scratch=f"dfs://{dfs_folder}/_scratch")
    assert [split.size for split in plan_splits(job, 2)] == [chunk, chunk, chunk // 2]


def test_more_keys_than_one_listing_holds(bucket):
    for number in range(1005):
        bucket.store(f"in/{number:04}.txt", f"{number}\n".encode())
    splits = plan_splits(make_job(f"{bucket.url}/in", split_size="4Ki"), 1)
    assert sum(len(split.pieces) for split in splits) >= 1005
    assert values(f"{bucket.url}/in/100*") == ["1000", "1001", "1002", "1003", "1004"]


def test_a_transient_error_of_the_store_is_retried(bucket):
    bucket.store("a", b"line\n" * 100_000)
    bucket.server.failures = {"GET": 1, "PUT": 1}
    assert len(values(f"{bucket.url}/a")) == 100_000
    write(f"{bucket.url}/out", "text", [[("a", 1)]])
    assert list(read_pairs(f"{bucket.url}/out", "text")) == [("a", "1")]
    assert bucket.server.failures == {"GET": 0, "PUT": 0}


def test_a_small_object_whose_etag_is_no_md5_is_read(bucket):
    bucket.store("in/a", b"line\n")._etag = "0" * 32  # as under encryption with KMS
    assert values(f"{bucket.url}/in") == ["line"]


@pytest.mark.parametrize("new", [b"new\n", b"longer\n"])
@pytest.mark.parametrize("lines", [1, 100_000])  # small objects are fetched together
def test_an_object_that_is_replaced_fails_the_job(bucket, lines, new):
    bucket.store("in/a", b"old\n" * lines)
    job = make_job(f"{bucket.url}/in")
    (split,) = plan_splits(job, 1)
    bucket.store("in/a", new * lines)
    with pytest.raises(InputError, match="was changed or replaced"):
        list(read_split(split, job.spec, 99, refuse))


@pytest.mark.parametrize("format", ["text", "csv", "parquet", "pairs"])
def test_a_sample_opens_each_file_once(root, format, monkeypatch):
    write(f"{root}/out", format, [[(f"key {number}", "x" * 50) for number in range(3000)]])
    job = make_job(f"{root}/out", format=format)
    (split,) = plan_splits(job, 1)
    paths, open_ranges = [], storage.open_ranges
    monkeypatch.setattr(storage, "open_ranges", lambda path, n: paths.append(path) or open_ranges(path, n))
    assert all(block.table().num_rows for block in list(sample_split(split, job.spec, 999, places=5)))
    assert len(paths) == 1


def test_an_unknown_scheme_is_named():
    assert "nosuch://" in refusal("nosuch://bucket/a")
