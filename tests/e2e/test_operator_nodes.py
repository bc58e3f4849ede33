"""What an administrator does to nodes, and what happens to them. These run only on the lab."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.e2e.operator_files import Files
from tests.e2e.operator_jobs import counts_in, write_books
from tests.e2e.sites import ROOT, condition, wait_for

ZONE = "topology.kubernetes.io/zone"


@contextmanager
def cordoned(site, *nodes):
    try:
        for node in nodes:
            site.patch(f"nodes/{node}", spec={"unschedulable": True})
        yield
    finally:
        for node in nodes:
            site.patch(f"nodes/{node}", spec={"unschedulable": None})


def drain(site, node):
    """Of this site's pods alone, so that other namespaces on the lab are left in peace."""
    ours = {
        pod["metadata"]["name"] for pod in site.get("pods")["items"] if pod["spec"].get("nodeName") == node
    }
    for name in ours:
        site.patch(f"pods/{name}", metadata={"labels": {"drain": site.namespace}})
    site.kubectl(
        "drain", node, "--delete-emptydir-data", f"--pod-selector=drain={site.namespace}", "--timeout=300s"
    )
    assert ours


def node_names(site):
    return [node["metadata"]["name"] for node in site.get("nodes")["items"]]


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_drain_of_any_node_ends_with_every_file_readable(site, lab, tmp_path):
    with Files(site, tmp_path).read_throughout():
        for node in node_names(site):
            with cordoned(site, node):
                drain(site, node)
                site.wait_condition("dfsclusters/dfs", "Degraded")
            site.wait_healthy()


@pytest.mark.long
def test_a_node_that_is_gone_for_good_heals_and_the_condition_gives_the_command(site, lab, tmp_path):
    files = Files(site, tmp_path)
    spared = {pod["spec"]["nodeName"] for pod in site.pods("operator")}
    node = next(
        pod["spec"]["nodeName"] for pod in site.pods("master") if pod["spec"]["nodeName"] not in spared
    )
    [lost] = (pod["metadata"]["name"] for pod in site.pods("chunkserver") if pod["spec"]["nodeName"] == node)
    lab("stop", node)
    message = site.wait_condition("dfsclusters/dfs", "Degraded", reason="NodeLost")["message"]
    wait_for(
        "the data to heal", lambda: all(len(holders - {lost}) == 3 for holders in files.holders()), pause=2
    )
    assert condition(site.get("dfsclusters/dfs"), "Ready")["status"] == "True"

    commands = [line.partition(": kubectl ")[2].split() for line in message.splitlines()]
    assert len(commands) == 2
    for command in commands:
        site.kubectl(*command)
    site.wait_healthy()
    assert node not in {pod["spec"]["nodeName"] for pod in (*site.pods("master"), *site.pods("chunkserver"))}
    files.check()

    # Leave the servers spread as they were.
    lab("start", node)
    wait_for(f"{node} to return", lambda: not site.get(f"nodes/{node}")["spec"].get("taints"))
    for command in commands:
        site.kubectl(*(word for word in command if word != "--force"))
    site.wait_condition("dfsclusters/dfs", "Degraded")
    site.wait_healthy()


@pytest.mark.long
def test_the_example_fits_one_small_unlabelled_node(new_site, lab, tmp_path):
    site = new_site
    only, *others = node_names(site)
    rack = site.get(f"nodes/{only}")["metadata"]["labels"][ZONE]
    hard = {"requests.cpu": "1", "requests.memory": "2Gi"}
    site.request("POST", "resourcequotas", {"metadata": {"name": "small"}, "spec": {"hard": hard}})
    expected = write_books(tmp_path / "books")
    site.patch(f"nodes/{only}", metadata={"labels": {ZONE: None}})
    try:
        with cordoned(site, *others):
            example = [ROOT / "scripts/example.sh", site.image, site.namespace, tmp_path / "books"]
            tools = {"KUBEREDUCE": str(Path(sys.executable).with_name("kubereduce"))}
            shown = subprocess.run(
                example, env=os.environ | tools, check=True, stdout=subprocess.PIPE, text=True
            )
            assert "\t".join(map(str, expected.most_common(1)[0])) in shown.stdout
            assert counts_in(site, "wordcount") == expected
            assert {pod["metadata"]["labels"]["kubereduce.dev/rack"] for pod in site.pods("chunkserver")} == {
                only
            }
    finally:
        site.patch(f"nodes/{only}", metadata={"labels": {ZONE: rack}})


@pytest.mark.long
def test_a_drain_with_one_master_is_not_blocked(new_site, lab):
    site = new_site
    site.install("--wait")
    node = next(name for name in node_names(site) if name != site.pods("operator")[0]["spec"].get("nodeName"))
    there = {"podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}}
    site.apply_cluster(replication=2, masters={"replicas": 1} | there, chunkservers={"replicas": 2} | there)
    with cordoned(site, node):
        drain(site, node)
    site.wait_condition("dfsclusters/dfs", "Degraded")
    site.wait_healthy()


@pytest.mark.long
def test_a_volume_that_the_pod_cannot_write_gives_a_message_that_names_the_fix(new_site, lab):
    """The lab's volumes belong to root, as a new cloud disk does."""
    site = new_site
    site.install("--wait")
    servers = {"replicas": 1, "podTemplate": {"spec": {"securityContext": {"fsGroup": None}}}}
    site.create("DFSCluster", "dfs", {"replication": 1, "masters": {"replicas": 1}, "chunkservers": servers})
    assert "fsGroup" in site.wait_condition("dfsclusters/dfs", "Degraded", reason="Crashing")["message"]
    site.patch("dfsclusters/dfs", spec={"chunkservers": {"podTemplate": None}})
    site.wait_healthy()
