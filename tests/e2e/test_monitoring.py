"""An administrator turns monitoring on, runs a job and loses a node, and reads the dashboards."""

import json
import math
import os
import re
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from tests.e2e.sites import CHART, condition, wait_for
from tests.monitoring.dashboards import DASHBOARDS, PANELS, RULES, fill, query_of

MONITORING = (
    "--set=monitoring.enabled=true,monitoring.scrapeInterval=5s",
    "--set=monitoring.prometheus.image=stand-in-prometheus:dev,monitoring.grafana.image=stand-in-grafana:dev",
)
LINES = 60_000
HELD_JOB = """
import time
from kubereduce import task

def mapper(offset, line):
    yield int(line) % 7, 1

def reducer(key, ones):
    while True:
        try:
            task.open(task.params["gate"], "rb").close()
            break
        except FileNotFoundError:
            time.sleep(0.5)
    yield key, sum(ones)
"""


class Monitoring:
    def __init__(self, site):
        self.site = site
        self.started = time.time()
        self.prometheus, self.grafana = self._ready("prometheus"), self._ready("grafana")

    def _ready(self, component):
        def ready():
            pods = [pod for pod in self.site.pods(component) if "deletionTimestamp" not in pod["metadata"]]
            return next((pod for pod in pods if condition(pod, "Ready").get("status") == "True"), None)

        return wait_for(component, ready)

    def get(self, pod, path):
        port = pod["spec"]["containers"][0]["ports"][0]["containerPort"]
        with closing(HTTPConnection(pod["status"]["podIP"], port, timeout=60)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return json.load(reply)

    def api(self, path, **parameters):
        return self.get(self.prometheus, f"/api/v1/{path}?{urlencode(parameters)}")["data"]

    def query(self, expression, job=".+"):
        """The present values, by the values of their labels."""
        found = self.api("query", query=fill(expression, self.site.namespace, job=job))["result"]
        return {" ".join(row["metric"].values()): float(row["value"][1]) for row in found}

    def panel(self, title, job=".+"):
        return self.query(query_of(title), job)

    def has_numbers(self, target):
        if target["instant"]:
            values = self.query(target["expr"]).values()
        else:
            query = fill(target["expr"], self.site.namespace)
            found = self.api("query_range", query=query, start=self.started, end=time.time(), step=2)
            values = [float(value) for row in found["result"] for _, value in row["values"]]
        return any(map(math.isfinite, values))

    def empty_panels(self):
        return [panel["title"] for panel in PANELS if not all(map(self.has_numbers, panel["targets"]))]

    def firing(self):
        """Less those about jobs, which other tests may have failed within the hour."""
        alerts = [alert["labels"] for alert in self.api("alerts")["alerts"] if alert["state"] == "firing"]
        # The lab's volumes are folders on this machine's disk, however full that is.
        ignored = ("KubereduceJobFailed", "KubereduceDiskFilling")
        return {
            (alert["alertname"], alert.get("server")) for alert in alerts if alert["alertname"] not in ignored
        }


def eventually(read, expected, seconds=120):
    deadline = time.monotonic() + seconds
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(1)
    assert found == expected


@pytest.fixture(scope="module")
def monitoring(shared_site):
    if "KUBELAB" not in os.environ:
        pytest.skip("needs the stand-in images that tests/e2e/run builds for the lab")
    shared_site.install(*MONITORING, verb="upgrade")
    yield Monitoring(shared_site)
    shared_site.install(verb="upgrade")


def run_watched_job(site, monitoring, name, folder):
    """It is held in its reducers until Prometheus has scraped its workers twice."""
    (folder / "numbers").write_text("".join(f"{number:09}\n" for number in range(LINES)))
    site.kubereduce("fs", "put", folder / "numbers", f"/{name}/numbers")
    gate = f"/{name}/gate"
    site.apply_job(
        name, HELD_JOB, [f"/{name}/numbers"], workers=2, reducers=2, params={"gate": f"dfs://{gate}"}
    )
    rate = 'count(rate(kubereduce_worker_shuffle_sent_bytes_total{mapreduce_job="$job"}[1m]))'
    wait_for("scrapes of both workers", lambda: monitoring.query(rate, name) == {"": 2}, pause=1)
    site.kubereduce("fs", "append", gate, input="open\n")
    return site.wait_job(name)["status"]


def assert_totals_agree(site, monitoring, name, status):
    def disagreements():
        """Read afresh, since the files of earlier jobs may still be going."""
        usage = json.loads(site.kubereduce("fs", "du", "--json", "/").stdout)
        totals = {"Size of files": usage["size"], "Files": usage["files"]}
        return {title: total for title, total in totals.items() if monitoring.panel(title) != {"": total}}

    eventually(disagreements, {})
    eventually(lambda: monitoring.panel("Jobs", name), {f"{name} Complete": 1})
    tasks = monitoring.panel("Tasks", name)
    assert (tasks["map done"], tasks["reduce done"]) == (status["maps"]["done"], status["reduces"]["done"])
    assert monitoring.panel("Locality", name) == {"node": 0, "rack": 0, "remote": 0} | status["locality"]
    assert monitoring.panel("Records", name) == {
        "in map": LINES,
        "out map": LINES,
        "in reduce": LINES,
        "out reduce": 7,
    }


def test_after_a_job_every_panel_has_data_and_the_totals_agree(site, monitoring, tmp_path):
    status = run_watched_job(site, monitoring, "watched", tmp_path)

    assert_totals_agree(site, monitoring, "watched", status)
    eventually(monitoring.empty_panels, [])
    eventually(lambda: monitoring.panel("Is my data safe?"), {"": 0})
    scraped = monitoring.query("count by (component) (last_over_time(kubereduce_build_info[1h]))")
    assert set(scraped) == {"operator", "master", "chunkserver", "worker"}
    assert monitoring.firing() == set()
    for variable in (variable for board in DASHBOARDS for variable in board["templating"]["list"][1:]):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered = monitoring.api(f"label/{label}/values", **{"match[]": fill(series, site.namespace)})
        assert {"namespace": site.namespace, "cluster": "dfs", "job": "watched"}[variable["name"]] in offered


def test_grafanas_pod_has_its_dashboards_and_a_password_that_outlasts_an_upgrade(site, monitoring):
    notes = site.install(*MONITORING, verb="upgrade").stdout
    command = re.search(r"kubectl get secret .*", notes)[0]
    password = subprocess.check_output(command, shell=True, text=True).strip()

    assert len(password) == 24
    assert monitoring.get(monitoring.grafana, "/api/health") == {
        "password": password,
        "source": 200,
        "dashboards": DASHBOARDS,
        "home": "kubereduce-storage",
    }


def test_other_prometheuses_would_find_every_pod(site):
    options = "--set=monitoring.prometheusOperator.enabled=true,monitoring.dashboards.enabled=true"
    rendered = site.helm("template", "kubereduce", CHART, options).stdout
    objects = {each["kind"]: each for each in yaml.safe_load_all(rendered) if each}

    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(RULES.read_text())
    assert objects["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    monitor = objects["PodMonitor"]["spec"]
    assert monitor["namespaceSelector"]["matchNames"] == [site.namespace]
    for pod in (site.pods(component)[0] for component in ("operator", "master", "chunkserver")):
        ports = {port["name"]: str(port["containerPort"]) for port in pod["spec"]["containers"][0]["ports"]}
        annotations = pod["metadata"]["annotations"]
        assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert ports[monitor["podMetricsEndpoints"][0]["port"]] == annotations["prometheus.io/port"]
        assert annotations["prometheus.io/scrape"] == "true"


@pytest.mark.long
def test_a_lost_node_raises_its_alert_which_clears_when_it_returns(site, monitoring, lab, tmp_path):
    status = run_watched_job(site, monitoring, "before-loss", tmp_path)
    spared = {pod["spec"]["nodeName"] for pod in (monitoring.prometheus, *site.pods("operator"))}
    victim = next(pod for pod in site.pods("chunkserver") if pod["spec"]["nodeName"] not in spared)

    lab("stop", victim["spec"]["nodeName"])

    wait_for("an alert", monitoring.firing, pause=2)
    assert monitoring.firing() == {("KubereduceServerDown", victim["metadata"]["name"])}
    eventually(lambda: monitoring.panel("Is my data safe?"), {"": 1})
    assert monitoring.panel("Servers down") == {"": 1}
    assert monitoring.query("max(max_over_time(kubereduce_dfs_missing_chunks[1h]))") == {"": 0}
    assert_totals_agree(site, monitoring, "before-loss", status)
    eventually(monitoring.empty_panels, [])

    lab("start", victim["spec"]["nodeName"])

    eventually(monitoring.firing, set(), seconds=300)
    eventually(lambda: monitoring.panel("Is my data safe?"), {"": 0})
