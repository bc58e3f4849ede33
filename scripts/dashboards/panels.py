"""The few kinds of panel that both dashboards use, and the frame around them."""

from collections.abc import Mapping, Sequence
from itertools import count
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

CLUSTER = 'namespace="$namespace", dfs_cluster="$cluster"'

Panel = stat.Panel | timeseries.Panel | bargauge.Panel | table.Panel
_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, bargauge.Panel, table.Panel)
_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")


def _panel(panel: _Panel, title: str, meaning: str, unit: str, width: int, height: int) -> _Panel:
    return panel.title(title).description(meaning).unit(unit).span(width).height(height).datasource(_SOURCE)


def _queries(by_legend: Mapping[str, str]) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().datasource(_SOURCE).ref_id(name).legend_format(legend).expr(expression)
        for name, (legend, expression) in zip(ascii_uppercase, by_legend.items(), strict=False)
    ]


def _colours(base: str, steps: Mapping[float, str]) -> dashboard.ThresholdsConfig:
    above = [model.Threshold(value=value, color=colour) for value, colour in steps.items()]
    config = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE)
    return config.steps([model.Threshold(value=None, color=base), *above])


def _last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def number(
    title: str,
    meaning: str,
    unit: str,
    expression: str,
    colours: Mapping[float, str] | None = None,
    base: str = "text",
    width: int = 4,
) -> stat.Panel:
    """The value now. It is an instant query, so that an old value never passes for the present one."""
    return (
        _panel(stat.Panel(), title, meaning, unit, width, 4)
        .with_target(_queries({title: expression})[0].instant())
        .reduce_options(_last_value())
        .graph_mode(options.BigValueGraphMode.NONE)
        .thresholds(_colours(base, colours or {}))
    )


def verdict(
    title: str, meaning: str, expression: str, answers: Sequence[tuple[str, str]], unknown: str
) -> stat.Panel:
    """`expression` gives the index of a (text, colour) in `answers`."""
    texts = {
        str(index): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (text, colour) in enumerate(answers)
    }
    return (
        number(title, meaning, "none", expression, base="red", width=8)
        .mappings([model.ValueMap(options=texts)])
        .no_value(unknown)
        .color_mode(options.BigValueColorMode.BACKGROUND)
    )


def graph(title: str, meaning: str, unit: str, lines: Mapping[str, str], width: int = 8) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    return (
        _panel(timeseries.Panel(), title, meaning, unit, width, 8)
        .targets([query.range() for query in _queries(lines)])
        .min(0)
        .fill_opacity(10)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
    )


def bars(
    title: str, meaning: str, unit: str, lines: Mapping[str, str], colours: Mapping[float, str] | None = None
) -> bargauge.Panel:
    """The last value of each line in the time range."""
    return (
        _panel(bargauge.Panel(), title, meaning, unit, 8, 8)
        .targets([query.range() for query in _queries(lines)])
        .min(0)
        .reduce_options(_last_value())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .thresholds(_colours("blue", colours or {}))
    )


def listing(
    title: str, meaning: str, labels: Mapping[str, str], columns: Mapping[str, tuple[str, str]]
) -> table.Panel:
    """`labels` maps a label to its heading; `columns` maps a heading to a unit and an expression."""
    queries = _queries({heading: expression for heading, (_, expression) in columns.items()})
    values = {f"Value #{name}": heading for name, heading in zip(ascii_uppercase, columns, strict=False)}
    headings = {**labels, **values}
    organize = {
        "excludeByName": {"Time": True},
        "renameByName": headings,
        "indexByName": {name: index for index, name in enumerate(headings)},
    }
    panel = (
        _panel(table.Panel(), title, meaning, "short", 24, 8)
        .targets([query.instant().format(PromQueryFormat.TABLE) for query in queries])
        .with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
    )
    for heading, (unit, _) in columns.items():
        panel.override_by_name(heading, [model.DynamicConfigValue(id_val="unit", value=unit)])
    return panel


def variable(name: str, series: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def frame(
    name: str, rows: Mapping[str, Sequence[Panel]], *variables: dashboard.QueryVariable
) -> model.Dashboard:
    others = dashboard.DashboardLink("kubereduce").type(model.DashboardLinkType.DASHBOARDS)
    board = (
        dashboard.Dashboard(f"kubereduce {name}")
        .uid(f"kubereduce-{name}")
        .tags(["kubereduce"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["kubereduce"]).include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("namespace", "kubereduce_master_leader", "namespace"))
        .with_variable(variable("cluster", 'kubereduce_master_leader{namespace="$namespace"}', "dfs_cluster"))
    )
    for extra in variables:
        board.with_variable(extra)
    ids = count(1)
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board.build()
