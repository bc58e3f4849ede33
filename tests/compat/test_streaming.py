"""Hadoop Streaming's lines, environment and counters, and commands that behave badly."""

import gzip
import os
import random
import subprocess

import pytest

from kubereduce import JobFailed, run

WORDS = """awk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'"""
ADD = """awk -F'\\t' '$1 != k {if (NR > 1) print k "\\t" n; k = $1; n = 0} {n += $2} END {print k "\\t" n}'"""
MANY_LINES = b"0123456789abcdef\n" * 300_000  # more than the pipes hold


@pytest.mark.parametrize(
    "options",
    [{}, {"combiner": ADD}, {"reducers": 3, "split_size": "100Ki"}, {"memory": "8Mi", "combiner": ADD}],
)
def test_gives_what_a_shell_pipeline_gives(streaming, options):
    rng = random.Random(1)
    text = "".join(f"w{rng.randrange(30)} x{rng.randrange(20_000)} é\n" for _ in range(30_000)).encode()
    shell = subprocess.check_output(
        f"{WORDS} | sort | {ADD}", shell=True, input=text, env={**os.environ, "LC_ALL": "C"}
    )
    parts = streaming(text, mapper=WORDS, reducer=ADD, **options)
    assert len(parts) == options.get("reducers", 1)
    assert all(part.splitlines() == sorted(part.splitlines()) for part in parts)
    assert sorted(b"".join(parts).splitlines()) == shell.splitlines()


def test_lines_pass_unchanged_sorted_by_key_alone(streaming):
    lines = [b"\xff\xfe\tz", b"b\t2", b"no tab", b"b\t1\tmore", b"", b"a\0b\t", b"\tno key", b"\xc3\t\x80"]
    by_key = sorted(lines, key=lambda line: line.split(b"\t")[0])
    assert streaming(b"x\n" + b"\n".join(lines), mapper="sed 1d", reducer="cat") == [
        b"\n".join(by_key) + b"\n"
    ]


def test_a_line_longer_than_the_pipes_and_a_last_line_with_no_end(streaming):
    line = b"k\t" + b"v" * 3_000_000
    assert streaming(line, mapper="tr -d '\\n'", reducer="cat") == [line + b"\n"]


def test_input_is_read_as_text_files_are_saved(streaming):
    assert streaming(b"\xef\xbb\xbfb\r\na\r\n", mapper="cat") == [b"a\nb\n"]
    assert streaming("é\n".encode("utf-16"), mapper="cat", encoding="utf-16") == ["é\n".encode()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mapper": "cat"}, b"a\nb\n"),
        ({"reducer": "cat -n"}, b"     1\ta\n     2\tb\n"),
        ({"mapper": "cat", "reducer": "org.apache.hadoop.mapred.lib.IdentityReducer"}, b"a\nb\n"),
        ({"mapper": "cat", "reducer": "NONE"}, b"b\na\n"),
        ({"mapper": "cat", "reducer": "false", "settings": {"mapred.reduce.tasks": 0}}, b"b\na\n"),
    ],
)
def test_a_job_sorts_unless_it_has_no_reducers(streaming, options, expected):
    assert streaming(b"b\na\n", **options) == [expected]


def test_a_reducer_with_no_input_gives_no_output(streaming):
    parts = streaming(b"a\n", mapper=WORDS, reducer=ADD, settings={"mapreduce.job.reduces": 3})
    assert sorted(parts) == [b"", b"", b"a\t1\n"]


def test_each_file_has_its_own_environment(tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"3\n"))
    result = run(
        None,
        tmp_path,
        mapper='printf "%s\\t%s\\n" $mapreduce_map_input_file "$(wc -l) $map_input_file $mapred_task_is_map"',
        reducer='sed "s/$/ $mapreduce_task_ismap $mapreduce_task_partition $my_own_name $OTHER/"',
        settings={"my.own-name": "x"},
        env={"OTHER": "y"},
        debug=True,
    )
    a, b = f"file://{tmp_path}/a.txt", f"file://{tmp_path}/b.txt.gz"
    assert list(result) == [(a, f"2 {a} true false 0 x y"), (b, f"1 {b} true false 0 x y")]


def test_counters_and_messages(desk):
    mapper = """awk '{print "reporter:counter:Lines,seen,2\\nreporter:status:busy" > "/dev/stderr"}'"""
    last_words = "printf 'reporter:counter:broken\\nreporter:counter:Lines,seen,-1' >&2"
    done = desk.run("--mapper", f"{mapper}; {last_words}", "in.txt")
    assert done.returncode == 0
    assert "reporter:counter:broken" in done.stderr
    assert "busy" not in done.stderr
    result = run(None, desk.folder / "in.txt", mapper=f"{mapper}; {last_words}", debug=True)
    assert result.counters == {"Lines.seen": 3}


