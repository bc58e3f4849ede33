"""Run one workload on one peer.  Usage: peers.py PEER WORKLOAD DATA_DIR OUT_DIR WORKERS [RUNS]

Start it through ./isolated.  Prints one JSON line.  Startup is imports plus session start;
CPU is summed over the whole process tree.  With RUNS > 1 the best later run is given as warm_*.
Output is tab-separated text in OUT_DIR/out; for sort, file-name order is key order.
"""

import bisect
import ctypes
import itertools
import json
import operator
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psutil
import shape_peers
from jobs.shapes import SHAPES

INPUTS = {"wordcount": "text", "aggregate": "visits", "sort": "records", "index": "docs", "tiny": "tiny"}
INPUTS |= {name: shape.folder for name, shape in SHAPES.items()}
VISIT_COLUMNS = ["ip", "url", "date", "revenue"]
Job = Callable[[str, list[str], str], None]  # workload, input files, output directory


def visit(line: str) -> tuple[str, float]:
    fields = line.split(",")
    return fields[0], float(fields[3])


def postings(line: str) -> list[tuple[str, int]]:
    name, text = line.split("\t")
    number = int(name)
    return [(word, number) for word in text.split()]


def pair_line(pair: tuple[str, Any]) -> str:
    return f"{pair[0]}\t{pair[1]}"


def list_line(word: str, numbers: Iterable[int]) -> str:
    return f"{word}\t{','.join(map(str, numbers))}"


def spark_session(workers: int) -> Any:
    os.environ.update(PYSPARK_PYTHON=sys.executable, PYTHONPATH=str(Path(__file__).resolve().parent))
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.worker.memory": "2g",
        "spark.sql.shuffle.partitions": str(2 * workers),
        "spark.sql.warehouse.dir": tempfile.mkdtemp(),
        "spark.local.dir": tempfile.mkdtemp(),
    }
    return SparkSession.builder.master(f"local[{workers}]").config(map=settings).getOrCreate()


def pyspark_rdd(workers: int) -> Job:
    context, parts = spark_session(workers).sparkContext, 2 * workers

    def job(workload: str, files: list[str], out: str) -> None:
        if workload in SHAPES:
            shape_peers.on_spark(context, parts, SHAPES[workload], files, out)
            return
        lines = context.textFile(",".join(files))
        if workload == "aggregate":
            result = lines.map(visit).reduceByKey(operator.add, parts).map(pair_line)
        elif workload == "sort":
            result = lines.sortBy(lambda line: line[:10], numPartitions=parts)
        elif workload == "index":
            result = lines.flatMap(postings).groupByKey(parts).map(lambda pair: list_line(*pair))
        else:
            ones = lines.flatMap(str.split).map(lambda word: (word, 1))
            result = ones.reduceByKey(operator.add, parts).map(pair_line)
        result.saveAsTextFile(out)

    return job


def spark_sql(workers: int) -> Job:
    spark = spark_session(workers)
    from pyspark.sql import functions as f

    def job(workload: str, files: list[str], out: str) -> None:
        if workload == "aggregate":
            rows = spark.read.csv(files, schema="ip string, url string, date string, revenue double")
            result = rows.groupBy("ip").sum("revenue")
        elif workload == "sort":
            spark.read.text(files).orderBy("value").write.text(out)
            return
        elif workload == "index":
            rows = spark.read.csv(files, sep="\t", schema="id long, text string")
            words = rows.select("id", f.explode(f.split("text", " ")).alias("word"))
            result = words.groupBy("word").agg(f.concat_ws(",", f.collect_list("id").cast("array<string>")))
        else:
            words = spark.read.text(files).select(f.explode(f.split("value", " ")).alias("word"))
            result = words.groupBy("word").count()
        result.write.csv(out, sep="\t")

    return job


