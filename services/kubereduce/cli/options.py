"""The arguments and options that `run` and `submit` share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, get_args

import click

from kubereduce.errors import OptionError
from kubereduce.request import Options
from kubereduce.spec import MAX_REDUCERS, InputFormat, OutputFormat

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PATH = click.Path(readable=False)  # it checks nothing, but shells complete it


class JobCommand(click.Command):
    """Hands what follows `--` to the command as `args`; click alone would take it for more inputs."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["args"] = args[end + 1 :]
        return rest


def _pairs(ctx: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for item in items:
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{item!r} is not NAME=VALUE")
        pairs[name] = value
    return pairs


def _pair_option(flag: str, name: str, text: str) -> Callable[[_Function], _Function]:
    return click.option(flag, name, metavar="K=V", multiple=True, callback=_pairs, help=text)


def _number_option(
    flag: str, least: int, text: str, most: int | None = None
) -> Callable[[_Function], _Function]:
    return click.option(flag, type=click.IntRange(least, most), metavar="N", help=text)


def job_options(function: _Function) -> _Function:
    formats, output_formats = click.Choice(get_args(InputFormat)), click.Choice(get_args(OutputFormat))
    decorators: list[Callable[[_Function], _Function]] = [
        click.argument("paths", nargs=-1, type=_PATH, metavar="[JOB.py] INPUT... [-- ARGS]"),
        click.option(
            "-o",
            "--output",
            type=_PATH,
            metavar="OUT",
            help="The folder to write. Default: print the result.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace OUT, if the job succeeds."),
        click.option("--format", type=formats, help="How files become records. Default: text."),
        click.option("--output-format", type=output_formats, help="How pairs are written. Default: text."),
        click.option("--encoding", metavar="NAME", help="Of text, CSV and JSONL input. Default: utf-8."),
        click.option("--delimiter", metavar="CHAR", help="Of CSV input. Default: as in the header."),
        _number_option("--skip-rows", 0, "Lines to drop above each CSV header."),
        _number_option("--max-bad-records", 0, "Records that may be skipped, and listed in OUT/_bad."),
        click.option("--partition-by", metavar="COLUMN", help="Write a COLUMN=value folder for each value."),
        _pair_option("--param", "params", "A string for task.params. Repeatable."),
        _pair_option("--env", "env", "An environment variable for the job's code. Repeatable."),
        click.option(
            "--file",
            "files",
            type=_PATH,
            metavar="PATH",
            multiple=True,
            help="A file or folder for the working directory and sys.path. Repeatable.",
        ),
        _number_option("--workers", 1, "Task processes for run (default: one a core), pods for submit."),
        _number_option("--reducers", 1, "Reduce tasks a step. Default: by input size.", MAX_REDUCERS),
        click.option("--split-size", metavar="SIZE", help="The most input for one map task. Default: 64Mi."),
        click.option("--memory", metavar="SIZE", help="For each task process. Default: 512Mi."),
        _number_option("--max-attempts", 1, "Tries of a task that the job's code fails. Default: 3."),
        click.option("--mapper", metavar="CMD", help="Hadoop Streaming, in place of JOB.py: maps lines."),
        click.option("--combiner", metavar="CMD", help="Hadoop Streaming: combines sorted map output."),
        click.option("--reducer", metavar="CMD", help="Hadoop Streaming: reduces sorted lines."),
        _pair_option("-D", "settings", "A Hadoop setting. Repeatable."),
    ]
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def parse_job(
    paths: tuple[str, ...], output: str | None, prints: bool = True, **given: object
) -> tuple[str | None, list[str], str | None, Options]:
    """The job file, the inputs, the output, and the keywords of `run()` and `submit()`."""
    options = cast(Options, {name: value for name, value in given.items() if value is not None})
    if output is None and prints:
        if options.get("output_format") in ("parquet", "pairs"):
            raise OptionError(
                f"--output-format {options['output_format']} cannot be printed; give -o FOLDER."
            )
        if "partition_by" in options:
            raise OptionError("--partition-by writes folders; give -o FOLDER.")
    if options.keys() & {"mapper", "combiner", "reducer"}:
        return None, list(paths), output, options
    return (paths[0] if paths else None), list(paths[1:]), output, options
