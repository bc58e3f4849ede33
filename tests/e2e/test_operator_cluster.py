"""What an administrator does to a cluster. After each step, every file is still there."""

import json
import os
import shutil

import pytest

from tests.e2e.operator_files import Files
from tests.e2e.operator_jobs import COUNT, uids
from tests.e2e.sites import CHART, Site, condition, wait_for


@pytest.fixture
def files(site, tmp_path):
    return Files(site, tmp_path)


def set_spec(site, **spec):
    site.patch("dfsclusters/dfs", spec=spec)


def replace_with_empty_volume(site, pod):
    old = site.get(f"pods/{pod}")["metadata"]["uid"]
    site.request("DELETE", f"persistentvolumeclaims/data-{pod}")
    site.delete_pod(pod)
    wait_for(f"a new {pod}", lambda: (new := site.get(f"pods/{pod}")) and new["metadata"]["uid"] != old)


def test_a_chunkserver_is_drained_before_it_is_removed_and_a_new_one_joins(site, files):
    set_spec(site, chunkservers={"replicas": 3})
    assert site.wait_healthy()["status"]["chunkservers"] == "3/3"
    staying = {f"dfs-chunkserver-{index}" for index in range(3)}
    assert all(holders >= staying for holders in files.holders())
    wait_for("its volume to go", lambda: site.get("persistentvolumeclaims/data-dfs-chunkserver-3") is None)
    set_spec(site, chunkservers={"replicas": 4})
    assert site.wait_healthy()["status"]["chunkservers"] == "4/4"
    files.check()


def test_larger_volumes_grow_or_a_condition_refuses_them(site):
    before = uids(site, "chunkserver")
    set_spec(site, chunkservers={"storage": {"size": "11Gi"}})

    def settled():
        cluster = site.get("dfsclusters/dfs")
        progress = condition(cluster, "Progressing")
        grown = progress.get("reason") == "UpToDate" and cluster["status"]["chunkserverVolumeSize"] == "11Gi"
        return (grown or progress.get("reason") == "ChangeRefused") and progress

    if (progress := wait_for("growth or a refusal", settled))["reason"] == "ChangeRefused":
        assert "data-dfs-chunkserver-" in progress["message"]
        set_spec(site, chunkservers={"storage": {"size": "10Gi"}})
        site.wait_condition("dfsclusters/dfs", "Progressing", "False", "UpToDate")
    assert uids(site, "chunkserver") == before


@pytest.mark.long
def test_a_pod_that_comes_back_with_a_new_address_is_found_and_one_with_an_empty_volume_is_refilled(
    site, files
):
    site.delete_pod("dfs-chunkserver-0")
    site.wait_condition("dfsclusters/dfs", "Degraded")
    site.wait_healthy()
    replace_with_empty_volume(site, "dfs-chunkserver-1")
    replace_with_empty_volume(site, "dfs-master-1")
    site.wait_condition("dfsclusters/dfs", "Degraded")
    site.wait_healthy()
    wait_for("three copies", lambda: all(len(holders) == 3 for holders in files.holders()))
    files.check()


@pytest.mark.long
def test_new_certificates_restart_every_server_in_turn_with_every_file_readable(site, files):
    before = uids(site, "master", "chunkserver")
    with files.read_throughout():
        for role in ("master", "chunkserver", "operator"):
            site.request("DELETE", f"secrets/dfs-{role}-tls")

        def all_new():
            pods = [*site.pods("master"), *site.pods("chunkserver")]
            away = 7 - sum(condition(pod, "Ready").get("status") == "True" for pod in pods)
            assert away <= 2  # one; but two lists may each see another
            return not away and {pod["metadata"]["uid"] for pod in pods}.isdisjoint(before.values())

        wait_for("all servers to be replaced", all_new, seconds=600, pause=1)
        site.wait_healthy()
    replaced = [event for event in site.events("dfs") if event["reason"] == "PodReplaced"]
    assert len(replaced) >= 7


