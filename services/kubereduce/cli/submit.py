"""`kubereduce submit`: a job on a Kubernetes cluster."""

import signal
import sys
from typing import Any, cast

import click

from kubereduce.cli.options import JobCommand, job_options, parse_job
from kubereduce.cli.progress import ProgressBar, describe
from kubereduce.cli.run import print_output


@click.command("submit", cls=JobCommand)
@job_options
@click.option("--cluster", metavar="NAME", help="The DFSCluster. Default: the only one.")
@click.option("-n", "--namespace", metavar="NAME", help="Default: that of the kubeconfig's context.")
@click.option("--name", metavar="NAME", help="Name the MapReduceJob, and keep it when it ends.")
@click.option("--image", metavar="IMAGE", help="For the workers, built FROM kubereduce's own.")
@click.option("--requirements", metavar="FILE", help="Packages for each worker to install with pip.")
@click.option("--env-from", metavar="SECRET", multiple=True, help="Its keys become variables. Repeatable.")
@click.option("--detach", is_flag=True, help="Print the job's name, and return once it is created.")
@click.option("--dry-run", is_flag=True, help="Print the manifest, and change nothing.")
def command(detach: bool, dry_run: bool, **given: Any) -> None:
    """Run a job on a Kubernetes cluster, through your kubeconfig.

    Local inputs and code are uploaded, and the result comes back unless OUT is dfs:///path or another URL.

    \b
    Examples:
      kubereduce submit wordcount.py books/ -o counts
      kubereduce submit wordcount.py dfs:///books -o dfs:///counts --detach
    """
    from kubereduce.cli.submit_display import BarDisplay
    from kubereduce.kube.submission import SubmitOptions
    from kubereduce.kube.submit import complete, render, start

    job, inputs, output, parsed = parse_job(prints=not (detach or dry_run), **given)
    options = cast(SubmitOptions, parsed)
    try:
        with ProgressBar() as bar:
            display = BarDisplay(bar)
            if dry_run:
                click.echo(render(job, inputs, output, options, display), nl=False)
                return
            if detach:
                click.echo(start(job, inputs, output, options, display))
                return
            result = complete(job, inputs, output, options, display)
        if output is None:
            print_output(result.output, options.get("output_format", "text"))
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(128 + signal.SIGINT)
    click.echo(describe(result.summary), err=True)
