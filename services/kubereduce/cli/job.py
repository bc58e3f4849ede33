"""`kubereduce job`: what a cluster job printed, and where its time went. Both outlast its pods."""

import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

import click

from kubereduce.errors import KubereduceError

if TYPE_CHECKING:
    from kubereduce.rpc.connection import Connection
    from kubereduce.rpc.jobs import LogEntry

Function = TypeVar("Function", bound=Callable[..., None])

_FOLLOW_SECONDS = 10.0


def _job_options(function: Function) -> Function:
    function = click.option("-n", "--namespace", help="The job's namespace.")(function)
    function = click.option("--cluster", help="The job's DFSCluster, if the namespace has several.")(function)
    return click.argument("name")(function)


@click.group("job")
def command() -> None:
    """Show a cluster job's logs or report. They stay until its MapReduceJob is deleted.

    \b
    Example:
      kubereduce job logs wordcount -f
    """


@command.command()
@_job_options
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
def logs(name: str, cluster: str | None, namespace: str | None, follow: bool) -> None:
    """Show a job's own prints and tracebacks, by task.

    \b
    Example:
      kubereduce job logs wordcount -f
    """
    from kubereduce.connect import connect
    from kubereduce.rpc.jobs import FOLLOW_JOB, FollowJob

    with connect(cluster, namespace) as connection:
        uid = _find(connection, name, wait=follow)
        position, failures = (0, 0), ""
        while True:
            news = connection.call(FOLLOW_JOB, FollowJob(uid, position, _FOLLOW_SECONDS if follow else 0))
            show(news.entries, sys.stdout)
            position = news.position
            failures += "".join(entry.text for entry in news.entries if entry.failure)
            if not follow or news.summary.ended:
                break
    if news.summary.error.strip() not in failures:
        click.echo(f"The job failed: {news.summary.error}")


@command.command()
@_job_options
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write an HTML page here too."
)
def report(name: str, cluster: str | None, namespace: str | None, output: Path | None) -> None:
    """Show where a job's time went.

    \b
    Example:
      kubereduce job report wordcount -o wordcount.html
    """
    from kubereduce.connect import connect
    from kubereduce.report import page, summary
    from kubereduce.rpc.jobs import READ_HISTORY, JobRef
    from kubereduce.scheduler.history import History

    with connect(cluster, namespace) as connection:
        packed = connection.call(READ_HISTORY, JobRef(_find(connection, name, wait=False)))
    history = History.unpack(packed.data)
    click.echo(summary(history))
    if output:
        try:
            output.write_text(page(history), encoding="utf-8")
        except OSError as error:
            raise KubereduceError(f"Cannot write {output}: {error.strerror}") from None


def show(entries: Iterable["LogEntry"], file: TextIO | None = None) -> None:
    """Each line under the name of its task; by default, on standard error."""
    for entry in entries:
        prefix = f"[{entry.source}] " if entry.source else ""
        lines = entry.text.removesuffix("\n").split("\n")
        click.echo("\n".join(prefix + line for line in lines), file=file or sys.stderr)


def _find(connection: "Connection", name: str, wait: bool) -> str:
    """The UID of the latest job of this name. One that was applied a moment ago is worth a short wait."""
    from kubereduce.rpc.jobs import WATCH_JOBS, WatchJobs

    give_up = time.monotonic() + (_FOLLOW_SECONDS if wait else 0)
    listing = connection.call(WATCH_JOBS, WatchJobs())
    while not (found := [job for job in listing.jobs if job.name == name]):
        if (left := give_up - time.monotonic()) <= 0:
            raise KubereduceError(
                f"The cluster has no job named {name}: it has yet to start, or it was deleted. "
                "`kubectl get mapreducejobs` lists them."
            )
        listing = connection.call(WATCH_JOBS, WatchJobs(listing.version, left))
    return max(found, key=lambda job: job.started).uid
