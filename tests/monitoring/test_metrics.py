"""What each process tells Prometheus and the kubelet."""

import threading

from prometheus_client.parser import text_string_to_metric_families

from kubereduce.metrics import chunkserver, jobs, operator
from kubereduce.metrics.storage import storage_metrics
from kubereduce.scheduler.history import Summary
from tests.monitoring.samples import get, health, scrape_all, server, serving
from tests.report.simulated import RECORDS, SPLIT, START, simulate


def values(families, name, by=None, **labels):
    found = [
        sample
        for family in families
        for sample in family.samples
        if sample.name == f"kubereduce_{name}" and labels.items() <= sample.labels.items()
    ]
    return {sample.labels[by]: sample.value for sample in found} if by else [sample.value for sample in found]


def test_each_process_serves_only_its_own_metrics():
    own = {
        "operator": {"operator"},
        "master": {"master", "dfs", "job", "rpc", "certificate"},
        "chunkserver": {"chunkserver", "rpc", "certificate"},
        "worker": {"worker", "rpc", "certificate"},
    }
    for component, text in scrape_all().items():
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        assert {sample.name.split("_")[0] for sample in samples} == {"kubereduce"}
        assert {sample.name.split("_")[1] for sample in samples} - {"process"} == own[component] | {"build"}
        assert component == "operator" or {sample.labels["dfs_cluster"] for sample in samples} == {"dfs"}


def test_readiness_follows_the_server_and_probes_leave_no_log(capfd):
    ready = threading.Event()
    with serving(chunkserver.serve(0, "dfs", ready.is_set)) as endpoint:
        assert [get(endpoint, path)[0] for path in ("/readyz", "/healthz", "/other")] == [503, 200, 404]
        ready.set()
        assert get(endpoint, "/readyz")[0] == 200
    assert capfd.readouterr().err == ""


def test_a_new_leader_does_not_say_that_data_is_missing_or_that_it_is_not():
    assert values(storage_metrics(health(settled=False, missing=9)), "dfs_missing_chunks") == []
    assert values(storage_metrics(health(missing=9)), "dfs_missing_chunks") == [9]


def test_a_pod_with_a_new_disk_is_one_server():
    servers = [server("a", "up", used=1), server("a", "dead", used=50), server("b", "silent")]
    families = list(storage_metrics(health(servers=servers)))
    assert values(families, "dfs_server_up") == [1, 0]
    assert values(families, "dfs_server_used_bytes", by="server") == {"a": 1, "b": 10}


def test_a_jobs_totals_count_winners_alone():
    summary = simulate(lose=[("w-1", 5)]).summary
    families = jobs.job_metrics([jobs.Job("count", summary)], START + 60)

    assert values(families, "job_phase", phase="Complete") == [1]
    assert values(families, "job_tasks", by="state", stage="map") == {"waiting": 0, "running": 0, "done": 32}
    assert values(families, "job_records", direction="in") == [RECORDS, RECORDS]
    assert values(families, "job_input_bytes", by="locality") == {"node": 32 * SPLIT, "rack": 0, "remote": 0}
    assert values(families, "job_extra_attempts", reason="lost") == [2]
    assert values(families, "job_duration_seconds") == [summary.ended - START]


def test_ended_jobs_are_bounded_in_age_and_number_and_a_name_shows_its_latest_run():
    now = 10_000
    many = [jobs.Job(f"job-{n}", Summary("Complete", 1, now - n)) for n in range(1000)]
    old = jobs.Job("old", Summary("Failed", 1, now - 3601))
    first, second = jobs.Job("again", Summary("Failed", 1, now)), jobs.Job("again", Summary("Running", 2))

    assert jobs.shown([old, second, first], now) == [second]
    assert {job.name for job in jobs.shown(many, now)} == {f"job-{n}" for n in range(200)}


def test_the_operator_keeps_one_phase_for_a_job_and_none_once_it_is_gone():
    def phases():
        return values(operator.REGISTRY.collect(), "operator_job_phase", by="phase", mapreduce_job="brief")

    operator.saw_job("data", "dfs", "brief", "Pending")
    operator.saw_job("data", "dfs", "brief", "Running")
    assert phases() == {"Running": 1}
    operator.forget("MapReduceJob", "data", "brief")
    assert phases() == {}