def test_run_gives_pairs_of_strings(tmp_path):
    (tmp_path / "in.txt").write_bytes(b"a\t1\t2\nb\n\xff\tx\n")
    assert list(run(None, tmp_path, mapper="cat", debug=True)) == [
        ("a", "1\t2"),
        ("b", None),
        ("\udcff", "x"),
    ]


def test_other_output_formats_get_keys_and_values(streaming):
    assert streaming(b"a\t1\n", mapper="cat", output_format="jsonl") == [b'{"key": "a", "value": "1"}\n']


def test_a_shipped_script_runs_by_name_even_if_it_is_not_executable(desk):
    desk.write("bin/map.sh", "#!/bin/sh\ntr ' ' '\\n'\n")
    desk.write("bin/reduce.sh", "#!/bin/sh\nuniq -c | awk '{print $2 \"\\t\" $1}'\n").chmod(0o755)
    files = ["--file", "bin/map.sh", "--file", "bin/reduce.sh"]
    done = desk.run("--mapper", "map.sh", "--reducer", "reduce.sh", *files, "in.txt")
    assert done.stdout == "a\t2\nb\t1\nc\t1\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mapper": "echo why >&2; exit 3"}, r"mapper of step 1, on .*in.txt, .* status 3\.\n.*\nwhy"),
        ({"mapper": "cat", "reducer": "cat; exit 1"}, "reducer of step 1 .* status 1"),
        ({"mapper": "cat", "combiner": "exit 2", "reducer": "cat"}, "combiner of step 1 .* status 2"),
        ({"mapper": "(head -1; exit 4) | cat"}, "status 4"),
        ({"mapper": "cat", "reducer": "cat | (head -1; exit 5) | cat"}, "status 5"),
        ({"mapper": "cat; exit 141"}, "status 141"),
        ({"mapper": "cat; kill -9 $$"}, "signal 9"),
        ({"mapper": "no-such-command"}, "--file"),
        ({"mapper": "no-such-command", "settings": {"stream.non.zero.exit.is.failure": "false"}}, "127"),
        ({"mapper": "cat", "combiner": "sed s/^/x/", "reducer": "cat"}, "must yield the key"),
        ({"mapper": "cat", "reducer": "aggregate"}, "aggregate is Java"),
        ({"mapper": "cat", "format": "csv"}, "--format cannot be csv"),
        ({"mapper": "cat", "args": ["more.txt"]}, "more.txt"),
    ],
)
def test_a_failure_is_named_and_publishes_nothing(streaming, tmp_path, options, message):
    with pytest.raises(JobFailed, match=message):
        streaming(MANY_LINES, **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("mapper", "status"),
    [
        ("(cat; exit 3) | sort | head -1", 3),
        ("{ (cat; exit 3) | sort | head -1; } | cat", 3),
        ("sort | head -1 && echo more", 141),
    ],
)
def test_head_hides_no_failure_and_skips_no_command(streaming, mapper, status):
    with pytest.raises(JobFailed, match=f"exited with status {status}"):
        streaming(MANY_LINES, mapper=mapper)


def test_a_status_can_be_ignored(streaming):
    assert streaming(b"a\n", mapper="grep b", settings={"stream.non.zero.exit.is.failure": "false"}) == [b""]


@pytest.mark.parametrize(
    ("data", "mapper", "pairs"),
    [(MANY_LINES, "head -2", 2), (b"a\n", "true", 0), (MANY_LINES, "cat | head -2", 2)],
    ids="abc",
)
def test_a_command_that_stops_reading_is_noticed(tmp_path, capsys, data, mapper, pairs):
    (tmp_path / "in.txt").write_bytes(data)
    result = run(None, tmp_path, mapper=mapper, debug=True)
    assert len(list(result)) == pairs
    assert result.counters == {"streaming.commands_that_left_input_unread": 1}
    assert f"left input unread: `{mapper}`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mapper", "output"),
    [
        ("head -c 5000000 /dev/zero >&2; wc -l", b"300000\n"),
        ("yes | head -2000000 | tee /dev/stderr | sed -n '$='; cat >/dev/null", b"2000000\n"),
        ("exec cat >/dev/null 2>&1", b""),
    ],
)
def test_no_pipe_stalls_a_command(streaming, mapper, output):
    assert streaming(MANY_LINES, mapper=mapper) == [output]


def test_a_repeated_key_that_is_not_utf8_survives_combining_and_spills(streaming):
    data = b"".join(b"\xff%d\t\xfe\n" % (i % 50) for i in range(20_000))
    parts = streaming(data, mapper="cat", combiner="cat", reducer="cat", reducers=2, memory="1Mi")
    assert sorted(b"".join(parts).splitlines()) == sorted(data.splitlines())
