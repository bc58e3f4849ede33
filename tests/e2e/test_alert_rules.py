"""The alerts, the metrics' names and the safety verdict, under Prometheus's own promtool. No cluster."""

import subprocess

import pytest
import yaml

from tests.monitoring.dashboards import ALERTS, PANELS, RULES, fill, query_of
from tests.monitoring.samples import scrape_all

CLUSTER = {"namespace": "data", "dfs_cluster": "dfs"}
SERVER = {"server": "cs-1", "server_node": "n1"}
JOB = {"mapreduce_job": "count"}


def series(name, values, **labels):
    """`values` has one a minute, in promtool's notation."""
    labels = CLUSTER | {"pod": "m-0"} | labels
    text = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"kubereduce_{name}{{{text}}}", "values": values}


def operators(name, values, **labels):
    return series(f"operator_{name}", values, namespace="system", resource_namespace="data", **labels)


def pods(role, ready, wanted):
    return [operators("ready_pods", ready, role=role), operators("wanted_pods", wanted, role=role)]


def disk(free, up="1x60"):
    figures = {"free_bytes": free, "capacity_bytes": "100x60", "up": up}
    return [series(f"dfs_server_{name}", values, **SERVER) for name, values in figures.items()]


def running(advanced, phase="1x60", **labels):
    return [
        series("job_advance_timestamp_seconds", advanced, **JOB, **labels),
        series("job_phase", phase, phase="Running", **JOB, **labels),
    ]


# alert, situation, series, its labels and summary, minutes at which it fires, minutes at which it does not
CASES = [
    (
        "DataMissing",
        "across a change of leader",
        [
            series("dfs_missing_chunks", "0 0 4 4 stale"),
            series("dfs_missing_chunks", "_x3 4 4 4 0", pod="m-1"),
        ],
        (CLUSTER, "4 chunks of data/dfs have no readable copy."),
        [3, 4, 5],
        [1, 2, 6],
    ),
    (
        "CopiesNotRecovering",
        "repairs stop",
        [series("dfs_under_replicated_chunks", "7x50 0"), series("dfs_repairs_total", "0+1x20 20x40")],
        (CLUSTER, "7 chunks of data/dfs lack copies, and none is being made."),
        [42],
        [20, 35, 51],
    ),
    (
        "NotWritable",
        "for more than a restart",
        [series("dfs_writable", "0 0 1 0x10 1")],
        (CLUSTER, "data/dfs cannot take writes."),
        [9],
        [1, 6, 14],
    ),
    (
        "ServerDown",
        "seen by both the master and the operator",
        [series("dfs_server_up", "1 0x5 1", **SERVER), *pods("chunkserver", "4 3x5 4", "4x7")],
        (CLUSTER | SERVER, "cs-1 of data/dfs is down."),
        [4],
        [2, 7],
    ),
    (
        "ServerDown",
        "never seen by the master",
        [series("dfs_server_up", "1x7", **SERVER), *pods("chunkserver", "4 3x5 4", "4x7")],
        (CLUSTER, "A chunkserver of data/dfs is down."),
        [4],
        [2, 7],
    ),
    (
        "DiskFailing",
        "errors go on",
        [series("dfs_server_failing", "0 1x8 0", **SERVER)],
        (CLUSTER | SERVER, "The disk of data/cs-1 gives errors."),
        [7],
        [3, 10],
    ),
    (
        "DiskFilling",
        "past 85%",
        disk("20x14 10x14 50x10"),
        (CLUSTER | SERVER, "The disk of data/cs-1 is 90% full."),
        [26],
        [14, 20, 30],
    ),
    ("DiskFilling", "on a dead server", disk("0x60", up="0x60"), None, [], [30]),
    (
        "NoLeader",
        "masters up",
        [series("master_leader", "0x12"), series("master_leader", "1 0 1 0x5 1x3", pod="m-1")],
        (CLUSTER, "data/dfs has no leading master, so files and jobs wait."),
        [7],
        [1, 4, 10],
    ),
    (
        "NoLeader",
        "all masters gone",
        [series("master_leader", "1 1 stale _x6 1"), *pods("master", "0x12", "3x12")],
        (CLUSTER, "data/dfs has no leading master, so files and jobs wait."),
        [6],
        [1, 9],
    ),
    (
        "QuorumAtRisk",
        "two of three",
        pods("master", "3 2x8 3", "3x10"),
        (CLUSTER, "Only 2 of the masters of data/dfs are ready."),
        [7],
        [3, 10],
    ),
    ("QuorumAtRisk", "a single master", pods("master", "0x10", "1x10"), None, [], [9]),
    (
        "CertificateExpiring",
        "until it is renewed",
        [
            series("certificate_expiry_timestamp_seconds", "1210200x30 30000000", certificate="leaf"),
            series("certificate_expiry_timestamp_seconds", "900000000x31", certificate="ca"),
        ],
        (CLUSTER | {"certificate": "leaf"}, "A leaf certificate of data/dfs expires within 14 days."),
        [25],
        [10, 31],
    ),
    (
        "JobStuck",
        "running, across a change of leader",
        running("0+60x5 300x14 stale", "1x20 stale") + running("_x21 300x24 2760", "_x21 1x30", pod="m-1"),
        (CLUSTER | JOB, "The job data/count is making no progress."),
        [37],
        [30, 46],
    ),
    ("JobStuck", "suspended", running("0x60", phase="0x60"), None, [], [50]),
    ("JobStuck", "one long task that keeps writing", running("0+60x60"), None, [], [50]),
    (
        "JobStuck",
        "pending",
        [operators("job_phase", "1x20 stale", phase="Pending", **JOB)],
        (CLUSTER | JOB, "The job data/count is making no progress."),
        [16],
        [10, 21],
    ),
    (
        "JobFailed",
        "and deleted at once",
        [series("job_phase", "0 1x59 stale", phase="Failed", **JOB)],
        (CLUSTER | JOB, "The job data/count failed."),
        [1, 60],
        [0, 61],
    ),
    (
        "JobFailed",
        "before it reached a master, and kept",
        [operators("job_phase", "_ 1x90", phase="Failed", **JOB)],
        (CLUSTER | JOB, "The job data/count failed."),
        [1, 60],
        [0, 62],
    ),
    (
        "OperatorFailing",
        "more than once",
        [operators("pass_errors_total", "0 1x19 2+1x20 22x10", kind="DFSCluster")],
        (
            {"namespace": "system", "kind": "DFSCluster"},
            "The operator in system keeps failing on a DFSCluster.",
        ),
        [38],
        [18, 50],
    ),
    (
        "OperatorDown",
        "for more than a restart",
        [series("build_info", "1 1 stale _x14 1", component="operator")],
        ({"component": "operator"}, "No kubereduce operator answers Prometheus."),
        [13],
        [5, 17],
    ),
]


