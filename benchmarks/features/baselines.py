"""Runs rows on the peers, in one process whose sessions stay warm. Start it through ../isolated.

It reads a JSON list of peer, row, input folder and output folder from each line, and answers with a line.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from functools import cache, partial
from itertools import chain
from operator import add, iadd, itemgetter
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.bag
import peers
from compare import CORES
from jobs.orders import JOBS
from shape_peers import fold_by_key

from benchmarks.features.peer_files import Pair, read, write
from benchmarks.features.rows import ROWS, Row
from kubereduce import Step, Sum
from kubereduce.jobs.model import style_of

PARTS = 2 * CORES
_COLUMNS = ["id", "customer", "city", "day", "time", "quantity", "cents", "note"]
_by_key = partial(sorted, key=itemgetter(0))
_spark = cache(peers.spark_session)


def _mapping(step: Step, records: Iterable[Pair]) -> Iterable[Pair]:
    if style_of(step.mapper):
        return step.mapper(records)
    return (pair for key, value in records for pair in step.mapper(key, value))


def _reducing(step: Step, groups: Iterable[Pair]) -> Iterable[Pair]:
    order = sorted if step.sort_values else iter
    return (pair for key, values in groups for pair in step.reducer(key, order(values)))


def _reading(row: Row, paths: Iterable[str]) -> Iterable[Pair]:
    return (record for path in paths for record in read(path, **row.options))


def _grouping(pairs: Iterable[Pair]) -> Iterable[Pair]:
    groups: dict[Any, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups.items()


def dask_bag(row: Row, files: list[str], out: Path) -> None:
    peers.dask_bag(CORES)  # for its settings
    bag = dask.bag.from_sequence(files, npartitions=2 * PARTS).map_partitions(partial(_reading, row))
    for step in JOBS[row.job]:
        bag = bag.map_partitions(partial(_mapping, step))
        if step.reducer is Sum or step.combiner:
            bag = fold_by_key(bag, add)
        elif step.reducer:
            bag = fold_by_key(bag.map_partitions(_grouping), iadd).map_partitions(partial(_reducing, step))
        elif step.total_order:
            bag = bag.reduction(_by_key, lambda runs: _by_key(chain(*runs)), out_type=dask.bag.Bag)
    bag.map_partitions(lambda pairs: write(out, uuid4().int, pairs, **row.options)).compute()


def pyspark_rdd(row: Row, files: list[str], out: Path) -> None:
    (step,) = JOBS[row.job]
    data = _spark(CORES).sparkContext.parallelize(files, PARTS)
    data = data.mapPartitions(partial(_reading, row)).mapPartitions(partial(_mapping, step))
    if step.total_order:
        data = data.sortByKey(numPartitions=PARTS)
    else:
        data = data.groupByKey(PARTS).mapPartitions(partial(_reducing, step))
    data.mapPartitionsWithIndex(partial(write, out)).collect()


def polars(row: Row, files: list[str], out: Path) -> None:
    import polars as pl

    lines = partial(pl.scan_csv, separator="\t", has_header=False, new_columns=_COLUMNS, quote_char=None)
    scan = {"text": lines, "csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}[row.data]
    totals = scan(files).group_by("customer").agg(pl.col("cents").sum())
    totals.sink_csv(out / "part-0", separator="\t", include_header=False)


def duckdb(row: Row, files: list[str], out: Path) -> None:
    import duckdb

    names = f", names={_COLUMNS}, header=false" if row.data == "text" else ""
    function = {"jsonl": "read_json", "parquet": "read_parquet"}.get(row.data, "read_csv")
    query = f"select customer, sum(cents) from {function}({files}{names}) group by customer"
    with duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False}) as connection:
        connection.execute(f"copy ({query}) to '{out}/part-0' (header false, delim '\t')")


def shell(row: Row, files: list[str], out: Path) -> None:
    line = f'cat "$@" | {row.options["mapper"]} | LC_ALL=C sort | {row.options["reducer"]} > part-0'
    subprocess.run(["sh", "-c", line, "sh", *files], cwd=out, check=True)


def mrjob_local(row: Row, files: list[str], out: Path) -> None:
    peers.mrjob_local(CORES)("wordcount", files, str(out))


_PEERS = {
    peer.__name__.replace("_", "-"): peer
    for peer in (dask_bag, pyspark_rdd, polars, duckdb, shell, mrjob_local)
}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a peer prints is no answer
    for line in sys.stdin:
        peer, name, folder, out = json.loads(line)
        Path(out).mkdir()
        _PEERS[peer](ROWS[name], sorted(map(str, Path(folder).iterdir())), Path(out))
        print("done", file=answers, flush=True)


if __name__ == "__main__":
    main()
