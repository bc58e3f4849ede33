"""The dashboards and alerts agree with their source, with the metrics, and with the docs."""

import re
import shutil
from itertools import product

import pytest
from click.testing import CliRunner

from scripts.dashboards.__main__ import CHART_FOLDER, main
from tests.monitoring.dashboards import ALERTS, DASHBOARDS, PANELS, ROOT
from tests.monitoring.samples import scrape_all


@pytest.fixture(scope="module")
def served():
    return set(re.findall(r"^kubereduce_\w+", "".join(scrape_all().values()), re.MULTILINE))


def test_the_charts_dashboards_are_current(tmp_path):
    assert CliRunner().invoke(main, ["--check"]).output == ""

    shutil.copytree(CHART_FOLDER, tmp_path, dirs_exist_ok=True)
    (tmp_path / "kubereduce-jobs.json").write_text("{}")
    assert CliRunner().invoke(main, ["--check", "--folder", str(tmp_path)]).exit_code == 1


def test_every_query_names_metrics_that_are_served(served):
    queries = [target["expr"] for panel in PANELS for target in panel["targets"]]
    queries += [alert["expr"] for alert in ALERTS]
    queries += [variable["query"] for board in DASHBOARDS for variable in board["templating"]["list"]]
    assert set(re.findall(r"kubereduce_\w+", " ".join(queries))) - served == set()


def test_every_metric_is_in_the_docs(served):
    docs = (ROOT / "docs" / "monitoring.md").read_text()
    documented = set()
    for prefix, names in re.findall(r"^\| `(kubereduce_\w*)` \|(.*)", docs, re.MULTILINE):
        documented |= {prefix + name for name in re.findall(r"`(\w+)", names)}
    names = {re.sub(r"(?<=_seconds)_(bucket|sum|count)$", "", name) for name in served}
    assert {name for name in names if "_process_" not in name} - documented == set()


@pytest.mark.parametrize("board", DASHBOARDS, ids=lambda board: board["uid"])
def test_panels_have_units_and_known_variables_and_do_not_overlap(board):
    variables = {variable["name"] for variable in board["templating"]["list"]} | {"__rate_interval"}
    cells = []
    for panel in board["panels"]:
        x, y, width, height = (panel["gridPos"][name] for name in "xywh")
        assert x + width <= 24
        cells += product(range(x, x + width), range(y, y + height))
        if panel["type"] != "row":
            assert panel["fieldConfig"]["defaults"]["unit"]
            assert set(re.findall(r"\$\{?(\w+)", str(panel))) <= variables
    assert len(cells) == len(set(cells))


def test_every_alert_has_its_runbook():
    headings = re.findall(r"^## (\w+)$", (ROOT / "docs" / "runbooks.md").read_text(), re.MULTILINE)
    assert headings == [alert["alert"] for alert in ALERTS]
    for alert in ALERTS:
        assert alert["annotations"]["runbook"] == f"docs/runbooks.md#{alert['alert'].lower()}"
