"""A DFSCluster's life as lists of events, with a stand-in for the StatefulSet controller and the master."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from kubernetes.utils.quantity import parse_quantity
from msgspec.structs import replace as changed

from kubereduce.dfs.messages import Server
from kubereduce.dfs.status import Health, ServerHealth
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.masters import MasterStatus
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Claim, Object, Pod, StatefulSet
from kubereduce_operator.plan import actions, conditions
from kubereduce_operator.plan.cluster import configuration, plan_cluster
from kubereduce_operator.plan.pods import Image, digest
from kubereduce_operator.plan.servers import ObservedCluster
from tests.plan.stage import IMAGE, cluster, four_nodes, node, only

NOTHING = {field.name: field.type() for field in msgspec.structs.fields(Health)}
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


class ClusterStory:
    def __init__(self, **spec):
        self.now, self.cluster, self.image, self.nodes = (
            datetime.now(UTC),
            cluster(**spec),
            IMAGE,
            four_nodes(),
        )
        self.authority, self.leaves, self.refusal = None, {}, None
        self.objects = {kind: {} for kind in ("StatefulSet", "Service", "PodDisruptionBudget", "Pod")}
        self.claims = self.objects["PersistentVolumeClaim"] = {}
        self.pods = self.objects["Pod"]
        self.health, self.drained, self.safe, self.leader = {}, set(), True, "dfs-master-2"

    def observe(self):
        views = {"StatefulSet": StatefulSet, "Pod": Pod, "PersistentVolumeClaim": Claim}
        statefulsets, services, budgets, pods, claims = (
            [msgspec.convert(body, views.get(kind, Object)) for body in bodies.values()]
            for kind, bodies in self.objects.items()
        )
        seen = ObservedCluster(self.cluster, self.image, self.nodes, self.authority, self.leaves)
        seen = replace(seen, statefulsets=statefulsets, services=services, budgets=budgets, pods=pods)
        seen = replace(seen, claims=claims, refusal=self.refusal)
        if 2 * len(seen.masters.ready) <= seen.masters.size:
            return seen
        servers = [self._server(pod) for pod in seen.chunkservers.ready]
        usual = {"settled": True, "writable": len(servers) > 1, "replication": self.cluster.spec.replication}
        health = Health(**NOTHING | usual | {"servers": servers} | self.health)
        return replace(
            seen, health=health, master_statuses={self.leader: MasterStatus(True, True, False, "")}
        )

    def _server(self, pod):
        server = Server(pod.name, pod.name, "", pod.spec.node_name)
        return ServerHealth(server, "up", 0, 0, 0, 0, True, False, False, pod.name in self.drained, self.safe)

    def passes(self, after=0, dies_after=None):
        self.now += timedelta(seconds=after)
        done = plan_cluster(self.observe(), self.now).actions[:dies_after]
        for action in done:
            match action:
                case actions.MakeAuthority():
                    self.authority = new_authority("dfs")
                case actions.IssueCertificate(role):
                    self.leaves[role] = issue(self.authority, role)
                case actions.Apply(body):
                    metadata = body["metadata"] | {"uid": body["metadata"]["name"], "generation": 1}
                    self.objects[body["kind"]][metadata["name"]] = body | {"metadata": metadata}
                case actions.Delete(kind, name):
                    del self.objects[kind][name]
                case actions.Merge("Pod", name, patch) if name in self.pods:
                    self.pods[name]["metadata"]["labels"] |= patch["metadata"]["labels"]
                case actions.WriteStatus(status):
                    self.cluster = changed(self.cluster, status=status)
        return done

    def kubernetes_acts(self, ready=True):
        for name, statefulset in self.objects["StatefulSet"].items():
            spec = statefulset["spec"]
            statefulset["status"] = {"observedGeneration": 1, "updateRevision": digest(spec["template"])}
            for index in range(spec["replicas"], 10):
                self.pods.pop(f"{name}-{index}", None)
            for index in range(spec["replicas"]):
                if f"{name}-{index}" not in self.pods:
                    self._start(name, spec, index, ready)

    def _start(self, owner, spec, index, ready):
        name, template, [claim] = f"{owner}-{index}", spec["template"], spec["volumeClaimTemplates"]
        labels = template["metadata"]["labels"] | {"controller-revision-hash": digest(template)}
        since = {"type": "Ready", "status": str(ready), "lastTransitionTime": self.now}
        self.pods[name] = {
            "metadata": template["metadata"]
            | {"name": name, "labels": labels, "ownerReferences": [{"uid": owner}]},
            "spec": {"nodeName": f"n{index % 4}"},
            "status": {"conditions": [since]},
        }
        home = {"volume.kubernetes.io/selected-node": f"n{index % 4}"}
        metadata = claim["metadata"] | {"name": f"data-{name}", "annotations": home}
        self.claims.setdefault(f"data-{name}", claim | {"metadata": metadata, "status": {"phase": "Bound"}})

    def settles(self, rounds=20):
        """Returns the pods that were restarted, in order."""
        restarted = []
        for _ in range(rounds):
            gone = [each.name for each in only(actions.Delete, self.passes(after=40)) if each.kind == "Pod"]
            restarted += [gone] if gone else []
            self.kubernetes_acts()
        return restarted

    def edit(self, **spec):
        self.cluster = changed(self.cluster, spec=cluster(**spec).spec)

    def condition(self, kind):
        return conditions.find(self.cluster.status.conditions, kind)

    def evictions_allowed(self, component):
        self.passes()
        ready = getattr(self.observe(), f"{component}s").ready
        return max(
            0, len(ready) - self.objects["PodDisruptionBudget"][f"dfs-{component}"]["spec"]["minAvailable"]
        )


def running(**spec):
    story = ClusterStory(**spec)
    story.settles(6)
    return story


def test_a_cluster_becomes_ready_and_then_nothing_is_written():
    story = running()
    status = story.cluster.status
    assert (status.health, status.masters, status.chunkservers) == ("Healthy", "3/3", "4/4")
    assert [(each.type, each.status, each.reason) for each in status.conditions] == [
        ("Ready", "True", "Serving"),
        ("Degraded", "False", "Healthy"),
        ("Progressing", "False", "UpToDate"),
        ("RackTolerant", "False", "MastersShareRack"),
    ]
    assert story.pods["dfs-chunkserver-1"]["metadata"]["labels"]["kubereduce.dev/rack"] == "b"
    assert story.passes(after=1000) == []


def test_the_default_requests_leave_room_for_the_operator_and_four_workers_in_1_cpu_and_2_gib():
    requests = [
        each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
        for each in running().objects["StatefulSet"].values()
        for _ in range(each["spec"]["replicas"])
    ]
    requests += [{"cpu": "50m", "memory": "128Mi"}, *4 * [{"cpu": "100m", "memory": "256Mi"}]]
    assert sum(parse_quantity(each["cpu"]) for each in requests) <= 1
    assert sum(parse_quantity(each["memory"]) for each in requests) <= 2**31


def test_ready_waits_for_every_server_only_the_first_time():
    story = ClusterStory()
    story.settles(3)
    story.pods["dfs-chunkserver-3"]["status"] = UNSCHEDULABLE
    story.passes()
    assert (story.condition("Ready").status, story.condition("Degraded").reason) == ("False", "Unschedulable")

    story = running()
    story.pods["dfs-chunkserver-3"]["status"] = UNSCHEDULABLE
    story.passes()
    assert (story.condition("Ready").status, story.cluster.status.health) == ("True", "Degraded")


def test_an_unlabelled_node_is_its_own_rack_and_three_racks_tolerate_the_loss_of_one():
    story = running()
    story.nodes = {name: node(name) for name in story.nodes}
    story.passes()
    assert configuration(story.observe()).racks == {name: name for name in story.nodes}
    assert story.condition("RackTolerant").status == "True"


def test_a_new_image_restarts_one_server_at_a_time_and_the_leader_after_its_followers():
    story = running()
    story.image = Image("kubereduce:new")
    order = [
        "master-1",
        "master-0",
        "master-2",
        "chunkserver-3",
        "chunkserver-2",
        "chunkserver-1",
        "chunkserver-0",
    ]
    assert story.settles() == [[f"dfs-{name}"] for name in order]


def test_a_master_waits_until_the_one_before_it_can_be_reached():
    story = running()
    story.edit(chunkSize="1Mi")
    assert len(story.settles(2)) == 1
    assert not only(actions.Delete, story.passes(after=4))
    assert story.evictions_allowed("master") == 0
    assert only(actions.Delete, story.passes(after=1))


def test_no_chunkserver_restarts_while_a_chunk_depends_on_it_alone():
    story = running()
    story.safe = False
    story.edit(chunkservers={"resources": {"requests": {"cpu": 1}}})
    assert story.settles() == []
    assert story.condition("Progressing").reason == "Restarting"
    story.safe = True
    assert len(story.settles()) == 4


def test_a_bad_image_takes_one_server_and_a_good_one_brings_it_back():
    story = running()
    story.edit(image="typo")
    deleted = []
    for _ in range(6):
        deleted += only(actions.Delete, story.passes(after=100))
        story.kubernetes_acts(ready=False)
    assert (len(deleted), story.condition("Ready").status) == (1, "True")
    story.edit()
    assert story.settles() == [[deleted[0].name]]


def test_certificates_are_renewed_under_the_same_authority_and_the_pods_follow():
    story = running()
    authority = story.authority
    assert story.passes(after=200 * 86400) == []
    assert {each.role for each in only(actions.IssueCertificate, story.passes(after=50 * 86400))} == set(Role)
    story.now = datetime.now(UTC) + timedelta(hours=1)  # the new ones count from the real time
    assert [len(pods) for pods in story.settles()] == [1] * 7
    assert story.authority == authority


def test_a_lost_authority_restarts_all_servers_together_since_old_and_new_cannot_talk():
    story = running()
    story.authority = None
    assert [len(pods) for pods in story.settles()] == [7]


@pytest.mark.parametrize("dies_after", [None, 1, 2, 3])
def test_shrinking_removes_the_highest_server_only_once_it_is_drained(dies_after):
    story = running(chunkservers={"replicas": 5})
    story.edit(chunkservers={"replicas": 3})
    story.drained = {"dfs-chunkserver-3"}
    story.settles(3)
    assert configuration(story.observe()).draining == ["dfs-chunkserver-3", "dfs-chunkserver-4"]
    assert (len(story.pods), len(story.claims), story.condition("Progressing").reason) == (8, 8, "Draining")
    story.drained.add("dfs-chunkserver-4")
    story.passes(dies_after=dies_after)
    story.settles(5)
    assert (len(story.pods), len(story.claims), story.condition("Progressing").reason) == (6, 6, "UpToDate")


@pytest.mark.parametrize(
    "health",
    [{"settled": False}, {"missing": 1}, {"under_replicated": 1}, {"foreign_servers": ["dfs-chunkserver-3"]}],
)
def test_a_server_that_has_not_reported_is_kept_while_it_may_hold_data(health):
    story = running()
    story.pods["dfs-chunkserver-3"]["status"] = {}
    story.edit(chunkservers={"replicas": 3})
    story.health = health
    story.settles(3)
    assert "data-dfs-chunkserver-3" in story.claims


def test_a_new_cluster_of_the_same_name_gives_every_kept_volume_a_server():
    old, new = running(chunkservers={"replicas": 6}), ClusterStory(masters={"replicas": 1})
    new.claims.update(old.claims)
    new.health = {"under_replicated": 1}
    new.settles(6)
    assert set(new.pods) == set(old.pods)
    assert "masters cannot shrink" in new.condition("Progressing").message


def test_the_budget_allows_one_eviction_and_another_only_when_the_data_is_safe_again():
    story = running()
    assert (story.evictions_allowed("chunkserver"), story.evictions_allowed("master")) == (1, 1)
    story.pods["dfs-chunkserver-0"]["status"], story.safe = UNSCHEDULABLE, False
    assert story.evictions_allowed("chunkserver") == 0
    story.safe = True
    assert story.evictions_allowed("chunkserver") == 1
    story.health = {"settled": False}
    assert story.evictions_allowed("chunkserver") == 0


def test_a_drain_is_not_blocked_for_ever_by_one_master_or_one_copy():
    story = running(masters={"replicas": 1}, replication=1)
    story.safe = False
    assert (story.evictions_allowed("chunkserver"), story.evictions_allowed("master")) == (1, 1)
    story.pods["dfs-master-0"]["status"] = {}
    assert story.evictions_allowed("chunkserver") == 0
    story.pods["dfs-master-0"]["status"] = UNSCHEDULABLE
    assert story.evictions_allowed("chunkserver") == 4


def test_larger_volumes_are_asked_for_with_no_restart_and_a_refusal_is_a_condition():
    story = running()
    story.edit(chunkservers={"storage": {"size": "20Gi"}})
    done = story.passes()
    assert {each.patch["spec"]["resources"]["requests"]["storage"] for each in only(actions.Merge, done)} == {
        "20Gi"
    }
    assert (len(only(actions.Merge, done)), only(actions.Apply, done)) == (4, [])
    story.refusal = actions.Refusal("the storage class cannot grow volumes", False, story.now)
    story.passes()
    assert story.condition("Progressing").message == "the storage class cannot grow volumes"


def test_a_volume_on_a_node_that_is_gone_gets_the_command_that_frees_its_pod():
    story = running()
    del story.nodes["n3"]
    story.pods["dfs-chunkserver-3"].update(spec={}, status=UNSCHEDULABLE)
    assert not only(actions.Delete, story.passes(after=86400))
    assert "kubectl delete -n space pvc/data-dfs-chunkserver-3 pod/" in story.condition("Degraded").message


@pytest.mark.parametrize(("before", "after"), [("", ""), ('cut"}\n{"event": "old"}\n', "\nWARNING: closing")])
def test_a_server_that_cannot_use_its_volume_has_its_last_words_in_the_condition(before, after):
    story = running()
    log = before + '{"level": "error", "event": "volume unusable", "cause": "set fsGroup"}' + after + "\n"
    crashed = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "name": "chunkserver"}
    crashed["lastState"] = {"terminated": {"exitCode": 1, "message": log}}
    story.pods["dfs-chunkserver-0"]["status"] = {"containerStatuses": [crashed]}
    story.passes()
    assert story.condition("Degraded").message.endswith(f"status 1: volume unusable: set fsGroup{after}")


def test_a_malformed_pod_template_changes_nothing_and_is_a_condition():
    story = running()
    story.edit(masters={"podTemplate": {"nodeSelector": {}}})
    assert not only(actions.Apply, story.passes())
    assert 'unknown field "nodeSelector"' in story.condition("Progressing").message


def test_a_claim_that_only_borrows_the_labels_is_not_a_servers_volume():
    story = running()
    real = story.claims["data-dfs-chunkserver-0"]
    story.claims["other"] = real | {"metadata": real["metadata"] | {"name": "job-12345-0-0-volume-99"}}
    assert story.passes() == []
