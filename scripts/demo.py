"""`make demo`: word count on the embedded file system, through the commands that a user types."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

KUBEREDUCE = [sys.executable, "-m", "kubereduce"]
JOB = """\
import re

from kubereduce import Sum


def mapper(offset, line):
    for word in re.findall(r"[A-Za-z]+", line):
        yield word, 1


reducer = Sum
"""


def step(title: str) -> None:
    print(f"\n== {title}", flush=True)


def kubereduce(command: str, capture: bool = False) -> str:
    print(f"$ kubereduce {command}", flush=True)
    stdout = subprocess.PIPE if capture else None
    run = subprocess.run([*KUBEREDUCE, *shlex.split(command)], stdout=stdout, encoding="utf-8")
    if run.returncode:
        sys.exit(run.returncode)
    return run.stdout


@contextmanager
def file_system() -> Iterator[None]:
    command = "dev dfs --chunk-size 64Ki"
    print(f"$ kubereduce {command} &", flush=True)
    with subprocess.Popen([*KUBEREDUCE, *command.split()], stdout=subprocess.PIPE, text=True) as dev:
        try:
            assert dev.stdout
            print(dev.stdout.readline() or sys.exit(dev.wait()), end="")
            os.environ["KUBEREDUCE_DFS"] = str(Path("dfs").resolve())
            yield
        finally:
            dev.terminate()


def show_commonest_words() -> None:
    lines = kubereduce("fs cat '/counts/part-*'", capture=True).splitlines()
    counts = sorted(((int(count), word) for word, count in map(str.split, lines)), reverse=True)
    for count, word in counts[:10]:
        print(f"{count:>9,}  {word}")
    print(f"{sum(count for count, _ in counts):>9,}  words in all, {len(counts):,} of them distinct")


def show_racks() -> None:
    chunks = json.loads(kubereduce("fs stat --json /python/argparse.py", capture=True))["chunks"]
    for number, chunk in enumerate(chunks):
        copies = sorted(f"{copy['rack']}/{copy['node']}" for copy in chunk["replicas"])
        print(f"  chunk {number}:  {'  '.join(copies)}")
    kubereduce("fs df")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="kubereduce-demo-") as scratch, chdir(scratch):
        Path("python").mkdir()
        for module in Path(sysconfig.get_path("stdlib")).glob("[!_]*.py"):  # a job skips names with _
            shutil.copy(module, "python")
        Path("wordcount.py").write_text(JOB)
        step("Start a master, and four chunkservers on two racks")
        with file_system():
            step("Store the top-level modules of Python's standard library")
            kubereduce("fs put python /python")
            kubereduce("fs du /python")
            step("Count their words with wordcount.py")
            print(JOB)
            start = time.perf_counter()
            kubereduce("run wordcount.py dfs:///python -o dfs:///counts")
            step(f"The commonest words, after {time.perf_counter() - start:.1f} s")
            show_commonest_words()
            step("Each chunk has three copies, on both racks")
            show_racks()
    step("The servers are stopped, and their data is removed")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
