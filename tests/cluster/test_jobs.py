"""Jobs on a real master, chunkservers and worker processes, with nothing going wrong but the job."""

import random
import subprocess
import sys
from collections import Counter

from click.testing import CliRunner

from kubereduce.cli import main
from kubereduce.rpc import jobs
from tests.cluster.harness import read_output, scratch_of, wait_for
from tests.cluster.wheels import make_wheel

WORD_COUNT = """
from kubereduce import Sum, task

def mapper(offset, line):
    task.count("lines")
    if offset == 0:
        print("began", task.path)
    for word in line.split():
        yield word, 1

reducer = Sum
"""


def test_word_count_is_shuffled_and_read_near_its_data(operator, dfs, dfs_folder, gates, tmp_path):
    rng = random.Random(1)
    lines = [" ".join(f"w{rng.randrange(5000)}" for _ in range(10)) for _ in range(30_000)]
    text = "\n".join(lines).encode()
    dfs.pipe_file(f"{dfs_folder}/in/words.txt", text)
    holdings = operator.master.call(jobs.LOCATE_INPUT, jobs.LocateInput([f"{dfs_folder}/in", "s3://b/k"]))
    assert sum(holding.size for holding in holdings.holdings) == len(text)

    code = gates.code('gate("both")' + WORD_COUNT)
    fields = {"reducers": 3, "splitSize": "256Ki", "params": gates.params}
    job = operator.apply(code, [f"{dfs_folder}/in"], f"{dfs_folder}/out", slots=2, **fields)
    workers = [job.worker("a", "node-0"), job.worker("b", "node-1")]
    job.until(lambda status: status.workers == ["a", "b"], "both workers")
    gates.open("both")
    status = job.completes()

    expected = Counter(text.decode().split())
    assert sorted(read_output(dfs, f"{dfs_folder}/out")) == sorted((w, str(n)) for w, n in expected.items())
    assert status.counters == {"lines": 30_000}
    assert (status.maps.done, status.reduces.done) == (status.maps.total, 3)
    assert sum(status.locality.values()) == len(text)
    assert status.locality["node"] > 0
    assert [worker.exit_code() for worker in workers] == [0, 0]
    wait_for(lambda: not scratch_of(dfs, job), "what a cancelled backup wrote to go")

    logs = CliRunner().invoke(main, ["job", "logs", job.name])
    assert f"[step 1 map 0] began dfs://{dfs_folder}/in/words.txt\n" in logs.stdout
    report = CliRunner().invoke(main, ["job", "report", job.name, "-o", tmp_path / "report.html"])
    assert "lines" in report.stdout
    assert job.name in (tmp_path / "report.html").read_text(encoding="utf-8")

    job.forget()
    gone = CliRunner().invoke(main, ["job", "logs", job.name])
    assert gone.exit_code == 1
    assert f"no job named {job.name}" in gone.stderr


def test_a_failing_job_keeps_its_traceback_and_leaves_no_files(operator, dfs, dfs_folder):
    dfs.pipe_file(f"{dfs_folder}/in.txt", b"one\n")
    code = "def mapper(offset, line):\n    import not_installed_anywhere\n    yield line, 1\n"
    job = operator.apply(code, [f"{dfs_folder}/in.txt"], f"{dfs_folder}/out", maxAttempts=2)
    worker = job.worker("a")

    message = job.fails()
    assert "import not_installed_anywhere" in message
    assert all(option in message for option in ("--file", "--requirements", "--image"))
    assert job.sync().maps.failed == 2
    assert worker.exit_code() == 0
    assert not dfs.exists(f"{dfs_folder}/out")
    assert not scratch_of(dfs, job)
    logs = CliRunner().invoke(main, ["job", "logs", job.name])
    assert logs.stdout.count("[step 1 map 0] ModuleNotFoundError") == 2
    assert "The job failed" not in logs.stdout


def test_code_files_and_packages_reach_the_task_as_they_were_at_the_start(
    operator, dfs, dfs_folder, tmp_path
):
    code = b"""
import os, shouting
from helpers.words import cut

def mapper(offset, line):
    yield shouting.shout(cut(line)), os.environ["SUFFIX"] + open("side.txt").read()
"""
    files = {"in.txt": b"one two\n", "job.py": code, "side.txt": b"!"}
    files["helpers/words.py"] = b"def cut(line):\n    return line.split()[0]\n"
    dfs.pipe({f"{dfs_folder}/{name}": data for name, data in files.items()})
    make_wheel(tmp_path, "shouting", "def shout(text):\n    return text.upper()\n", requires="numpy")
    job = operator.apply(
        "",
        [f"{dfs_folder}/in.txt"],
        f"dfs://{dfs_folder}/out",
        requirements=f"--no-index\n--find-links {tmp_path}\nshouting\n",
        code={"path": f"{dfs_folder}/job.py"},
        files=[f"{dfs_folder}/helpers/", f"{dfs_folder}/side.txt"],
        env={"SUFFIX": "?"},
    )
    dfs.rm([f"{dfs_folder}/{name}" for name in ("job.py", "side.txt", "helpers")], recursive=True)
    job.worker("a")

    job.completes()
    assert read_output(dfs, f"{dfs_folder}/out") == [("ONE", "?!")]


def test_requirements_that_cannot_be_installed_fail_the_job_with_what_pip_said(operator, dfs_folder):
    job = operator.apply(
        WORD_COUNT, ["/in"], f"{dfs_folder}/out", requirements="--no-index\nnowhere-at-all\n"
    )
    worker = job.worker("a")

    assert "No matching distribution found for nowhere-at-all" in job.fails()
    assert worker.exit_code() == 1


def test_suspending_frees_the_workers_and_keeps_finished_steps(operator, dev, dfs, dfs_folder, gates):
    code = """
    from kubereduce import Step, Sum

    def words(offset, line):
        task.count("lines")
        for word in line.split():
            yield word, 1

    def by_count(word, count):
        print("second step on", POD)
        gate("second")
        yield count, 1

    steps = [Step(mapper=words, reducer=Sum), Step(mapper=by_count, reducer=Sum)]
    """
    dfs.pipe_file(f"{dfs_folder}/in.txt", b"a b a\nc a b\nd\n")
    job = operator.apply(gates.code(code), [f"{dfs_folder}/in.txt"], f"{dfs_folder}/out", params=gates.params)
    first = job.worker("a")
    command = [sys.executable, "-m", "kubereduce", "job", "logs", "-f", job.name]
    with subprocess.Popen(command, env=dev.env, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert follower.stdout.readline() == "[step 2 map 0] second step on a\n"
            wait_for(lambda: not list(first.folder.rglob("map-0-*")), "the first step's map output to go")

            assert job.sync(suspend=True).phase == "Suspended"
            assert first.exit_code() == 0
            dfs.rm(f"{dfs_folder}/in.txt")
            gates.open("second")
            job.sync(suspend=False)
            job.worker("b")
            assert job.completes().counters == {"lines": 3}
            assert follower.stdout.read() == "[step 2 map 0] second step on b\n" * 4
        finally:
            follower.kill()
    assert read_output(dfs, f"{dfs_folder}/out") == [("1", "2"), ("2", "1"), ("3", "1")]
    assert {each.worker for each in job.history().attempts if each.step == 0 and each.kind == "map"} == {"a"}
