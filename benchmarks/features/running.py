"""Runs the job rows through each interface and on the peers."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote

import fsspec
import polars as pl
from compare import HERE, KUBEREDUCE

import kubereduce
from benchmarks.features.data import JOB, Inputs
from benchmarks.features.rows import ROWS, Row
from benchmarks.features.timing import Sheet, Timed
from kubereduce.formats.results import read_pairs

Peers = Callable[[str, str, Path, Path], None]  # peer, row, input, output
# Given a row, its input and a local folder: the action to time, and one that then brings the output there.
Interface = Callable[[Row, Path, Path], tuple[Callable[[], Any], Callable[[], Any]]]


def command(*arguments: object, **options: Any) -> bytes:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run([KUBEREDUCE, *map(str, arguments)], **options)
    if done.returncode:
        sys.exit(f"kubereduce {arguments} failed:\n{done.stderr.decode()}")
    return done.stdout


def arguments(row: Row, source: object, out: object) -> list[object]:
    """For `run` and `submit`."""
    job = [JOB, "--param", f"job={row.job}"] if isinstance(row.job, str) else filter(None, [row.job])
    options = [f"--{name.replace('_', '-')}={value}" for name, value in row.options.items() if name != "args"]
    return [*job, source, "-o", out, *options, "--", *row.options.get("args", [])]


def by_command(row: Row, source: Path, out: Path) -> Any:
    return partial(command, "run", *arguments(row, source, out)), lambda: None


def by_python(row: Row, source: Path, out: Path) -> Any:
    job, params = (JOB, {"job": row.job}) if isinstance(row.job, str) else (row.job, {})
    return partial(kubereduce.run, job, source, out, params=params, **row.options), lambda: None


def by_fsspec(row: Row, source: Path, out: Path) -> Any:
    """The command, with its input and output in `kubereduce dev`."""
    dfs, stored = fsspec.filesystem("dfs"), f"/inputs/{source.parent.name}/{source.name}"
    if not dfs.exists(stored):
        dfs.put(str(source), stored, recursive=True)

    def fetch() -> None:
        dfs.get("/out", str(out), recursive=True)
        dfs.rm("/out", recursive=True)

    return partial(command, "run", *arguments(row, f"dfs://{stored}", "dfs:///out")), fetch


LOCAL: dict[str, Interface] = {"command line": by_command, "Python": by_python, "fsspec": by_fsspec}


@contextmanager
def warm_peers() -> Iterator[Peers]:
    start = [HERE / "isolated", sys.executable, "-m", "benchmarks.features.baselines"]
    path = os.pathsep.join([str(HERE.parent), str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"PYTHONPATH": path}
    with TemporaryFile("w+") as log, subprocess.Popen(start, env=env, stderr=log, **pipes) as server:

        def run(*request: object) -> None:
            print(json.dumps(request, default=str), file=server.stdin, flush=True)
            if not server.stdout.readline():
                log.seek(0)
                sys.exit(f"the baseline {request} failed:\n{log.read()[-3000:]}")

        yield run


def time_jobs(sheet: Sheet, sizes: list[Inputs], interfaces: dict[str, Interface], scratch: Path) -> None:
    wanted, out = {name: row for name, row in ROWS.items() if sheet.wants(name)}, scratch / "out"

    def timed(row: Row, action: Callable[[], Any], fetch: Callable[[], Any] = lambda: None) -> Timed:
        result = sheet.time(action, lambda _: (fetch(), fingerprint(row, out))[1])
        shutil.rmtree(out)
        return result

    with warm_peers() as on_peer:
        warm = set()
        for inputs in sizes:
            for name, row in wanted.items():
                source, theirs = inputs[row.data], inputs[row.peer_data or row.data]
                # Spark takes longer over ten lines than any other.
                peers = row.peers[: 1 if inputs.size == "small" and "pyspark-rdd" in row.peers else None]
                for peer in set(peers) - warm:
                    timed(row, partial(on_peer, peer, name, inputs.small[row.peer_data or row.data], out))
                    warm.add(peer)
                baselines = {peer: timed(row, partial(on_peer, peer, name, theirs, out)) for peer in peers}
                ours = {way: timed(row, *prepare(row, source, out)) for way, prepare in interfaces.items()}
                sheet.add(name, inputs.size, baselines, ours)


def fingerprint(row: Row, out: Path) -> tuple[int, int]:
    """The same for two outputs with the same records in the same folders, and in total order if asked."""
    format = row.options.get("output_format", "text")
    parts = sorted(path for path in out.rglob("part-*") if path.stat().st_size)
    if format == "parquet":
        records = pl.read_parquet(parts).hash_rows().to_list()
    elif format == "pairs":
        pickled = [pair for part in out.glob("*.pickle") for pair in pickle.loads(part.read_bytes())]
        records = [(key, *value.items()) for key, value in pickled or read_pairs(str(out), "pairs")]
    else:
        folders = {part: unquote(str(part.parent.relative_to(out))) for part in parts}
        records = [
            (folders[part], line)
            for part in parts
            for line in part.read_bytes().splitlines()[format == "csv" :]
        ]
    return len(records), hash(tuple(records)) if row.job == "total-order" else sum(map(hash, records))
