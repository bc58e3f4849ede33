"""`kubereduce.run()`."""

import gc
import importlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import pytest

from kubereduce import JobFailed, run

PAIRS = [("a", 2), ("b", 1), ("c", 1)]


@pytest.fixture(autouse=True)
def _at_the_desk(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("TMPDIR", str(desk.scratch))
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_result_has_typed_pairs_and_counters_for_as_long_as_it_lives(desk):
    code = """
        import dataclasses
        from kubereduce import task

        @dataclasses.dataclass
        class Line:
            width: int

        def mapper(offset, line):
            task.count("lines", int(task.params["weight"]))
            yield (offset, b"k"), Line(len(line))
    """
    result = run(desk.write("typed_job.py", code), "in.txt", params={"weight": 5})
    assert result.counters == {"lines": 10}
    assert [(key, value.width) for key, value in result] == [((0, b"k"), 3), ((4, b"k"), 3)]
    pairs = iter(result)
    del result
    assert len(list(pairs)) == 2
    gc.collect()
    assert desk.litter() == []


def test_a_result_is_the_next_jobs_input(desk):
    desk.write("swap.py", "def mapper(word, count): yield count, word")
    assert list(run("swap.py", run("job.py", ["in.txt"]), format="pairs")) == [(2, "a"), (1, "b"), (1, "c")]


def test_jobs_run_from_several_threads_at_once():
    with ThreadPoolExecutor() as pool:
        results = pool.map(
            lambda name: run("job.py", "in.txt", Path(name), workers=1, output_format="pairs"), ["one", "two"]
        )
    assert [list(result) for result in results] == [PAIRS] * 2


def yielding(desk, pairs, output_format="text"):
    """Each pair comes from a task of its own."""
    desk.write("given.py", f"def mapper(_, line):\n    yield {pairs!r}[int(line)]\n")
    desk.write("rows.txt", "".join(f"{row}\n" for row in range(len(pairs))))
    return run("given.py", "rows.txt", "out", output_format=output_format, split_size=2, debug=True)


@pytest.mark.parametrize(
    "pairs",
    [
        [("2", 2), ('"quoted"', 2.5), ("", True)],
        [(7, "007"), (1.5, "a\tb")],
        [("\ufeffalone", None), ("", None)],
        [(None, "1"), (None, "null")],
        [],
    ],
)
def test_text_output_of_strings_and_numbers_reads_back_with_its_types(desk, pairs):
    assert repr(list(yielding(desk, pairs))) == repr(pairs)


@pytest.mark.parametrize(
    ("pairs", "output_format"),
    [
        ([("a", 1), ("b", "1")], "text"),
        ([("a", 1), ("b", None)], "text"),
        ([(("a", 1), 1)], "text"),
        ([("a\nb", 1)], "text"),
        ([("a", 1)], "csv"),
    ],
)
def test_an_output_that_has_lost_its_types_is_not_read_back_wrongly(desk, pairs, output_format):
    result = yielding(desk, pairs, output_format)
    with pytest.raises(TypeError, match=r'output_format="pairs"'):
        list(result)


def test_a_module_of_a_package_can_import_its_siblings(desk, monkeypatch):
    desk.write("my_jobs/__init__.py", "")
    desk.write("my_jobs/words.py", (desk.folder / "job.py").read_text())
    desk.write("my_jobs/count.py", "from .words import mapper, reducer")
    monkeypatch.syspath_prepend(desk.folder)
    assert list(run(importlib.import_module("my_jobs.count"), "in.txt")) == PAIRS


SELF_RUNNING = """
import sys, kubereduce
if {guard}:
    print(list(kubereduce.run(sys.modules[__name__], "in.txt", workers=1, max_attempts=1)))
"""


def test_a_script_can_run_itself(desk):
    code = (desk.folder / "job.py").read_text() + SELF_RUNNING.format(guard='__name__ == "__main__"')
    assert desk.run(program=["job.py"], code=code).stdout == f"{PAIRS}\n"


def test_a_script_that_runs_itself_when_imported_is_told_so(desk):
    code = (desk.folder / "job.py").read_text() + SELF_RUNNING.format(guard=True)
    assert 'put the call under `if __name__ == "__main__":`' in desk.run(program=["job.py"], code=code).stderr


def test_a_failure_raises_with_the_authors_traceback(desk):
    with pytest.raises(JobFailed, match=r"(?s)job\.py.*ZeroDivisionError"):
        run(desk.write("job.py", "def mapper(offset, line): yield 1 / 0, 1"), "in.txt")
    assert desk.litter() == []


def test_debug_gives_the_caller_their_process_back(desk):
    before = Path.cwd(), dict(os.environ), list(sys.path)
    assert list(run("job.py", "in.txt", debug=True, env={"E": "1"}, files=["in.txt"])) == PAIRS
    assert (Path.cwd(), dict(os.environ), sys.path) == before


@pytest.mark.parametrize(
    ("job", "options", "words"),
    [
        (ModuleType("__main__"), {}, "has no file"),
        (None, {}, "Give a job file"),
        ("job.py", {"mapper": "cat"}, "not both"),
        ("job.py", {"param": {}}, "param is not an option"),
        ("job.py", {"params": ["k=v"]}, "takes a dict"),
        ("job.py", {"workers": 0}, "--workers: Expected int >= 1"),
        ("job.py", {"output_format": "xml"}, "--output-format"),
    ],
)
def test_a_wrong_argument_is_named(job, options, words):
    with pytest.raises(ValueError, match=words):
        run(job, "in.txt", **options)
