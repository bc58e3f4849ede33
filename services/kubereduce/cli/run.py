"""`kubereduce run`: a job on this machine."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import IO, Any

import click

from kubereduce.cli.options import JobCommand, job_options, parse_job
from kubereduce.cli.progress import ProgressBar, describe
from kubereduce.errors import JobFailed, KubereduceError
from kubereduce.local.job import run_job
from kubereduce.local.reporting import check_report_path, write_report
from kubereduce.local.scratch import Scratch
from kubereduce.local.signals import exiting_on_signals
from kubereduce.request import build_spec
from kubereduce.spec import OutputFormat


@click.command("run", cls=JobCommand)
@job_options
@click.option("--debug", is_flag=True, help="Run in one process, so that breakpoint() works.")
@click.option("--report", metavar="FILE.html", help="Write a page that shows where the time went.")
def command(debug: bool, report: str | None, **given: Any) -> None:
    """Run a job on this machine, on all its cores.

    An INPUT is a file, a folder or a glob: local, dfs:///path, or a URL such as s3://bucket/path.
    ARGS are the options of an mrjob script.

    \b
    Examples:
      kubereduce run wordcount.py books/ -o counts
      kubereduce run --mapper ./map.py --reducer 'uniq -c' 'logs/*.gz'
    """
    job, inputs, output, options = parse_job(**given)
    report_path = check_report_path(report)
    try:
        with exiting_on_signals(), Scratch() as scratch:
            spec = build_spec(job, inputs, scratch.result if output is None else output, **options)
            with ProgressBar() as bar:
                on_progress = bar.update if bar.wanted and not debug else None
                history = run_job(
                    spec, scratch.work, debug=debug, on_progress=on_progress, on_print=bar.print
                )
            succeeded = history.summary.phase == "Complete"
            if succeeded and output is None:
                print_output(scratch.result, spec.output.format)
            if report_path:
                from kubereduce.report import summary

                write_report(history, report_path)
                if succeeded:  # for a failed job it would repeat the error
                    click.echo(summary(history), err=True)
            if not succeeded:
                raise JobFailed(history.summary.error)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(128 + signal.SIGINT)
    if not report_path:
        click.echo(describe(history.summary), err=True)


def print_output(folder: str | Path, output_format: OutputFormat = "text") -> None:
    """Copy a local output folder's parts to standard output, as if they were one file."""
    stdout = sys.stdout.buffer
    header = b""
    try:
        for path in sorted(Path(folder).glob("part-*"), key=lambda path: (len(path.name), path.name)):
            with path.open("rb") as part:
                if output_format == "csv":
                    own_header = _read_csv_row(part)
                    stdout.write(b"" if header else own_header)
                    header = header or own_header
                shutil.copyfileobj(part, stdout)
        stdout.flush()
    except OSError as error:
        # Python would try the buffered rest again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # as with `| head`
            raise KubereduceError(f"Cannot print the result: {error}") from None


def _read_csv_row(file: IO[bytes]) -> bytes:
    row = file.readline()
    while row.count(b'"') % 2 and (more := file.readline()):
        row += more
    return row
