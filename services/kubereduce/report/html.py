"""The report as one page. It has no script, and loads nothing."""

from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from kubereduce.report import tables, words
from kubereduce.report.charts import partition_sizes
from kubereduce.report.findings import findings
from kubereduce.report.run import Run
from kubereduce.report.timeline import timeline

_HOT_KEYS = 10
_MOST_PARTITION_CHARTS = 6


def render_page(run: Run) -> str:
    templates = Environment(
        loader=PackageLoader("kubereduce.report", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(duration=words.duration, printable=words.printable, lines=words.printable_lines)
    found = findings(run)
    reduces = [stage for stage in run.stages_of("reduce") if stage.winners]
    longest = sorted(reduces, key=lambda stage: stage.start - stage.end)[:_MOST_PARTITION_CHARTS]
    return templates.get_template("page.html").render(
        history=run.history,
        started=datetime.fromtimestamp(run.history.summary.started, UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
        headline=tables.headline(run),
        findings=found,
        timeline=timeline(run, found) if run.spans else "",
        partitions=[partition_sizes(stage) for stage in sorted(longest, key=lambda stage: stage.step)],
        stages=tables.stages(run),
        hot_keys=tables.hot_keys(run, _HOT_KEYS),
        locality=tables.locality(run),
        counters=tables.counters(run),
        failures=tables.failures(run),
    )
