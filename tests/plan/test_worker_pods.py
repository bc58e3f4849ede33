"""Where workers go, how large they are, and what a podTemplate may and may not do."""

import itertools
import random
from collections import Counter

import pytest

from kubereduce.dfs.messages import Holding
from kubereduce_operator.plan.pinning import choose_nodes
from tests.plan.stage import JobStory, cluster, node, pinned_to

NODES = [f"n{index}" for index in range(6)]


def covered(holdings, nodes):
    return sum(holding.size for holding in holdings if set(holding.nodes) & set(nodes))


@pytest.mark.parametrize("seed", range(30))
def test_pinning_covers_nearly_as_much_as_the_best_choice(seed):
    chance = random.Random(seed)
    copies, count = chance.choice([1, 3]), chance.randint(1, 6)
    holdings = [Holding(chance.sample(NODES, copies), chance.randint(1, 100)) for _ in range(20)]
    best = max(covered(holdings, nodes) for nodes in itertools.combinations(NODES, count))
    assert (
        covered(holdings, choose_nodes(holdings, NODES, [], count, seed))
        >= (0.85 if copies > 1 else 1) * best
    )


def test_more_workers_than_holders_are_spread_evenly():
    holdings = [Holding(["n0", "n1", "n2"], 100)]
    assert Counter(choose_nodes(holdings, NODES, ["n0"], 5, 0)) == {"n0": 1, "n1": 2, "n2": 2}


def test_small_jobs_on_one_file_do_not_all_choose_one_node():
    holdings = [Holding(["n0", "n1", "n2"], 100)]
    assert {choose_nodes(holdings, NODES, [], 1, seed)[0] for seed in range(9)} == {"n0", "n1", "n2"}


def test_no_worker_is_pinned_to_a_node_that_is_down_or_cordoned():
    story = JobStory(workers=4)
    story.nodes |= {"n0": node("n0", ready=False), "n1": node("n1", cordoned=True)}
    story.passes()
    assert {pinned_to(pod) for pod in story.pods.values()} == {"n2", "n3"}


def made(**spec):
    story = JobStory(workers=1, **spec)
    story.cluster = cluster(serviceAccounts=["reader"])
    story.passes()
    return story


@pytest.mark.parametrize(
    ("spec", "processes", "requests", "limits"),
    [
        ({}, "1", {"cpu": "100m", "memory": "256Mi"}, {"memory": "1792Mi"}),
        ({"resources": {"requests": {"cpu": 4}}}, "4", {"cpu": 4, "memory": "1024Mi"}, {"memory": "5632Mi"}),
        (
            {"resources": {"limits": {"cpu": "2500m", "memory": "1Gi"}}},
            "2",
            {},
            {"cpu": "2500m", "memory": "1Gi"},
        ),
        (
            {"resources": {"requests": {"memory": "8Gi"}}},
            "1",
            {"cpu": "100m", "memory": "8Gi"},
            {"memory": "8Gi"},
        ),
    ],
)
def test_a_worker_is_sized_by_its_cores_and_memory(spec, processes, requests, limits):
    [worker] = made(**spec).pod()["spec"]["containers"]
    assert worker["resources"] == {"requests": requests, "limits": limits}
    assert {"name": "KUBEREDUCE_SLOTS", "value": processes} in worker["env"]


def test_a_pod_template_adds_to_the_pod_and_keeps_our_labels_and_the_pin():
    gpu = {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    template = {
        "metadata": {"labels": {"team": "a", "app.kubernetes.io/component": "master"}},
        "spec": {
            "serviceAccountName": "reader",
            "automountServiceAccountToken": True,
            "affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": [gpu]}}},
            "containers": [{"name": "proxy", "image": "proxy"}, {"name": "worker", "env": [{"name": "A"}]}],
            "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": "mine"}}],
        },
    }
    pod = made(podTemplate=template).pod()
    worker, proxy = pod["spec"]["containers"]
    assert pod["metadata"]["labels"].items() >= {("team", "a"), ("app.kubernetes.io/component", "worker")}
    assert {"A", "KUBEREDUCE_JOB"} <= {variable["name"] for variable in worker["env"]}
    assert proxy["securityContext"]["allowPrivilegeEscalation"] is False
    assert template["spec"]["volumes"][0] in pod["spec"]["volumes"]
    [term] = pod["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"]
    assert term["matchExpressions"] == gpu["matchExpressions"]
    assert pinned_to(pod)


