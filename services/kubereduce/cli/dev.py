"""`kubereduce dev`: the file system on this machine, in the foreground."""

import shlex
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kubereduce.errors import KubereduceError, OptionError
from kubereduce.names import DEV_VARIABLE
from kubereduce.sizes import GIB, parse_size

if TYPE_CHECKING:
    from kubereduce.dev import DevCluster

_MAX_CHUNKSERVERS = 64


@click.command("dev")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--chunkservers", type=click.IntRange(1, _MAX_CHUNKSERVERS), help="[default: 4]")
@click.option(
    "--racks", type=click.IntRange(1), help="Racks that the servers pretend to be in.  [default: 2]"
)
@click.option("--chunk-size", metavar="SIZE", help="For new files.  [default: 64Mi]")
def command(folder: Path, chunkservers: int | None, racks: int | None, chunk_size: str | None) -> None:
    """Run a file system on this machine, with its data under DIR, until Ctrl-C.

    It prints a line with "ready" when it serves. Started again on the same DIR, it has the same files
    and options. Only your own user can connect.

    \b
    Example:
      kubereduce dev ~/dfs &
      export KUBEREDUCE_DFS=~/dfs
      kubereduce fs put books /books
    """
    from kubereduce.dev import DevCluster, Settings

    if chunk_size is not None and parse_size(chunk_size) > GIB:
        raise OptionError("--chunk-size may be at most 1Gi, since a writer holds two chunks in memory")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        before = Settings.saved_in(folder)
        settings = Settings(
            chunkservers or before.chunkservers, racks or before.racks, chunk_size or before.chunk_size
        )
        with DevCluster(folder, settings) as cluster:
            _announce(cluster)
            _watch(cluster)
    except KeyboardInterrupt:
        pass
    except KubereduceError:
        raise
    except OSError as error:
        raise KubereduceError(f"{error.filename or folder}: {error.strerror}") from None


def _announce(cluster: "DevCluster") -> None:
    left_out = {path.name for path in cluster.folder.glob("chunkserver-*")} - set(cluster.chunkservers)
    if left_out:
        click.echo(f"Not started: {', '.join(sorted(left_out))}. What only they hold is missing.", err=True)
    if (health := cluster.health()).foreign_servers:
        click.echo(health.problem, err=True)
    count = len(cluster.chunkservers)
    click.echo(
        f"ready: {count} chunkserver(s) on {min(count, cluster.settings.racks)} rack(s). "
        f"Use it with: export {DEV_VARIABLE}={shlex.quote(str(cluster.folder))}"
    )


def _watch(cluster: "DevCluster") -> None:
    """A chunkserver that is killed stays down, so that people can watch its chunks heal."""
    from kubereduce.dev import MASTER

    while True:
        time.sleep(0.2)
        for name in [name for name, process in cluster.processes.items() if process.poll() is not None]:
            cluster.kill(name)
            click.echo(f"{name} has stopped; its log is {cluster.log(name)}", err=True)
            if name == MASTER:
                cluster.start(name)
                cluster.wait_until_ready(only=[MASTER])
                click.echo(f"{name} is running again", err=True)
