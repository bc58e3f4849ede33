"""Runs the real command in a folder of its own, and checks that it leaves nothing behind."""

import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

import psutil

WORD_COUNT = """
    def mapper(offset, line):
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        yield word, sum(counts)
"""
COUNTS = "a\t2\nb\t1\nc\t1\n"


class Desk:
    def __init__(self, root):
        self.folder, self.scratch = root / "desk", root / "scratch"
        self.folder.mkdir()
        self.scratch.mkdir()
        self.env = {**os.environ, "TMPDIR": str(self.scratch), "KUBEREDUCE_TEST_DESK": str(root)}
        self.write("in.txt", "a b\na c\n")
        self.write("job.py", WORD_COUNT)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def start(self, *arguments, program=("-m", "kubereduce", "run"), **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [sys.executable, *program, *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes)

    def run(self, *arguments, code=None, typed="", **how):
        if code:
            self.write("job.py", code)
        process = self.start(*arguments, **how)
        stdout, stderr = process.communicate(typed)
        assert self.litter() == []
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def litter(self):
        return [*self.scratch.iterdir(), *self.folder.glob(".*")]

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("KUBEREDUCE_TEST_DESK") == self.env["KUBEREDUCE_TEST_DESK"]:
                    found.append(process)
        return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
