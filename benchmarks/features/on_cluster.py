"""The rows through `kubereduce submit` on the lab, with input and output in its file system."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.cluster_lab import Bench, cluster
from benchmarks.features.data import JOB, Inputs
from benchmarks.features.from_laptop import time_from_laptop
from benchmarks.features.growth import SIZE
from benchmarks.features.rows import Row
from benchmarks.features.running import arguments, time_jobs
from benchmarks.features.timing import Sheet, Timed
from tests.e2e.sites import wait_for

FINISHED_JOBS = 2


def time_cluster(sheet: Sheet, sizes: list[Inputs], scratch: Path) -> None:
    with cluster() as bench:

        @cache
        def stored(source: Path) -> str:
            bench.fs("put", source, path := f"{bench.root}/{source.parent.name}/{source.name}")
            return path

        def by_submit(row: Row, source: Path, out: Path) -> Any:
            def fetch() -> None:
                bench.fs("get", f"{bench.root}/out", out)
                _wait_for_quiet(bench)

            words = arguments(row, f"dfs://{stored(source)}", f"dfs://{bench.root}/out")
            return partial(bench.site.kubereduce, "submit", "--overwrite", *words), fetch

        if sheet.wants("growth/finished-jobs"):
            ten_lines = stored(sizes[0].small["text"])
            once, tenfold = (_after(sheet, bench, ten_lines, n) for n in (FINISHED_JOBS, 10 * FINISHED_JOBS))
            baseline = {f"the same job after {FINISHED_JOBS}": once._replace(answer=True)}
            sheet.add("growth/finished-jobs", SIZE, baseline, {"cluster": tenfold})
        time_jobs(sheet, sizes, {"cluster": by_submit}, scratch)
        time_from_laptop(sheet, bench, sizes, scratch)


def _after(sheet: Sheet, bench: Bench, ten_lines: str, finished: int) -> Timed:
    """One more job, when this many have finished."""
    start = partial(bench.start, JOB.read_text(), ten_lines)
    for name in [start() for _ in range(finished - len(bench.site.get("mapreducejobs")["items"]))]:
        bench.site.wait_job(name)
    _wait_for_quiet(bench)

    def run() -> str:
        bench.seconds_until(f"mapreducejobs/{(name := start())}", "Complete", 0)
        return name

    return sheet.time(run, lambda name: len(bench.output(name)) == 10)


def _wait_for_quiet(bench: Bench) -> None:
    wait_for("the pods to go", lambda: not bench.site.pods("worker"), pause=0.1)
