"""`kubereduce run`, as people type it."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from kubereduce.cli import main
from kubereduce.cli.options import parse_job
from kubereduce.cli.run import command
from kubereduce.request import build_spec
from tests.local.running import COUNTS, WORD_COUNT


def test_the_result_is_printed_and_the_rest_goes_to_standard_error(desk):
    code = """
        import os
        from kubereduce import Sum, task

        def mapper(offset, line):
            print("from Python", end="")
            os.system("echo from a command")
            task.count("lines")
            yield from ((word, 1) for word in line.split())

        reducer = Sum

        if __name__ == "__main__":
            raise SystemExit("not a task's business")
    """
    done = desk.run("job.py", "in.txt", code=code)
    assert (done.returncode, done.stdout) == (0, COUNTS)
    assert done.stderr.count("from Python") == done.stderr.count("from a command") == 2
    assert "read 2 records (8 B), wrote 3 records (12 B).\n  lines: 2\n" in done.stderr
    assert "Retried" not in done.stderr


def test_an_output_folder_is_replaced_only_when_asked(desk):
    assert desk.run("job.py", "in.txt", "-o", "out").stdout == ""
    refused = desk.run("job.py", "in.txt", "-o", "out")
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert (desk.folder / "out/part-00000").read_text() == COUNTS
    desk.write("in.txt", "z\n")
    assert desk.run("job.py", "in.txt", "-o", "out", "--overwrite").returncode == 0
    assert (desk.folder / "out/part-00000").read_text() == "z\t1\n"


def test_printed_csv_has_one_header(desk):
    lines = desk.run("job.py", "in.txt", "--output-format", "csv", "--reducers", "8").stdout.splitlines()
    assert [line.replace('"', "") for line in [lines[0], *sorted(lines[1:])]] == [
        "key,value",
        "a,2",
        "b,1",
        "c,1",
    ]


def test_a_reader_that_leaves_early_is_no_error(desk):
    desk.write("in.txt", "".join(f"word{number}\n" for number in range(50_000)))
    with desk.start("job.py", "in.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read().startswith("Done in")
    assert process.returncode == 0


def test_a_daemon_with_its_standard_streams_closed_can_run_a_job(desk):
    desk.write("job.py", WORD_COUNT + "\n    print('loaded')\n")
    script = '"$0" -m kubereduce run job.py in.txt -o out <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, sys.executable], cwd=desk.folder, check=True)
    assert (desk.folder / "out/part-00000").read_text() == COUNTS


def test_the_job_gets_params_environment_and_the_users_directory(desk):
    code = """
        import os, pathlib, pyarrow
        from kubereduce import task
        SEEN = [task.params["p"], os.environ["E"], pathlib.Path("side.txt").read_text(), pyarrow.cpu_count()]

        def mapper(offset, line):
            yield None, SEEN
    """
    desk.write("side.txt", "beside")
    desk.write("random.py", "raise SystemExit('a file in the current directory hid the standard library')")
    desk.write("jobs/job.py", code)
    program = ("-P", "-m", "kubereduce", "run")
    done = desk.run("jobs/job.py", "in.txt", "--param", "p=a=b", "--env", "E=é", program=program)
    assert done.stdout.splitlines()[0] == '["a=b", "é", "beside", 1]'


def test_shipped_files_are_the_working_directory_and_can_be_imported(desk):
    code = """
        import os, helper

        def mapper(offset, line):
            yield helper.NAME, [open("words/stop.txt").read(), os.path.exists("in.txt")]
    """
    desk.write("lib/helper.py", "NAME = 'helped'")
    desk.write("words/stop.txt", "the")
    url = f"file://{desk.folder}/words"
    done = desk.run("job.py", "in.txt", "--file", "lib/helper.py", "--file", url, code=code)
    assert done.stdout.splitlines()[0] == 'helped\t["the", false]'


def test_a_glob_works_in_a_directory_whose_name_looks_like_one(desk):
    desk.write("data [1]/in.txt", "a b\na c\n")
    desk.folder /= "data [1]"
    assert desk.run("../job.py", "*.txt").stdout == COUNTS


def test_debug_stops_at_a_breakpoint(desk):
    code = """
        def mapper(offset, line):
            if offset == 0:
                breakpoint()
            yield line, None
    """
    done = desk.run("job.py", "in.txt", "--debug", code=code, typed="p line.upper()\ncontinue\n")
    assert (done.returncode, done.stdout) == (0, "a b\na c\n")
    assert "'A B'" in done.stderr


def test_the_report_is_written_for_a_failed_job_too(desk):
    done = desk.run("job.py", "in.txt", "--report", "report.html", code="def mapper(offset, line): 1 / 0")
    assert (done.returncode, done.stderr.count("ZeroDivisionError")) == (1, 1)
    assert "ZeroDivisionError" in (desk.folder / "report.html").read_text()


def test_a_terminal_gets_a_progress_bar(desk):
    code = """
        import os, time

        def mapper(offset, line):
            while not os.path.exists("go"):
                time.sleep(0.02)
            yield line, 1
    """
    desk.write("job.py", code)
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "rows", "24", "cols", "80"], stdin=terminal, check=True)
    with desk.start("job.py", "in.txt", "--workers", "1", stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"map 0/1" not in shown:
            shown += os.read(screen, 4096)
        desk.write("go", "")
        with suppress(OSError):  # Linux's way to say that the other end is closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert (process.returncode, b"%|" in shown, b"\rDone in" in shown) == (0, True, True)


def test_the_parent_imports_nothing_heavy(desk):
    script = """
        import sys
        from kubereduce.cli import main
        main(["run", "job.py", "in.txt"], standalone_mode=False)
        print(sys.modules.keys() & {"pyarrow", "numpy", "grpc", "fsspec", "tqdm", "matplotlib"})
    """
    desk.write("script.py", script)
    assert desk.run(program=["script.py"], code=WORD_COUNT).stdout == COUNTS + "set()\n"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "at least one input"),
        ("job.py", 2, "at least one input"),
        ("job.py in.txt --encoding utf-9", 2, "--encoding: 'utf-9' is unknown"),
        ("job.py in.txt --encoding hex", 2, "--encoding: 'hex' is unknown"),
        ("job.py in.txt --memory lots", 2, "--memory: 'lots' is not a size"),
        ("job.py in.txt --memory 512", 2, "--memory: 512 bytes is too little"),
        ("job.py in.txt --split-size 0", 2, "--split-size: '0' is not a size"),
        ("job.py in.txt --workers 0", 2, "--workers"),
        ("job.py in.txt --reducers 10001", 2, "--reducers"),
        ("job.py in.txt --format xml", 2, "--format"),
        ("job.py in.txt --param k", 2, "NAME=VALUE"),
        ("job.py in.txt --delimiter ;;", 2, "--delimiter"),
        ("job.py in.txt --output-format parquet", 2, "give -o"),
        ("job.py in.txt --partition-by day", 2, "give -o"),
        ("job.py in.txt --report no/such/page.html", 2, "--report"),
        ("job.py in.txt --file in.txt --file old/in.txt", 2, "2 are named in.txt"),
        ("job.py in.txt --file absent.txt", 1, "absent.txt does not exist"),
        ("absent.py in.txt", 1, "absent.py does not exist"),
        ("job.py absent.txt", 1, "absent.txt"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(desk, monkeypatch, arguments, status, words):
    monkeypatch.chdir(desk.folder)
    result = CliRunner().invoke(main, ["run", *arguments.split()])
    assert (result.exit_code, result.stdout) == (status, "")
    assert words in result.stderr


def spec_of(*arguments):
    given = command.make_context("run", list(arguments)).params
    del given["debug"], given["report"]
    job, inputs, output, options = parse_job(**given)
    return build_spec(job, inputs, output, **options)


def test_streaming_options_fill_the_spec():
    spec = spec_of("--mapper", "cut -f1", "--reducer", "uniq -c", "-Da.b=c", "/in", "s3://b/k", "-o", "/out")
    assert (spec.code.streaming.mapper, spec.code.streaming.reducer) == ("cut -f1", "uniq -c")
    assert (spec.input.paths, spec.settings) == (["/in", "s3://b/k"], {"a.b": "c"})


def test_what_follows_two_dashes_belongs_to_the_job():
    spec = spec_of(__file__, "/in", "-o", "/out", "--delimiter", r"\t", "--", "--workers", "-o", "x")
    assert (spec.args, spec.input.paths, spec.delimiter) == (["--workers", "-o", "x"], ["/in"], "\t")
