"""Errors, crashes, memory and signals in a local run."""

import signal
import stat

import pytest

from tests.local.running import wait_until

COUNTING_TRIES = """
    import ctypes, os

    def mapper(offset, line):
        with open("tries", "a") as file:
            file.write("x")
        if os.path.getsize("tries") <= {failures}:
            {failure}
        yield line, None
"""


def run_failing(desk, failure, failures, *options):
    desk.write("in.txt", "line\n")
    code = COUNTING_TRIES.format(failure=failure, failures=failures)
    done = desk.run("job.py", "in.txt", "--workers", "1", *options, code=code)
    return done, len((desk.folder / "tries").read_text())


def test_an_error_is_shown_once_after_max_attempts_and_nothing_is_written(desk):
    done, tries = run_failing(desk, "raise ValueError('no good')", 99, "-o", "out")
    assert (done.returncode, tries, done.stderr.count("ValueError: no good")) == (1, 3, 1)
    assert "in.txt" in done.stderr
    assert "services/kubereduce" not in done.stderr
    assert not (desk.folder / "out").exists()


def test_a_crash_costs_one_attempt(desk):
    done, tries = run_failing(desk, "os._exit(7)", 2)
    assert (done.returncode, done.stdout, tries) == (0, "line\n", 3)
    assert "Retried 2 failed attempts" in done.stderr


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("ctypes.string_at(0)", ["crashed", "SIGSEGV", 'job.py", line 8 in mapper', "in.txt from offset 0"]),
        ("os.kill(os.getpid(), 9)", ["memory"]),
        ("os._exit(7)", ["crashed", "exited with status 7"]),
        ("os.fork() and os._exit(7); __import__('time').sleep(999)", ["exited with status 7"]),
        (
            "hog = b'x' * 350 * 2**20; __import__('time').sleep(999)",
            ["ran out of memory", "--memory 16.0 MiB"],
        ),
    ],
)
def test_the_message_says_how_a_process_died(desk, failure, words):
    done, tries = run_failing(desk, failure, 99, "--max-attempts", "1", "--memory", "16Mi")
    assert (done.returncode, tries) == (1, 1)
    assert [word for word in words if word not in done.stderr] == []
    wait_until(lambda: not desk.processes())


def start_stuck(desk, *options):
    code = """
        import re, subprocess, tempfile

        def mapper(offset, line):
            yield line, 1

        def reducer(line, ones):
            subprocess.Popen(["sleep", "999"])
            tempfile.mkstemp()
            open("stuck", "w").close()
            re.match("(a+)+b", "a" * 99)  # holds the interpreter lock for ever
    """
    desk.write("job.py", code)
    process = desk.start("job.py", "in.txt", "-o", "out", *options)
    wait_until((desk.folder / "stuck").exists)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_process_file_or_output(desk, number):
    # A shell's background jobs and nohup ignore some of these, and children inherit that.
    earlier = signal.signal(number, signal.SIG_DFL)
    process = start_stuck(desk)
    signal.signal(number, earlier)
    (scratch,) = desk.scratch.iterdir()
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    process.send_signal(number)
    _, stderr = process.communicate()
    assert (process.returncode, "Traceback" in stderr) == (128 + number, False)
    assert (desk.litter(), (desk.folder / "out").exists()) == ([], False)
    wait_until(lambda: not desk.processes())


def test_nothing_outlives_kill_9(desk):
    with start_stuck(desk) as process:
        assert any(each.name() == "sleep" for each in desk.processes())
        process.kill()
    wait_until(lambda: not desk.processes() and not any(desk.scratch.iterdir()))
    assert not (desk.folder / "out").exists()
