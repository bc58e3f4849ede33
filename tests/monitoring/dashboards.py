"""The chart's dashboards and alerts, read as Grafana and Prometheus would read them."""

import json
import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "kubereduce"
RULES = CHART / "alerts" / "rules.yaml"
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(CHART.glob("dashboards/*.json"))]
PANELS = [panel for board in DASHBOARDS for panel in board["panels"] if panel["type"] != "row"]
ALERTS = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def fill(expression, namespace, cluster="dfs", job=".+"):
    values = {"namespace": namespace, "cluster": cluster, "job": job, "__rate_interval": "1m"}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], expression)


def query_of(title, index=0):
    return next(panel for panel in PANELS if panel["title"] == title)["targets"][index]["expr"]
