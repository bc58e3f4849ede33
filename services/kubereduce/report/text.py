"""The report for a terminal."""

import textwrap

from kubereduce.report import tables
from kubereduce.report.finding import Finding
from kubereduce.report.findings import findings
from kubereduce.report.run import Run
from kubereduce.report.words import duration, printable, printable_lines

_WIDTH = 100
_HOT_KEYS = 5


def render_text(run: Run) -> str:
    blocks = [f"{printable(run.history.name)}: {tables.headline(run)}"]
    if error := run.history.summary.error:
        blocks.append(printable_lines(error))
    blocks += [_finding(number, finding) for number, finding in enumerate(findings(run), 1)]
    figures = (
        tables.stages(run),
        tables.hot_keys(run, _HOT_KEYS),
        tables.locality(run),
        tables.counters(run),
    )
    blocks += [_table(table) for table in figures if table.rows]
    return "\n\n".join(blocks)


def _finding(number: int, finding: Finding) -> str:
    cost = f" (cost about {duration(finding.seconds)})" if finding.seconds else ""
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent="   ", subsequent_indent="   ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(
        [f"{number}. {finding.title}{cost}", *map(wrapper.fill, (finding.evidence, finding.advice))]
    )


def _table(table: tables.Table) -> str:
    rows = [table.headings, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )
