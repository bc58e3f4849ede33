"""Times Streaming jobs beside `mapper | sort | reducer`, and mrjob scripts beside mrjob's local runner.

Usage: streaming.py [shell|mrjob] [--megabytes N] [--only WORKLOAD...] [--repeats N]

Each time is the whole process. All contestants of a workload must give the same lines.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from compare import CORES, HERE, KUBEREDUCE, fingerprint, make_data

WORDS, ADD = (shlex.quote(str(HERE.parent / "examples/streaming" / name)) for name in ("words.sh", "add.sh"))
CENTS = """awk -F, '{ printf "%s\\t%d\\n", $1, $4 * 100 + 0.5 }'"""
MRJOB_SHARE = 16  # it is slow, so it gets a sixteenth of the input

# The input, the mapper and the reducer.
COMMANDS = {
    "wordcount": ("text", WORDS, ADD),
    "aggregate": ("visits", CENTS, ADD),
    "sort": ("records", "cat", "cat"),
}

Contestants = dict[str, list[str | Path]]


def shell_contestants(workload: str, data: Path, out: Path) -> Contestants:
    folder, mapper, reducer = COMMANDS[workload]
    ours = [KUBEREDUCE, "run", "--mapper", mapper, "--reducer", reducer, data / folder, "-o", out]

    def pipeline(sort: str) -> list[str | Path]:
        line = f'mkdir "$2"; cat "$1"/* | {mapper} | {sort} | {reducer} > "$2/part-00000"'
        return ["sh", "-c", line, "sh", data / folder, out]

    return {
        "ours": ours,
        "ours, a reducer a core": [*ours, "--reducers", str(CORES)],
        "shell": pipeline("sort"),
        "shell, sort -S 1G": pipeline(f"sort -S 1G --parallel={CORES}"),
    }


def mrjob_contestants(workload: str, data: Path, out: Path) -> Contestants:
    if workload == "wordcount":  # mrjob's own example, with its default protocols
        script, options = Path(find_spec("mrjob").origin).parent / "examples/mr_word_freq_count.py", []
    else:
        script, options = HERE / "mrjob_jobs.py", ["--workload", workload]
    source = data / COMMANDS[workload][0]
    local = ["--no-conf", "-r", "local", "--num-cores", str(CORES), "--no-bootstrap-mrjob"]
    return {
        "ours": [KUBEREDUCE, "run", script, source, "-o", out, "--", *options],
        "mrjob": [sys.executable, script, *local, *options, source, "--output-dir", out],
    }


def measure(command: list[str | Path], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    started = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - started


def compare(title: str, workload: str, contestants: Contestants, out: Path, repeats: int) -> None:
    times, outputs = {}, {}
    for name, command in contestants.items():
        times[name] = min(measure(command, out) for _ in range(repeats))
        outputs[name] = fingerprint(workload, out)
    if len(set(outputs.values())) > 1:
        sys.exit(f"the outputs of {title} differ: {outputs}")
    best = min(seconds for name, seconds in times.items() if not name.startswith("ours"))
    leads = ", ".join(f"{best / seconds:.2f}x" for name, seconds in times.items() if name.startswith("ours"))
    print(f"{title:26}", *(f"{name} {seconds:.2f} s |" for name, seconds in times.items()), leads, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", choices=["shell", "mrjob"])
    parser.add_argument("--megabytes", type=int, default=512)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "kubereduce-benchmarks")
    args = parser.parse_args()
    suites = {
        "shell": (shell_contestants, args.megabytes),
        "mrjob": (mrjob_contestants, max(args.megabytes // MRJOB_SHARE, 1)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        for suite in [args.suite] if args.suite else suites:
            contestants, megabytes = suites[suite]
            data = make_data(args.data, megabytes)
            for workload in args.only:
                compare(
                    f"{suite} {workload} {megabytes} MB",
                    workload,
                    contestants(workload, data, out),
                    out,
                    args.repeats,
                )


if __name__ == "__main__":
    main()
