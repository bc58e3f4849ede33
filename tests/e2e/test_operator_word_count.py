"""What a new user types, and what the API server refuses."""

import json
from collections import Counter

import pytest
import yaml

from tests.e2e.operator_jobs import counts_in, wait_no_pods, write_books
from tests.e2e.sites import ROOT, ApiError, wait_for

WORD_COUNT = ROOT / "manifests/wordcount.yaml"


def rack_of(site, pod):
    path = f"pods/{pod['metadata']['name']}"
    return wait_for(
        f"the rack of {path}", lambda: site.get(path)["metadata"]["labels"].get("kubereduce.dev/rack")
    )


def test_word_count_from_helm_install_to_fs_cat(site, tmp_path):
    """The fixture has run `helm install` and `kubectl apply`, under restricted Pod Security."""
    expected = write_books(tmp_path / "books")
    site.kubectl("wait", "--for=condition=Ready", "dfscluster/dfs", "--timeout=300s")
    site.kubereduce("fs", "put", tmp_path / "books", "/books")
    nodes = {pod["spec"]["nodeName"] for pod in site.pods("chunkserver")}
    racks = {rack_of(site, pod) for pod in site.pods("chunkserver")}

    def spread():
        """A write may leave its third copy to repair, and a move makes a fourth for a while."""
        chunks = json.loads(site.kubereduce("fs", "stat", "--json", "/books/a.txt").stdout)["chunks"]
        assert len(chunks) > 1
        return all(
            len({copy[place] for copy in chunk["replicas"]}) == min(3, len(places))
            for chunk in chunks
            for place, places in (("node", nodes), ("rack", racks))
        )

    wait_for("copies on separate nodes and racks", spread)

    site.kubectl("apply", "-f", WORD_COUNT)
    workers = wait_for("workers", lambda: site.pods("worker", job="wordcount"), pause=0.1)
    site.wait_job("wordcount")
    site.kubectl("wait", "--for=condition=Complete", "mapreducejob/wordcount", "--timeout=300s")
    assert counts_in(site, "wordcount") == Counter(expected)

    for worker in workers:
        [[term]] = worker["spec"]["affinity"]["nodeAffinity"].popitem()[1].values()
        assert term["matchFields"][0]["values"][0] in nodes
    status = site.job("wordcount")["status"]
    size = sum(path.stat().st_size for path in (tmp_path / "books").iterdir())
    assert status["locality"]["node"] > 0
    assert sum(status["locality"].values()) >= size
    assert status["maps"]["done"] == status["maps"]["total"] > 0
    shown = {"Healthy", "3/3", "4/4", "Complete", status["nodeLocal"]}
    wait_for("the table", lambda: shown <= set(site.kubectl("get", "dfscluster,mapreducejob").stdout.split()))
    wait_no_pods(site, "wordcount")
    wait_for("its event", lambda: "Completed" in {event["reason"] for event in site.events("wordcount")})


def test_every_pod_has_its_rack_and_metrics_and_only_the_operator_has_a_token(site):
    for component in ("operator", "master", "chunkserver"):
        pod = site.pods(component)[0]
        name = pod["metadata"]["name"]
        assert rack_of(site, pod)
        assert "kubereduce_build_info" in site.get(f"pods/{name}:9090/proxy/metrics")
        assert any("projected" in volume for volume in pod["spec"]["volumes"]) == (component == "operator")


def test_a_misspelt_field_gives_one_message_and_makes_nothing(site):
    manifest = (
        WORD_COUNT.read_text().replace("cluster: dfs", "wrokers: 2").replace("name: wordcount", "name: typo")
    )
    refused = site.kubectl("apply", "-f", "-", input=manifest, check=False)
    assert refused.returncode == 1
    [message] = refused.stderr.splitlines()
    assert 'unknown field "spec.wrokers"' in message
    assert site.job("typo") is None


def test_bad_and_changed_too_late_specs_are_refused_at_apply(site):
    job = yaml.safe_load(WORD_COUNT.read_text())["spec"] | {"suspend": True, "podTemplate": {"spec": {}}}
    for kind, name, spec, message in [
        ("DFSCluster", "d" * 41, {}, "at most 40"),
        ("DFSCluster", "1dfs", {}, "a letter first"),
        ("DFSCluster", "bad", {"chunkservers": {"replicas": 2}}, "replication cannot be more"),
        ("DFSCluster", "bad", {"masters": {"replicas": 2}}, "supported values"),
        ("DFSCluster", "bad", {"chunkSize": "2Gi"}, "chunkSize must be"),
        ("DFSCluster", "bad", {"chunkSize": 12}, "chunkSize must be"),
        ("DFSCluster", "bad", {"chunkSize": "64K"}, "chunkSize must be a size"),
        ("MapReduceJob", "j" * 64, job, "at most 63"),
        ("MapReduceJob", "bad", job | {"code": {}}, "exactly one of"),
        ("MapReduceJob", "bad", job | {"code": {"python": "", "path": "/a"}}, "exactly one of"),
        ("MapReduceJob", "bad", job | {"memory": "0Mi"}, "at least one byte"),
        ("MapReduceJob", "bad", job | {"splitSize": "big"}, "spec.splitSize"),
    ]:
        with pytest.raises(ApiError, match=message):
            site.create(kind, name, spec)

    site.create("MapReduceJob", "fixed", job | {"splitSize": "0.5Mi"})
    site.patch("mapreducejobs/fixed", spec={"workers": 3, "ttlSecondsAfterFinished": 5})
    for path, spec, message in [
        ("mapreducejobs/fixed", {"output": {"path": "/other"}}, "output cannot change"),
        ("mapreducejobs/fixed", {"reducers": 2}, "reducers cannot change"),
        ("mapreducejobs/fixed", {"podTemplate": {"spec": {"hostname": "a"}}}, "podTemplate cannot change"),
        ("dfsclusters/dfs", {"masters": {"replicas": 1}}, "not shrink"),
        ("dfsclusters/dfs", {"chunkservers": {"storage": {"size": "1Gi"}}}, "cannot shrink"),
        ("dfsclusters/dfs", {"chunkservers": {"storageClassName": "fast"}}, "cannot change"),
    ]:
        with pytest.raises(ApiError, match=message):
            site.patch(path, spec=spec)
    site.wait_condition("mapreducejobs/fixed", "Suspended")
