"""Times `kubereduce run` beside its peers, and checks that all give the same output.

Usage: compare.py records|batch|shapes|scale [--megabytes N] [--only WORKLOAD...]

Each runs twice, and the second counts: for us the whole process, for a peer the job in a warm session.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

import polars as pl
from jobs.shapes import SHAPES
from peers import INPUTS

HERE = Path(__file__).resolve().parent
KUBEREDUCE = Path(sys.executable).with_name("kubereduce")
CORES = len(os.sched_getaffinity(0))
HEADLINE = ["wordcount", "aggregate", "sort", "index"]
PER_RECORD_PEERS = ["pyspark-rdd", "dask-bag"]
SUITES = {
    "records": (512, HEADLINE, PER_RECORD_PEERS),
    "batch": (1024, HEADLINE, ["spark-sql", "daft", "polars", "duckdb"]),
    "shapes": (128, list(SHAPES), PER_RECORD_PEERS),
    "scale": (200, HEADLINE, []),
}


def make_data(root: Path, megabytes: int, shapes: bool = False) -> Path:
    data = root / str(megabytes)
    if not (data / "tiny").exists():
        subprocess.run([sys.executable, HERE / "make_data.py", data, str(megabytes)], check=True)
    if shapes and not (data / "small-files").exists():
        subprocess.run([sys.executable, HERE / "make_shape_data.py", data], check=True)
    os.sync()  # so that writing it back is not charged to the first contestant
    return data


def our_jobs(suite: str, workload: str) -> dict[str, list[str | Path]]:
    if suite == "shapes":
        options = ["--param", f"shape={workload}", "--format", SHAPES[workload].format]
        return {"ours": [HERE / "jobs/shape.py", *options]}
    styles = {"ours": "_batch"} if suite == "batch" else {"ours": "", "ours, own sum": "_own_sum"}
    files = {name: HERE / f"jobs/{workload}{suffix}.py" for name, suffix in styles.items()}
    return {name: [file] for name, file in files.items() if file.exists()}


def time_ours(arguments: list[str | Path], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    subprocess.run([KUBEREDUCE, "run", *arguments, "-o", out], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def time_peer(peer: str, workload: str, data: Path, out: Path) -> float:
    command = [HERE / "isolated", sys.executable, HERE / "peers.py", peer, workload, data, out.parent]
    done = subprocess.run([*command, str(CORES), "2"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{peer} failed on {workload}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])["warm_s"]


def fingerprint(workload: str, out: Path) -> tuple[int, int]:
    """The same for two outputs with the same lines, apart from what no contestant promises."""
    files = sorted(p for p in out.iterdir() if p.name[0] not in "._" and p.stat().st_size)
    schema = {"key": pl.String} if workload == "sort" else {"key": pl.String, "value": pl.String}
    rows = pl.scan_csv(files, has_header=False, schema=schema, separator="\t", quote_char=None)
    if workload == "index":
        rows = rows.with_columns(pl.col("value").str.split(",").cast(pl.List(pl.Int64)).list.sort())
    elif workload not in ("sort", "dict-values"):
        rows = rows.with_columns(pl.col("value").cast(pl.Float64).round(2))
    hashes = rows.collect().hash_rows()
    return len(hashes), (hashes % 2**32).sum()


def compare(suite: str, workloads: list[str], peers: list[str], data: Path, out: Path) -> None:
    times: dict[str, dict[str, float]] = {}
    for workload in workloads:
        row, outputs = times.setdefault(workload, {}), {}
        for name, job in our_jobs(suite, workload).items():
            _, row[name] = (time_ours([*job, data / INPUTS[workload]], out) for _ in range(2))
            outputs[name] = fingerprint(workload, out)
        for peer in peers:
            row[peer] = time_peer(peer, workload, data, out)
            outputs[peer] = fingerprint(workload, out)
        if len(set(outputs.values())) > 1:
            sys.exit(f"the outputs of {workload} differ: {outputs}")
        best = min(row[peer] for peer in peers)
        leads = ", ".join(f"{best / row[name]:.2f}x" for name in row if name not in peers)
        print(f"{workload:19}", *(f"{name} {s:.2f} s |" for name, s in row.items()), leads, flush=True)
    rivals = [["spark-sql"], ["daft"], ["polars", "duckdb"]] if suite == "batch" else [peers]
    for group in rivals:
        lead = geometric_mean(min(row[peer] for peer in group) / row["ours"] for row in times.values())
        print(f"geometric mean against the best of {', '.join(group)}: {lead:.2f}x")


def seconds_and_mebibytes(arguments: list[str | Path], out: Path) -> tuple[float, float]:
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    job = subprocess.Popen([KUBEREDUCE, "run", *arguments, "-o", out], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("the job failed")
    peak = usage.ru_maxrss / 1024  # of the largest process in the tree
    return time.perf_counter() - started, peak


def scale(workloads: list[str], root: Path, megabytes: int, out: Path) -> None:
    small, large = make_data(root, megabytes), make_data(root, 10 * megabytes)
    tiny = [HERE / "jobs/wordcount.py", small / "tiny"]
    print(f"ten lines           {median(time_ours(tiny, out) for _ in range(9)):.2f} s")
    for workload in workloads:
        job = HERE / f"jobs/{workload}.py"
        (once, _), (tenfold, peak) = (
            seconds_and_mebibytes([job, data / INPUTS[workload]], out) for data in (small, large)
        )
        print(f"{workload:19} {once:.2f} s, then {tenfold:.2f} s: {tenfold / once:.1f}x, in {peak:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--megabytes", type=int)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "kubereduce-benchmarks")
    args = parser.parse_args()
    megabytes, workloads, peers = SUITES[args.suite]
    megabytes, workloads = args.megabytes or megabytes, args.only or workloads
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        if args.suite == "scale":
            scale(workloads, args.data, megabytes, out)
        else:
            compare(
                args.suite, workloads, peers, make_data(args.data, megabytes, args.suite == "shapes"), out
            )


if __name__ == "__main__":
    main()
