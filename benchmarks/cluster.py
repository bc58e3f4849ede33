"""Jobs on the lab: against a local run and a bare pod, with faults, and by locality.

tests/lab/kubelab exec .venv/bin/python -m benchmarks.cluster throughput latency faults
tests/lab/kubelab exec .venv/bin/python -m benchmarks.cluster locality
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click

from benchmarks import make_data
from benchmarks.cluster_lab import Bench, cluster, lab, link_bytes, running_seconds
from kubereduce.sizes import MIB, format_size
from tests.e2e.sites import wait_for

JOBS = Path(__file__).parent / "jobs"
WORD_COUNT = (JOBS / "wordcount.py").read_text()
SLEEPER = """
import os, time
from kubereduce import Sum, task

SLOW = task.params.get("slow") and os.environ["POD_NAME"].split("-")[-2] == "0"

def mapper(offset, line):
    time.sleep(1 if SLOW else 0.1)
    yield line[-1], 1

reducer = Sum
"""
# Given the name of a file in place of the file, it reads the same bytes, but nobody knows where they are.
READER = """
from kubereduce import Sum, task

def mapper(path, data):
    if data.startswith(b"dfs://"):
        with task.open(data.decode(), "rb") as file:
            data = file.read()
    yield "bytes", len(data)

reducer = Sum
"""
LOCALITY_CHUNK = 16 * MIB


def ten_lines(bench: Bench, name: str) -> str:
    (bench.folder / name).write_text("one two three\n" * 10)
    return bench.put(bench.folder / name)


def throughput(bench: Bench, megabytes: int) -> None:
    """A worker for each core of this machine, since they all share it."""
    inputs = Path(tempfile.gettempdir()) / f"kubereduce-benchmarks/{megabytes}"  # where compare.py keeps them
    if not (inputs / "tiny").exists():
        make_data.main(inputs, megabytes)
    for job, data in (("wordcount", "text"), ("aggregate", "visits"), ("sort", "records")):
        source, output = inputs / data, bench.folder / f"{job}-output"
        os.sync()
        began = time.monotonic()
        command = [sys.executable, "-m", "kubereduce", "run", JOBS / f"{job}.py", source, "-o", output]
        subprocess.run(command, check=True, capture_output=True)
        local = time.monotonic() - began
        stored = bench.put(source)
        name = bench.start((JOBS / f"{job}.py").read_text(), stored, workers=os.cpu_count())
        seconds = running_seconds(bench.finish(name))
        lines = sorted(line for part in output.glob("part-*") for line in part.read_bytes().splitlines())
        # The last digits of float sums depend on the splits.
        rounded = (lambda line: line.partition(b"\t")[0]) if job == "aggregate" else bytes
        assert list(map(rounded, bench.output(name))) == list(map(rounded, lines)), f"{job}: outputs differ"
        bench.fs("rm", "-r", "--skip-trash", stored, f"{bench.root}/{name}")
        print(f"{job}, {megabytes} MB: local {local:.1f} s, cluster {seconds:.1f} s, {seconds / local:.2f}x")


def latency(bench: Bench, rounds: int) -> None:
    path, pods, jobs = ten_lines(bench, "latency.txt"), [], []
    for _ in range(rounds):
        began = time.monotonic()
        pod = bench.bare_pod("python", "-c", "pass")
        pods.append(bench.seconds_until(f"pods/{pod}", "Succeeded", began))
        bench.site.delete_pod(pod)
        began = time.monotonic()
        name = bench.start(WORD_COUNT, path)
        jobs.append(bench.seconds_until(f"mapreducejobs/{name}", "Complete", began))
        bench.finish(name)
    bare, job = statistics.median(pods), statistics.median(jobs)
    print(f"ten lines, median of {rounds}: bare pod {bare:.1f} s, job {job:.1f} s, {job - bare:+.1f} s")


def faults(bench: Bench, seconds: int) -> None:
    """The mapper sleeps for `seconds` in all, so the survivors gain nothing from a freed core."""
    (bench.folder / "sleep.txt").write_text("".join(f"{number:09d}\n" for number in range(10 * seconds)))
    path, times = bench.put(bench.folder / "sleep.txt"), {}
    for fault in ("none", "killed", "slow"):
        params = {"slow": "yes"} if fault == "slow" else {}
        name = bench.start(SLEEPER, path, workers=4, splitSize=100, params=params)
        if fault == "killed":
            wait_for("half the maps", partial(half_mapped, bench, name))
            bench.site.delete_pod(bench.site.pods("worker", job=name)[0]["metadata"]["name"], grace_seconds=0)
        times[fault] = running_seconds(bench.finish(name))
        assert bench.output(name) == [f"{digit}\t{seconds}".encode() for digit in range(10)]
        print(f"four workers, fault {fault}: {times[fault]:.1f} s, {times[fault] / times['none']:.2f}x")


def half_mapped(bench: Bench, name: str) -> bool:
    maps = bench.site.job(name).get("status", {}).get("maps", {})
    return bool(0 < maps.get("total", 0) <= 2 * maps.get("done", 0))


def locality(bench: Bench, megabytes: int, nodes: int, rates: list[str]) -> None:
    count = max(1, megabytes * 10**6 // LOCALITY_CHUNK)
    data, names = bench.folder / "data", bench.folder / "names"
    data.mkdir()
    names.mkdir()
    for number in range(count):
        (data / f"{number:05d}").write_bytes(os.urandom(LOCALITY_CHUNK))
        (names / f"{number:05d}").write_text(f"dfs://{bench.root}/data/{number:05d}")
    paths, size = {"pinned": bench.put(data), "blind": bench.put(names)}, count * LOCALITY_CHUNK
    copies = bench.site.get("dfsclusters/dfs")["spec"]["replication"]
    try:
        for rate in rates:
            lab("limit", rate)
            for way, path in paths.items():
                before = link_bytes()
                name = bench.start(READER, path, "file", workers=nodes, splitSize=1)
                history = bench.finish(name)
                moved = link_bytes() - before
                assert bench.output(name) == [f"bytes\t{size}".encode()]
                read = history.summary.locality
                print(
                    f"{nodes} nodes, {copies} copies, {rate}, {way}: {running_seconds(history):.1f} s; "
                    f"status says {read.get('node', 0) / sum(read.values()):.1%} "
                    f"node-local; the links carried {format_size(moved)}, {moved / size:.1%} of the input"
                )
    finally:
        lab("limit", "off")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["throughput", "latency", "faults", "locality"]))
@click.option("--megabytes", default=1024, help="Input of throughput and locality.")
@click.option("--rounds", default=5, help="Of latency.")
@click.option("--seconds", default=160, help="Sleep in all the map tasks of faults.")
@click.option("--rate", "rates", multiple=True, default=["1gbit", "100mbit"], help="Link caps for locality.")
@click.option("--copies", multiple=True, default=[1, 3], help="Replication for locality.")
def main(parts: list[str], rates: list[str], copies: list[int], **sizes: int) -> None:
    runs = {
        "throughput": lambda bench: throughput(bench, sizes["megabytes"]),
        "latency": lambda bench: latency(bench, sizes["rounds"]),
        "faults": lambda bench: faults(bench, sizes["seconds"]),
    }
    if chosen := [runs[part] for part in parts if part in runs]:
        with cluster() as bench:
            for run in chosen:
                run(bench)
    if "locality" in parts:
        nodes = len(json.loads(lab("traffic")))
        for replication in copies:
            with cluster(
                replication=replication, chunkSize=LOCALITY_CHUNK, chunkservers={"replicas": nodes}
            ) as bench:
                locality(bench, sizes["megabytes"], nodes, list(rates))


if __name__ == "__main__":
    main()