def dask_bag(workers: int) -> Job:
    import dask
    import dask.bag as db

    # Bag's own default. Its distributed scheduler was up to five times slower with two workers.
    dask.config.set(scheduler="processes", num_workers=workers, chunksize=1)
    dask.config.set({"multiprocessing.context": "fork"})

    def read_lines(path: str) -> list[str]:
        return Path(path).read_text().splitlines()

    def cut(path: str, bounds: list[str]) -> list[list[str]]:
        lines = sorted(read_lines(path))
        edges = [0, *(bisect.bisect(lines, bound) for bound in bounds), len(lines)]
        return [lines[a:b] for a, b in itertools.pairwise(edges)]

    def total_order(files: list[str], parts: int) -> Any:
        """Bag has no sort, so range-partition by hand with dask.delayed."""
        sample = sorted(db.read_text(files[0]).take(1000))
        bounds = [sample[len(sample) * i // parts] for i in range(1, parts)]
        runs = [dask.delayed(cut, nout=parts)(path, bounds) for path in files]
        merge = dask.delayed(lambda pieces: sorted(itertools.chain(*pieces)))
        return db.from_delayed([merge([run[i] for run in runs]) for i in range(parts)])

    def job(workload: str, files: list[str], out: str) -> None:
        if workload in SHAPES:
            shape_peers.on_dask(2 * workers, SHAPES[workload], files, out)
            return
        lines = db.read_text(files)
        if workload == "aggregate":
            sums = lines.map(visit).foldby(
                operator.itemgetter(0), lambda s, p: s + p[1], 0.0, operator.add, 0.0
            )
            result = sums.map(pair_line)
        elif workload == "sort":
            result = total_order(files, 2 * workers)
        elif workload == "index":
            pairs = lines.map(postings).flatten()
            groups = pairs.groupby(operator.itemgetter(0), shuffle="disk", npartitions=2 * workers)
            result = groups.map(lambda group: list_line(group[0], (pair[1] for pair in group[1])))
        else:
            result = lines.map(str.split).flatten().frequencies().map(pair_line)
        result.to_textfiles(f"{out}/part-*.txt")

    return job


def mrjob_local(workers: int) -> Job:
    from mrjob_jobs import Workload

    def job(workload: str, files: list[str], out: str) -> None:
        options = ["-r", "local", "--no-conf", "--no-bootstrap-mrjob", "--num-cores", str(workers)]
        if workload == "sort":  # mrjob has no range partitioner: total order needs one reducer
            options += ["-D", "mapreduce.job.reduces=1"]
        arguments = [*options, "--python-bin", sys.executable, "--workload", workload, "-o", out, *files]
        with Workload(arguments).make_runner() as runner:
            runner.run()

    return job


def daft_native(workers: int) -> Job:
    import daft
    from daft import col

    daft.set_runner_native(num_threads=workers)
    text, integer, real = daft.DataType.string(), daft.DataType.int64(), daft.DataType.float64()

    def read(files: list[str], schema: dict[str, Any], delimiter: str = "\t") -> Any:
        return daft.read_csv(files, infer_schema=False, schema=schema, has_headers=False, delimiter=delimiter)

    def job(workload: str, files: list[str], out: str) -> None:
        words = col("line").split(" ").alias("word")
        if workload == "aggregate":
            result = (
                read(files, dict(zip(VISIT_COLUMNS, [text, text, text, real], strict=True)), ",")
                .groupby("ip")
                .sum("revenue")
            )
        elif workload == "sort":
            result = read(files, {"line": text}).sort("line")
        elif workload == "index":
            pairs = read(files, {"id": integer, "line": text}).select("id", words).explode("word")
            groups = pairs.groupby("word").agg(col("id").list_agg())
            result = groups.select("word", col("id").cast(daft.DataType.list(text)).list_join(","))
        else:
            exploded = read(files, {"line": text}).select(words).explode("word")
            result = exploded.groupby("word").agg(col("word").count().alias("count"))
        result.write_csv(out, delimiter="\t", header=False)

    return job


def duckdb_sql(workers: int) -> Job:
    import duckdb

    connection = duckdb.connect(config={"threads": workers, "autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false")

    def read(files: list[str], columns: dict[str, str], delimiter: str = "\t") -> str:
        return f"read_csv({files}, columns={columns}, delim='{delimiter}', header=false, auto_detect=false)"

    def job(workload: str, files: list[str], out: str) -> None:
        words, lines = "unnest(string_split(line, ' ')) word", read(files, {"line": "text"})
        if workload == "aggregate":
            rows = read(files, dict(zip(VISIT_COLUMNS, ["text", "text", "text", "double"], strict=True)), ",")
            query = f"select ip, sum(revenue) from {rows} group by ip"
        elif workload == "sort":
            query = f"select line from {lines} order by line[:10]"
        elif workload == "index":
            rows = read(files, {"id": "bigint", "line": "text"})
            query = f"select word, string_agg(id, ',') from (select id, {words} from {rows}) group by word"
        else:
            query = f"select word, count(*) from (select {words} from {lines}) group by word"
        Path(out).mkdir()
        connection.execute(f"copy ({query}) to '{out}/part-0.txt' (header false, delim '\t', quote '')")

    return job


def polars_lazy(workers: int) -> Job:
    os.environ["POLARS_MAX_THREADS"] = str(workers)
    import polars as pl

    def read(files: list[str], schema: dict[str, Any], separator: str = "\t") -> pl.LazyFrame:
        return pl.scan_csv(files, has_header=False, schema=schema, separator=separator, quote_char=None)

    def job(workload: str, files: list[str], out: str) -> None:
        words = pl.col("line").str.split(" ").alias("word")
        if workload == "aggregate":
            rows = read(
                files,
                dict(zip(VISIT_COLUMNS, [pl.String, pl.String, pl.String, pl.Float64], strict=True)),
                ",",
            )
            result = rows.group_by("ip").agg(pl.col("revenue").sum())
        elif workload == "sort":
            result = read(files, {"line": pl.String}).sort("line")
        elif workload == "index":
            pairs = read(files, {"id": pl.String, "line": pl.String}).select("id", words).explode("word")
            result = pairs.group_by("word").agg("id").with_columns(pl.col("id").list.join(","))
        else:
            result = read(files, {"line": pl.String}).select(words).explode("word").group_by("word").len()
        Path(out).mkdir()
        result.sink_csv(f"{out}/part-0.txt", separator="\t", include_header=False, quote_style="never")

    return job


PEERS: dict[str, Callable[[int], Job]] = {
    "pyspark-rdd": pyspark_rdd,
    "dask-bag": dask_bag,
    "mrjob-local": mrjob_local,
    "spark-sql": spark_sql,
    "daft": daft_native,
    "duckdb": duckdb_sql,
    "polars": polars_lazy,
}


def clocks() -> tuple[float, float]:
    """Wall seconds, and CPU seconds of this process with all its descendants."""
    me, cpu = psutil.Process(), 0.0
    for process in [me, *me.children(recursive=True)]:
        try:
            cpu += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return time.perf_counter(), cpu


def since(start: tuple[float, float]) -> tuple[float, float]:
    wall, cpu = clocks()
    return round(wall - start[0], 3), round(cpu - start[1], 2)


def main(peer: str, workload: str, data: str, out_dir: str, workers: str, runs: str = "1") -> None:
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: orphans stay in the CPU sum
    paths = sorted((Path(data) / INPUTS[workload]).resolve().iterdir())
    out = Path(out_dir).resolve() / "out"
    out.parent.mkdir(parents=True, exist_ok=True)
    megabytes = round(sum(path.stat().st_size for path in paths) / 1e6, 1)
    report: dict[str, Any] = {
        "peer": peer,
        "workload": workload,
        "workers": int(workers),
        "input_mb": megabytes,
    }
    start = clocks()
    job = PEERS[peer](int(workers))
    report["startup_s"], report["startup_cpu_s"] = since(start)
    timings = []
    for _ in range(int(runs)):
        shutil.rmtree(out, ignore_errors=True)
        start = clocks()
        job(workload, [str(path) for path in paths], str(out))
        timings.append(since(start))
    report["job_s"], report["job_cpu_s"] = timings[0]
    if timings[1:]:
        report["warm_s"], report["warm_cpu_s"] = min(timings[1:])
    print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
