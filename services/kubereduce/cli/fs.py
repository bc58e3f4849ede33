"""`kubereduce fs`: each command's words and options. The work, and gRPC with it, is imported on call."""

import atexit
import gc
import signal
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from kubereduce.errors import KubereduceError

Declared = Callable[..., None]

_cluster = click.option("--cluster", metavar="NAME", help="The DFSCluster, if there are several.")
_namespace = click.option("-n", "--namespace", metavar="NAME", help="The Kubernetes namespace that it is in.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace what exists; it goes to the trash.")
_sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
_target = click.argument("target")
_paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
_paths_or_root = click.argument("paths", metavar="[PATH]...", nargs=-1, default=("/",))
_path_or_root = click.argument("path", default="/")
# Folders need no flag, but fingers that know `cp -r` type one.
_habitual_r = click.option("-r", "-R", "--recursive", is_flag=True, hidden=True, expose_value=False)


@click.group("fs")
@_cluster
@_namespace
def command(cluster: str | None, namespace: str | None) -> None:
    """Work with files in the distributed file system.

    It uses the `kubereduce dev` folder that $KUBEREDUCE_DFS names, or else the cluster in your
    kubeconfig. Quote a glob, so that your shell leaves it alone.

    \b
    Example:
      kubereduce fs put books /books
      kubereduce fs cat '/out/part-*'
    """


def _subcommand(module: str) -> Callable[[Declared], click.Command]:
    """The function of the same name in `cli.MODULE` gets a client, and the command's arguments."""

    def register(declared: Declared) -> click.Command:
        @wraps(declared)
        def run(cluster: str | None, namespace: str | None, **arguments: Any) -> None:
            from kubereduce.connect import connect
            from kubereduce.dfs.client.session import Client

            work = resolve_name(f"kubereduce.cli.{module}:{declared.__name__}")
            atexit.register(gc.freeze)  # Python's last collection would take a tenth of a short command
            outer = click.get_current_context().parent
            assert outer
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that half-done work is undone
            connection = connect(cluster or outer.params["cluster"], namespace or outer.params["namespace"])
            try:
                with closing(connection):
                    work(Client(connection), **arguments)
            except (KubereduceError, BrokenPipeError):
                raise
            except OSError as error:
                where = f"{error.filename}: " if error.filename else ""
                raise KubereduceError(f"{where}{error.strerror or error}") from None

        return _namespace(_cluster(command.command()(run)))

    return register


@_subcommand("fs_transfer")
@_sources
@_target
@_overwrite
@_habitual_r
def put() -> None:
    """Store local files or folders, as `cp -r` would.

    Parent folders are made. Files appear only once all are stored. A SOURCE of - is standard input.

    \b
    Example:
      kubereduce fs put books /books
    """


@_subcommand("fs_transfer")
@_sources
@_target
@_habitual_r
def get() -> None:
    """Fetch files, folders or globs, as `cp -r` would.

    \b
    Example:
      kubereduce fs get /out/wordcount .
    """


@_subcommand("fs_transfer")
@_paths
def cat() -> None:
    """Print files, or what globs match, in order.

    \b
    Example:
      kubereduce fs cat '/out/wordcount/part-*'
    """


@_subcommand("fs_transfer")
@click.argument("path")
def append() -> None:
    """Add standard input to the end of a file.

    The file is made if need be. The input is added whole and once, however many others append.

    \b
    Example:
      date | kubereduce fs append /logs/starts.txt
    """


@_subcommand("fs_names")
@_paths_or_root
@click.option("-r", "-R", "--recursive", is_flag=True, help="List folders within too.")
@click.option("-l", is_flag=True, hidden=True, expose_value=False)
@click.option("--trash", is_flag=True, help="List what was removed from there and can be brought back.")
@_json
def ls() -> None:
    """List folders, files or globs.

    \b
    Example:
      kubereduce fs ls /books
    """


@_subcommand("fs_names")
@_paths
@_json
def stat() -> None:
    """Show a file's size, and where its chunks are.

    \b
    Example:
      kubereduce fs stat --json /books/holmes.txt
    """


@_subcommand("fs_names")
@_paths_or_root
@_json
def du() -> None:
    """Add up the size of files, one copy of each.

    \b
    Example:
      kubereduce fs du '/out/*'
    """


@_subcommand("fs_names")
@_paths
@click.option("-p", "--parents", is_flag=True, hidden=True, expose_value=False)
def mkdir() -> None:
    """Make folders and their parents, where missing.

    \b
    Example:
      kubereduce fs mkdir /data/2026
    """


@_subcommand("fs_names")
@_sources
@_target
@_overwrite
def mv() -> None:
    """Move or rename files or folders, each atomically.

    \b
    Example:
      kubereduce fs mv /incoming /data/2026
    """


@_subcommand("fs_names")
@_sources
@_target
@_overwrite
@_habitual_r
def cp() -> None:
    """Copy files or folders. The copies take no space.

    \b
    Example:
      kubereduce fs cp /data /snapshots/monday
    """


@_subcommand("fs_names")
@_paths
@click.option("-r", "-R", "--recursive", is_flag=True, help="Remove folders with all that is in them.")
@click.option("-f", "--force", is_flag=True, help="A path that does not exist is no error.")
@click.option("--skip-trash", is_flag=True, help="Free the space now. This cannot be undone.")
def rm() -> None:
    """Move files to the trash, which keeps them for a day.

    \b
    Example:
      kubereduce fs rm -r /out/wordcount
    """


@_subcommand("fs_names")
@click.argument("path")
@click.argument("target", default="")
def undelete() -> None:
    """Bring back what was last removed from PATH.

    It goes where it was, or to TARGET. `kubereduce fs ls --trash` shows what there is.

    \b
    Example:
      kubereduce fs undelete /out/wordcount
    """


@_subcommand("fs_names")
@_path_or_root
def empty_trash() -> None:
    """Free for good what was removed from PATH or below.

    \b
    Example:
      kubereduce fs empty-trash /out
    """


@_subcommand("fs_care")
@_json
def df() -> None:
    """Show the chunkservers, and their free space.

    \b
    Example:
      kubereduce fs df
    """


@_subcommand("fs_care")
@_path_or_root
@click.option(
    "--verify", is_flag=True, help="First have the servers read every copy and check its checksums."
)
@_json
def fsck() -> None:
    """Name each damaged file; exit 1 if data is missing.

    \b
    Example:
      kubereduce fs fsck --verify /books
    """


@_subcommand("fs_care")
@click.argument("file", type=Path)
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def backup() -> None:
    """Save the namespace to a local file.

    It holds every name and which chunks make each file, not the chunks' bytes.

    \b
    Example:
      kubereduce fs backup names.backup
    """


@_subcommand("fs_care")
@click.argument("file", type=Path)
def restore() -> None:
    """Bring back a backup, once the masters' data is lost.

    \b
    Example:
      kubereduce fs restore names.backup
    """
