import errno
import json
from itertools import count
from pathlib import Path

import pytest

from kubereduce.formats import storage
from kubereduce.formats.interface import BadRecord, InputError
from kubereduce.formats.publish import check_output, discard, publish
from kubereduce.formats.writers import write_bad_records
from tests.formats.support import contents, make_job, saved, stage, write

TASKS = [[("a", {"x": 1})], [("b", {"y": 2})]], [[("c", {"x": 3})]]


class Crash(BaseException):
    pass


def crash_at(monkeypatch, step):
    """Stops the process, as it were, before its change number `step` to the folders."""
    steps = count()

    def crashing(real):
        def change(*arguments):
            if next(steps) == step:
                raise Crash
            return real(*arguments)

        return change

    for name in ("rename", "place_files", "write_empty", "remove_folder", "remove_files", "copy_file"):
        monkeypatch.setattr(storage, name, crashing(getattr(storage, name)))


def test_the_output_has_the_winners_parts_and_nothing_else_is_left(tmp_path):
    job = make_job(output=tmp_path / "new/out")
    winner, _loser = stage(job, [[("a", 1)]], [[("b", 2)]])
    bad = write_bad_records(job, "attempt-0", "part-00000", [BadRecord("/in", 4, "why", "é")])
    assert not (tmp_path / "new/out").exists()
    publish(job, [winner, bad])
    found = contents(tmp_path / "new")
    assert json.loads(found.pop("out/_bad/part-00000")) == {
        "path": "/in",
        "position": 4,
        "reason": "why",
        "record": "é",
    }
    assert found == {"out/part-00000": b"a\t1\n", "out/_SUCCESS": b""}


def test_an_existing_output_is_refused_even_if_it_appears_during_the_job(tmp_path):
    job = make_job(output=tmp_path / "out")
    parts = stage(job, [[("a", 1)]])
    write(tmp_path / "out", "text", [[("b", 2)]])
    for action in (lambda: check_output(job), lambda: publish(job, parts)):
        with pytest.raises(InputError, match="--overwrite"):
            action()
    discard(job)
    assert contents(tmp_path) == {"out/part-00000": b"b\t2\n", "out/_SUCCESS": b""}


@pytest.mark.parametrize(
    ("input", "output"),
    [
        ("in", "in"),
        ("in", "in/out"),
        ("in/a", "in"),
        ("in/a", ""),
        ("i*/a", "in"),
        ("link", "in"),
        ("in", "link/"),
    ],
)
def test_output_may_not_overlap_input(tmp_path, input, output):
    saved(tmp_path, "x", "in/a")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(InputError, match="overlaps"):
        check_output(make_job(tmp_path / input, tmp_path / output, overwrite=True))


def test_output_may_be_beside_input(tmp_path):
    saved(tmp_path, "x", "in/a.txt")
    for input, output in [("in", "in2"), ("in/*.txt", "in/out")]:
        job = make_job(tmp_path / input, tmp_path / output)
        check_output(job)
        publish(job, [])
        assert contents(tmp_path / output) == {"_SUCCESS": b""}


@pytest.mark.parametrize(
    ("output", "words"), [("file", "is a file"), ("file/out", "not a folder"), ("lib", "own")]
)
def test_overwrite_spares_files_and_the_jobs_own_code(tmp_path, output, words):
    saved(tmp_path, "x", "file")
    files = [str(saved(tmp_path, "x", "lib/helper.py"))]
    with pytest.raises(InputError, match=words):
        check_output(make_job(output=tmp_path / output, overwrite=True, files=files))


@pytest.mark.parametrize("format", ["text", "csv"])
@pytest.mark.parametrize("again", [True, False])
def test_a_crash_at_any_point_leaves_the_old_output_or_the_new(tmp_path, format, again):
    new = contents(write(tmp_path / "reference", format, *TASKS))
    for step in count():
        out = saved(tmp_path, "old", f"{step}/out/part-00009").parent
        job = make_job(output=out, output_format=format, overwrite=True)
        parts = stage(job, *TASKS)
        with pytest.MonkeyPatch.context() as monkeypatch:
            crash_at(monkeypatch, step)
            try:
                publish(job, parts)
                finished = True
            except Crash:
                finished = False
        publish(job, parts) if again else discard(job)
        assert contents(out) == new or (not again and contents(out) == {"part-00009": b"old"})
        assert list(out.parent.iterdir()) == [out]
        if finished:
            break
    assert step >= 5


def test_a_try_whose_staging_is_gone_does_not_replace_the_output(tmp_path):
    out = write(tmp_path / "out", "text", [[("old", 1)]])
    job = make_job(output=out, overwrite=True)
    parts = stage(job, [[("newer", 2)]])
    discard(job)
    with pytest.raises(FileNotFoundError):
        publish(job, parts)
    assert contents(out)["part-00000"] == b"old\t1\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet", "pairs"])
@pytest.mark.parametrize("length", [1, 100_000])  # a short part only meets the disk at close()
def test_a_full_disk_is_an_error_that_says_so(tmp_path, monkeypatch, format, length):
    monkeypatch.setattr(storage, "open_file", lambda path, mode: Path("/dev/full").open(mode))  # noqa: SIM115
    with pytest.raises(OSError, match="No space left") as caught:
        write(tmp_path / "out", format, [[(number, "v") for number in range(length)]])
    assert caught.value.errno == errno.ENOSPC and str(tmp_path) in caught.value.filename
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("partition_by", [None, "key"])
def test_a_failed_attempt_leaves_no_file(tmp_path, partition_by):
    job = make_job(output=tmp_path / "out", output_format="parquet", partition_by=partition_by)
    with pytest.raises(InputError):
        stage(job, [[("a", 1)], [("a", 1.5)], [("b", 1)], [("b", "one")]])
    assert contents(tmp_path) == {}
