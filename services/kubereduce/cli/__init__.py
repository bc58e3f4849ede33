"""The `kubereduce` command. Each subcommand's module is imported only when it is called."""

import gc
from importlib import import_module
from typing import Any

import click

from kubereduce.errors import KubereduceError, OptionError

# Each is the `command` of the module of its name.
_COMMANDS = {
    "run": "Run a job on this machine.",
    "submit": "Run a job on a Kubernetes cluster.",
    "job": "Show a cluster job's logs or report.",
    "fs": "Work with files in the distributed file system.",
    "dev": "Run a file system on this machine.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        # What imports make lives on, so collecting it, then or at exit, only slows a short command.
        gc.disable()
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        gc.freeze()
        gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OptionError as error:
            raise click.UsageError(str(error)) from None
        except KubereduceError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kubereduce")
def main() -> None:
    """MapReduce and a distributed file system, on a laptop or on Kubernetes.

    \b
    Example:
      kubereduce run wordcount.py books/ -o counts
    """
