"""Unchanged mrjob scripts, against mrjob's own runner."""

import json
import subprocess
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from kubereduce import JobFailed, run
from kubereduce.kube.submission import prepare

EXAMPLES = Path(find_spec("mrjob").origin).parent / "examples"
POEMS = sorted((EXAMPLES / "docs-to-classify").glob("t*-milne*"))[:2]

EVERYTHING = """
    import os

    from mrjob.job import MRJob
    from mrjob.protocol import PickleProtocol
    from mrjob.step import MRStep


    class Base(MRJob):
        INTERNAL_PROTOCOL = PickleProtocol


    class Job(Base):
        FILES = ["side/one.txt#renamed.txt"]
        DIRS = ["side"]
        ARCHIVES = ["side.tar.gz#unpacked"]
        JOBCONF = {"my.name": "job", "mapreduce.job.reduces": 1}

        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--offset", type=int)
            self.add_file_arg("--more")

        def start(self):
            paths = ["renamed.txt", "side/one.txt", "unpacked/one.txt", self.options.more]
            self.weight = sum(int(open(path).read()) for path in paths) + self.options.offset

        def words(self, _, line):
            self.increment_counter("lines", "read")
            for word in line.split():
                yield word, {self.weight}

        def add(self, word, weights):
            yield (word, os.environ["my_name"]), sum(map(sum, weights))

        def finish(self):
            yield ("end", os.environ["my_name"], os.environ["WHO"]), 0

        def steps(self):
            return [
                MRStep(mapper_init=self.start, mapper=self.words, reducer=self.add),
                MRStep(reducer_final=self.finish, jobconf={"my.name": "step"}),
            ]


    if __name__ == "__main__":
        Job.run()
"""


def ours(script, inputs, output, args=(), **options):
    run(script, inputs, output, args=args, debug=True, **options)
    return [line for part in output.glob("part-*") for line in part.read_bytes().splitlines()]


def as_json(line):
    """Without the order of dicts and the last digits of sums, which follow the order of sets and values."""
    parts = [json.loads(part, parse_float=lambda text: round(float(text), 6)) for part in line.split(b"\t")]
    return json.dumps(parts, sort_keys=True)


@pytest.mark.parametrize(
    ("name", "runner", "args"),
    [
        ("mr_word_freq_count", "inline", []),
        ("mr_wc", "inline", []),
        ("mr_count_lines_by_file", "inline", []),
        ("mr_count_lines_right", "inline", []),
        ("mr_most_used_word", "inline", []),
        ("mr_most_used_word", "inline", ["--stop-words-file", __file__]),
        ("mr_next_word_stats", "inline", []),
        ("mr_log_sampler", "inline", ["--sample-size", "1000"]),
        ("mr_text_classifier", "inline", ["--min-df", "1", "--no-test-set"]),
        ("mr_grep", "local", ["-e", " a "]),
        ("mr_words_containing_u_freq_count", "local", []),
    ],
)
def test_mrjobs_examples_give_the_same_output(tmp_path, name, runner, args):
    script = EXAMPLES / f"{name}.py"
    command = [sys.executable, script, "--no-conf", "-r", runner, "--num-cores", "1", *args, *POEMS]
    theirs = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert theirs
    same = as_json if name == "mr_text_classifier" else bytes
    found = ours(script, POEMS, tmp_path / "out", args, reducers=2)
    assert sorted(map(same, found)) == sorted(map(same, theirs))


@pytest.fixture
def everything(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    desk.write("more.txt", "10")
    script = desk.write("code/everything.py", EVERYTHING)
    with tarfile.open(script.with_name("side.tar.gz"), "w:gz") as archive:
        archive.add(desk.write("code/side/one.txt", "1"), "one.txt")
    return script, ["--offset=-3", "--more", "more.txt", "--cmdenv", "WHO=me"]


@pytest.mark.parametrize("files", [[], ["job.py"]])
def test_files_options_settings_protocols_and_counters(everything, files):
    script, args = everything
    result = run(script, "in.txt", args=args, files=files, debug=True)
    assert dict(result) == {("a", "job"): 20, ("b", "job"): 10, ("c", "job"): 10, ("end", "step", "me"): 0}
    assert result.counters == {"lines.read": 2}


def test_submit_takes_the_scripts_files_along(everything):
    script, args = everything
    spec = prepare(script, "in.txt", None, {"args": args}).spec
    assert sorted(Path(path).name for path in spec.files) == ["more.txt", "one.txt", "side", "side.tar.gz"]


def test_a_module_can_be_the_job(desk):
    from mrjob.examples import mr_wc

    assert dict(run(mr_wc, desk.folder / "in.txt", debug=True)) == {"chars": 8, "lines": 2, "words": 4}


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("mr_boom", [], "Exception: BOOM"),
        ("mr_spark_wordcount", [], "SparkStep"),
        ("mr_spark_wordcount_script", [], "SparkScriptStep"),
        ("mr_jar_step_example", [], "JarStep"),
        ("mr_nick_nack", [], "HADOOP_OUTPUT_FORMAT"),
        ("mr_grep", [], "--expression"),
        ("mr_wc", ["--setup", "true"], "--setup is not supported"),
        ("mr_wc", ["other.txt"], "Inputs go before"),
        ("mr_wc", ["-D", "stream.map.output=rawbytes"], "stream.map.output"),
    ],
)
def test_what_cannot_be_honoured_is_named(name, args, message):
    with pytest.raises(JobFailed, match=message):
        run(EXAMPLES / f"{name}.py", POEMS, args=args, debug=True)


def script_with(desk, body, main="Job.run()"):
    source = (
        f"from mrjob.job import MRJob\nclass Job(MRJob):\n    {body}\nif __name__ == '__main__': {main}\n"
    )
    return desk.write("script.py", source)


def test_a_script_that_would_run_nothing_is_refused(desk):
    with pytest.raises(JobFailed, match=r"Job\.run\(\)"):
        run(script_with(desk, "def mapper(self, k, v): yield k, v", "pass"), POEMS, debug=True)


def test_a_filter_may_match_nothing_but_may_not_fail(desk):
    assert not list(
        run(script_with(desk, "def mapper_pre_filter(self): return 'grep @'"), POEMS[0], debug=True)
    )
    with pytest.raises(JobFailed, match="status 2"):
        run(script_with(desk, "def mapper_pre_filter(self): return 'grep [ '"), POEMS[0], debug=True)


def test_a_script_and_its_files_can_be_in_the_dfs(dfs, dfs_folder):
    for name in ("mr_most_used_word.py", "stop_words.txt"):
        dfs.put_file(str(EXAMPLES / name), f"{dfs_folder}/{name}")
    dfs.pipe_file(f"{dfs_folder}/in.txt", b"the the the owl owl cat\n")
    script, stop_words, text = (
        f"dfs://{dfs_folder}/{name}" for name in ("mr_most_used_word.py", "stop_words.txt", "in.txt")
    )
    assert list(run(script, text, files=[stop_words], workers=1)) == [(None, "owl")]