def volume(**source):
    return {"spec": {"volumes": [{"name": "extra", **source}]}}


def worker(**fields):
    return {"spec": {"containers": [{"name": "worker", **fields}]}}


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (volume(secret={"secretName": "dfs-ca-tls"}), "dfs-ca-tls"),
        (volume(secret={"secretName": "other-client-tls"}), "other-client-tls"),
        (volume(projected={"sources": [{"secret": {"name": "dfs-master-tls"}}]}), "dfs-master-tls"),
        (volume(projected={"sources": [{"serviceAccountToken": {"path": "t"}}]}), "serviceAccountToken"),
        (volume(persistentVolumeClaim={"claimName": "data-dfs-chunkserver-0"}), "data-dfs-chunkserver-0"),
        (volume(ephemeral={"volumeClaimTemplate": {"spec": {"dataSource": {"name": "x"}}}}), "dataSource"),
        (volume(hostPath={"path": "/data"}), "hostPath"),
        (worker(envFrom=[{"secretRef": {"name": "dfs-operator-tls"}}]), "dfs-operator-tls"),
        (worker(env=[{"name": "K", "valueFrom": {"secretKeyRef": {"name": "dfs-ca-tls"}}}]), "dfs-ca-tls"),
        (worker(securityContext={"privileged": True}), "privileged"),
        (worker(securityContext={"capabilities": {"add": ["NET_ADMIN"]}}), "capabilities"),
        (worker(ports=[{"containerPort": 80, "hostPort": 80}]), "hostPort"),
        ({"spec": {"securityContext": {"runAsUser": 0}}}, "runAsUser"),
        ({"spec": {"securityContext": {"runAsNonRoot": None}}}, "runAsNonRoot"),
        ({"spec": {"securityContext": None}}, "securityContext"),
        ({"spec": {"serviceAccountName": "kubereduce-operator"}}, "kubereduce-operator"),
        ({"spec": {"serviceAccount": "kubereduce-operator"}}, "serviceAccount"),
        ({"spec": {"automountServiceAccountToken": True}}, "automountServiceAccountToken"),
        ({"spec": {"hostNetwork": True}}, "hostNetwork"),
        ({"spec": {"priorityClassName": "system-node-critical"}}, "priority"),
        ({"spec": {"nodeSelecter": {}}}, "nodeSelecter"),
        ({"nodeSelector": {}}, "nodeSelector"),
        ({"metadata": {"namespace": "other"}}, "namespace"),
        ({"metadata": None, "spec": None}, "must be an object"),
        ({"metadata": {"annotations": 3}}, "annotations must be an object"),
        ({"spec": {"containers": {"name": "worker"}}}, "containers must be a list"),
        ({"spec": {"volumes": ["tmp"]}}, "needs a name"),
        ({"spec": {"affinity": "near"}}, "affinity must be an object"),
    ],
)
def test_a_pod_template_that_gains_rights_or_is_malformed_fails_the_job_before_any_pod(template, cause):
    story = made(podTemplate=template)
    assert (story.condition("Failed").reason, story.made) == ("InvalidSpec", [])
    assert cause in story.condition("Failed").message


def test_an_object_in_place_of_a_plain_value_is_left_for_the_api_server_to_refuse():
    pod = made(podTemplate={"spec": {"terminationGracePeriodSeconds": {"seconds": 9}}}).pod()
    assert pod["spec"]["terminationGracePeriodSeconds"] == {"seconds": 9}


def test_env_from_takes_only_the_users_own_secrets():
    assert made(envFrom=["s3"]).pod()["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "s3"}}]
    assert "dfs-ca-tls" in made(envFrom=["dfs-ca-tls"]).condition("Failed").message
