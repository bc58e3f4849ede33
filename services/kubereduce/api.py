"""`run()`: the `kubereduce run` command, from Python."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Unpack

from msgspec.structs import replace

from kubereduce.errors import JobFailed
from kubereduce.local.job import run_job
from kubereduce.local.reporting import check_report_path, write_report
from kubereduce.local.scratch import Scratch
from kubereduce.local.signals import exiting_on_signals
from kubereduce.request import Job, Location, Options, build_spec
from kubereduce.scheduler.history import Summary
from kubereduce.spec import Code, OutputFormat

_IMPORT_MODULE = """\
import importlib
globals().update(item for item in vars(importlib.import_module({!r})).items() if item[0][:2] != "__")
"""


class Result:
    """A finished job. Iterating reads its pairs from `output`, as often as you like."""

    def __init__(self, summary: Summary, output: str, output_format: OutputFormat) -> None:
        self.summary = summary
        self.counters = summary.counters
        self.output = output
        self._format = output_format

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        from kubereduce.formats.results import read_pairs

        # As a generator, this keeps the result, and so its temporary folder, alive.
        yield from read_pairs(self.output, self._format)

    def __fspath__(self) -> str:
        """A result can be the next job's input."""
        return self.output

    def __repr__(self) -> str:
        return f"Result(output={self.output!r}, counters={self.counters!r})"


def run(
    job: Job,
    inputs: Location | Iterable[Location],
    output: Location | None = None,
    *,
    debug: bool = False,
    report: Location | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run a job on this machine, or raise JobFailed.

    `job` is a path or a module; it is None with the Streaming options `mapper`, `combiner` and `reducer`.
    With no `output`, the pairs keep their types, in a temporary folder that lasts as long as the result.
    """
    if output is None and not options.get("output_format"):
        options["output_format"] = "pairs"
    report_path = check_report_path(report)
    with exiting_on_signals(), Scratch() as scratch:
        spec = build_spec(job, inputs, scratch.result if output is None else output, **options)
        if isinstance(job, ModuleType) and job.__spec__ and job.__package__:
            # Loaded by its path, a module of a package could not import its siblings.
            spec = replace(spec, code=Code(python=_IMPORT_MODULE.format(job.__spec__.name)))
        import_paths = [str(Path(path).absolute()) for path in sys.path]
        history = run_job(spec, scratch.work, debug=debug, import_paths=import_paths)
        if report_path:
            write_report(history, report_path)
        if history.summary.phase != "Complete":
            raise JobFailed(history.summary.error)
        result = Result(history.summary, spec.output.path, spec.output.format)
        if output is None:
            scratch.keep_result_for(result)
    return result