def promtool(*arguments, stdin=None):
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def run_rule_test(folder, test):
    path = folder / "test.yaml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [{"interval": "1m", **test}]}))
    promtool("test", "rules", path)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}, {case[1]}")
def test_an_alert_fires_when_it_should_and_only_then(case, tmp_path):
    name, _, inputs, expected, firing, quiet = case
    rule = next(rule for rule in ALERTS if rule["alert"] == f"Kubereduce{name}")
    checks = [{"alertname": rule["alert"], "eval_time": f"{minute}m", "exp_alerts": []} for minute in quiet]
    for minute in firing:
        labels, summary = expected
        alert = {
            "exp_labels": labels | rule["labels"],
            "exp_annotations": rule["annotations"] | {"summary": summary},
        }
        checks.append({"alertname": rule["alert"], "eval_time": f"{minute}m", "exp_alerts": [alert]})
    run_rule_test(tmp_path, {"input_series": inputs, "alert_rule_test": checks})


def test_every_alert_has_a_case_in_which_it_fires():
    assert {f"Kubereduce{case[0]}" for case in CASES if case[4]} == {rule["alert"] for rule in ALERTS}


def test_the_top_panel_gives_the_worst_state_and_never_guesses(tmp_path):
    inputs = [
        series("dfs_replication", "3 3 3 1 3 3 3"),
        series("dfs_server_up", "1 0 1 1 1 0 1", **SERVER),
        series("dfs_under_replicated_chunks", "0 0 5 0 5 5 stale"),
        series("dfs_last_copy_chunks", "0 0 0 0 2 2 stale"),
        series("dfs_missing_chunks", "0 0 0 0 0 1 stale"),
    ]
    verdicts = [[0], [1], [1], [2], [3], [4], []]
    expression = fill(query_of("Is my data safe?"), "data")
    checks = [
        {
            "expr": expression,
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": "{}", "value": v} for v in found],
        }
        for minute, found in enumerate(verdicts)
    ]
    run_rule_test(tmp_path, {"input_series": inputs, "promql_expr_test": checks})


def test_every_panels_query_is_promql(tmp_path):
    queries = [fill(target["expr"], "data") for panel in PANELS for target in panel["targets"]]
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "panels.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "panels.yaml")


def test_metrics_follow_prometheus_conventions():
    for text in scrape_all().values():
        assert "kubereduce_build_info" in text
        promtool("check", "metrics", stdin=text)
