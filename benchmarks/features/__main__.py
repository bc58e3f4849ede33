"""Time every feature through every interface, beside a baseline from the same run.

\b
  .venv-bench/bin/python -m benchmarks.features [ROW...]
  tests/lab/kubelab exec .venv-bench/bin/python -m benchmarks.features --cluster [ROW...]

A ROW is part of a name, such as csv, key/ or fs/put. Ours is the whole command or call, and a peer's time is
the job alone in a warm session. Rows go to standard error as they end, and then the tables to standard
output. It exits 1 if any answers differ.
"""

import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.features.data import ROW_BYTES, Inputs
from benchmarks.features.file_system import time_commands
from benchmarks.features.growth import time_growth
from benchmarks.features.running import LOCAL, time_jobs
from benchmarks.features.timing import Sheet
from kubereduce.dev import DevCluster, Settings

# A job on the cluster takes some seconds to start, so by default it runs one row of each kind.
ON_CLUSTER = ["input/csv", "codec/zstd", "output/parquet", "key/tuple"]
ON_CLUSTER += ["style/total-order", "style/batch-parquet", "style/streaming", "growth/", "fs/"]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("rows", nargs=-1)
@click.option("--megabytes", default=48, help="Of the large input.")
@click.option("--size", type=click.Choice(["small", "large"]), help="Only this input.")
@click.option("--through", type=click.Choice(list(LOCAL)), multiple=True, help="Jobs by only this interface.")
@click.option("--cpu", is_flag=True, help="Count CPU time, which says something on a busy machine.")
@click.option("--cluster", is_flag=True, help="Run the jobs and `fs` on the lab, on the large input.")
@click.option(
    "--data",
    type=click.Path(path_type=Path, resolve_path=True),
    default=Path(tempfile.gettempdir()) / "kubereduce-benchmarks",
)
def main(
    rows: list[str],
    megabytes: int,
    size: str | None,
    through: list[str],
    cpu: bool,
    cluster: bool,
    data: Path,
) -> None:
    sheet = Sheet(rows or (ON_CLUSTER if cluster else []), cpu)
    large, size = Inputs(data, megabytes * 10**6 // ROW_BYTES), size or ("large" if cluster else None)
    sizes = [inputs for inputs in (large.small, large) if size in (None, inputs.size)]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if cluster:
            from benchmarks.features.on_cluster import time_cluster

            time_cluster(sheet, sizes, scratch)
        else:
            with DevCluster(scratch / "dfs", Settings()) as dev:
                os.environ.update(dev.env)
                time_jobs(sheet, sizes, {way: LOCAL[way] for way in through or LOCAL}, scratch)
                time_commands(sheet, sizes, scratch)
                time_growth(sheet, scratch)
    print(sheet.markdown())
    sys.exit("\n".join(sheet.disagreements) or 0)


if __name__ == "__main__":
    main()