@pytest.mark.long
def test_data_outlives_helm_and_its_cluster_and_the_namespace_can_be_deleted(new_site, tmp_path):
    site = new_site
    site.install()
    small = {
        "masters": {"replicas": 1},
        "chunkservers": {"replicas": 2},
        "replication": 2,
        "chunkSize": "64Ki",
    }
    site.apply_cluster(**small)
    files, servers = Files(site, tmp_path), uids(site, "master", "chunkserver")
    authority = site.get("secrets/dfs-ca-tls")["data"]

    site.install("--set", "logLevel=debug", "--wait", verb="upgrade")
    site.helm("uninstall", "kubereduce", "--wait")
    files.check()
    site.install("--wait")
    set_spec(site, serviceAccounts=["reader"])
    site.wait_healthy()
    assert uids(site, "master", "chunkserver") == servers

    site.request("DELETE", "dfsclusters/dfs")
    site.apply_cluster(**small)
    assert set(uids(site, "master", "chunkserver").values()).isdisjoint(servers.values())
    assert site.get("secrets/dfs-ca-tls")["data"] == authority
    files.check()

    set_spec(site, masters={"replicas": 3})
    assert site.wait_healthy()["status"]["masters"] == "3/3"
    files.check()

    site.helm("uninstall", "kubereduce")
    site.request("DELETE", f"namespaces/{site.namespace}")
    wait_for("the namespace to go", lambda: site.get(f"namespaces/{site.namespace}") is None)


@pytest.mark.long
def test_helm_upgrade_upgrades_the_crds(new_site, tmp_path):
    site, crd = new_site, "crd/dfsclusters.kubereduce.dev"
    site.install()
    owner = f"meta.helm.sh/release-namespace={site.namespace}"
    site.kubectl("annotate", "--overwrite", crd, "crd/mapreducejobs.kubereduce.dev", owner)
    newer = shutil.copytree(CHART, tmp_path / "chart")
    definition = newer / "definitions/dfsclusters.yaml"
    definition.write_text(definition.read_text().replace("Copies of each chunk.", "Newer words."))
    site.install(verb="upgrade", chart=newer)
    assert "Newer words." in site.kubectl("get", crd, "-o", "yaml").stdout
    site.install(verb="upgrade")
    assert "Newer words." not in site.kubectl("get", crd, "-o", "yaml").stdout


@pytest.mark.long
def test_the_user_role_is_enough_for_submit_fs_and_job_in_another_watched_namespace(
    new_site, image, tmp_path
):
    with Site(image) as home:
        user = {"kind": "ServiceAccount", "name": "ada", "namespace": new_site.namespace}
        home.install("--set-json", json.dumps({"watchNamespaces": [new_site.namespace], "users": [user]}))
        new_site.apply_cluster(masters={"replicas": 1}, chunkservers={"replicas": 1}, replication=1)
        new_site.request("POST", "serviceaccounts", {"metadata": {"name": "ada"}})
        config = json.loads(new_site.kubectl("config", "view", "--minify", "--flatten", "-o", "json").stdout)
        config["users"][0]["user"] = {"token": new_site.kubectl("create", "token", "ada").stdout.strip()}
        (tmp_path / "config").write_text(json.dumps(config))
        (tmp_path / "job.py").write_text(COUNT)
        (tmp_path / "text").write_text("a b a\n")
        as_ada = {"env": os.environ | {"KUBECONFIG": str(tmp_path / "config")}}

        submit = ("submit", tmp_path / "job.py", tmp_path / "text", "--name", "mine", "-o", "dfs:///mine")
        new_site.kubereduce(*submit, **as_ada)
        assert sorted(new_site.kubereduce("fs", "cat", "/mine/part-*", **as_ada).stdout.splitlines()) == [
            "a\t2",
            "b\t1",
        ]
        new_site.kubereduce("job", "logs", "mine", **as_ada)
        assert "Forbidden" in new_site.kubectl("get", "secret/dfs-ca-tls", check=False, **as_ada).stderr
