"""`run()`: the `kubereduce run` command, from Python."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import replace

from kubereduce.errors import JobFailed
from kubereduce.local.job import run_job
from kubereduce.local.reporting import check_report_path, write_report
from kubereduce.local.scratch import Scratch
from kubereduce.local.signals import exiting_on_signals
from kubereduce.request import Job, Location, Options, build_spec, importing_code
from kubereduce.scheduler.history import Summary
from kubereduce.spec import JobSpec, OutputFormat

if TYPE_CHECKING:
    from kubereduce.formats.text_shapes import LineParser


class Result:
    """A finished job. Iterating reads its pairs from `output`, as often as you like."""

    def __init__(self, summary: Summary, output: str, output_format: OutputFormat, spec: JobSpec) -> None:
        self.summary = summary
        self.counters = summary.counters
        self.output = output
        self._format = output_format
        self._spec = spec

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        if self._format == "csv" or (self._format == "text" and not self._line_parser()):
            raise TypeError(
                f"The pairs in {self.output} cannot be read back, because {self._format} output does not "
                'keep their types. Run with output_format="pairs" or with no output, or read the files.'
            )
        return self._pairs()

    def _line_parser(self) -> "LineParser | None":
        from kubereduce.formats.text_shapes import pair_of_line, parser_for

        if self._spec.code.streaming:  # commands know only strings
            return pair_of_line
        return parser_for(self.summary.steps[-1].last.shapes)

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        """As a generator, this keeps the result, and so its temporary folder, alive."""
        from kubereduce.formats.pairs import UnknownClass
        from kubereduce.formats.results import read_lines, read_pairs

        if self._format == "text" and (parse := self._line_parser()):
            yield from map(parse, read_lines(self.output))
            return
        given = 0
        try:
            for pair in read_pairs(self.output, self._format):
                given += 1
                yield pair
        except UnknownClass:  # the pairs may hold objects of the job's own classes
            from kubereduce.jobs.loading import load_job

            load_job(self._spec)
            yield from islice(read_pairs(self.output, self._format), given, None)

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
        if isinstance(job, ModuleType) and job.__package__:
            spec = replace(spec, code=importing_code(job))
        import_paths = [str(Path(path).absolute()) for path in sys.path]
        history = run_job(spec, scratch.work, debug=debug, import_paths=import_paths)
        if report_path:
            write_report(history, report_path)
        if history.summary.phase != "Complete":
            raise JobFailed(history.summary.error)
        result = Result(history.summary, spec.output.path, spec.output.format, spec)
        if output is None:
            scratch.keep_result_for(result)
    return result
