"""A job's life as lists of events."""

import random
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace as changed

from kubereduce.dfs.messages import Holding
from kubereduce.resources import TaskCounts
from kubereduce_operator.plan.actions import Announce, Cancel, Create, Refusal, ReportGone, WriteStatus
from tests.plan.stage import GIB, JobStory, container, node, only, pinned_to

UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "No CPU."}


def crash(pod, message="no such module"):
    pod["status"] = {"phase": "Failed", **container("terminated", exitCode=1, message=message)}


def test_a_job_runs_completes_and_leaves_no_pod():
    story = JobStory().starts()
    assert sorted(map(pinned_to, story.pods.values())) == ["n0", "n1", "n2", "n3"]
    assert {pod["metadata"]["labels"]["kubereduce.dev/rack"] for pod in story.pods.values()} == {"a", "b"}
    assert (story.status.phase, story.status.workers) == ("Running", 4)
    assert story.passes(after=5) == []

    story.master_says(
        phase="Complete", step=1, steps=1, maps=TaskCounts(4, 0, 4), locality={"node": 3, "rack": 1}
    )
    done = story.passes()
    assert isinstance(done[0], WriteStatus), "nothing comes between the job's end and its status"
    assert (story.condition("Complete").status, story.condition("Complete").observed_generation) == (
        "True",
        1,
    )
    assert (story.status.progress, story.status.node_local, story.pods) == ("4/4 tasks", "75%", {})
    assert story.passes(after=10_000) == []


def test_pods_are_made_in_the_first_pass():
    assert len(only(Create, JobStory(workers=3).passes())) == 3


@pytest.mark.parametrize(
    ("paths", "holdings", "workers"),
    [
        (["/tiny"], [Holding(["n1", "n2"], 100)], 1),
        (["/absent"], [], 1),
        (["/huge"], [Holding(["n1", "n2"], 900 * GIB)], 4),
        (["s3://bucket/logs"], [], 4),
    ],
)
def test_the_default_number_of_workers_follows_the_input(paths, holdings, workers):
    story = JobStory(input={"paths": paths})
    story.holdings = holdings
    story.passes()
    assert len(story.pods) == workers


@pytest.mark.parametrize("seed", range(40))
def test_an_operator_that_dies_between_any_two_calls_makes_no_duplicate_and_fails_no_job(seed):
    chance, story = random.Random(seed), JobStory(workers=3)
    for _ in range(30):
        story.passes(after=chance.choice([0, 1, 3000]), dies_after=chance.randrange(6))
        story.operator_started = story.now + timedelta(seconds=2990)
        if story.pods and chance.random() < 0.3:
            del story.pods[chance.choice(sorted(story.pods))]
        if chance.random() < 0.5:
            story.workers_join()
        assert len(story.pods) <= 3
    story.starts()
    assert len(story.made) == len(set(story.made))
    assert (story.status.phase, len(story.pods)) == ("Running", 3)
    assert not any(slot.crashes for slot in story.status.slots)


@pytest.mark.parametrize(
    "fate",
    [
        lambda story: story.pods.clear(),
        lambda story: story.pod()["metadata"].update(deletionTimestamp="2030-01-01T00:00:00Z"),
        lambda story: story.pod()["status"].update(
            conditions=[{"type": "DisruptionTarget", "status": "True"}]
        ),
        lambda story: story.pod()["status"].update(
            phase="Failed", reason="Evicted", message="Low on memory."
        ),
    ],
)
def test_a_deleted_or_evicted_worker_is_replaced_for_ever_at_no_charge(fate):
    story = JobStory(workers=1).starts()
    for _ in range(10):
        old = story.status.slots[0].pod
        fate(story)
        assert ReportGone(old) in story.passes()
        story.pods.pop(old, None)
        story.passes(after=2)
        story.starts()
        assert story.status.slots[0].pod != old
    assert (story.status.phase, story.status.slots[0].crashes) == ("Running", 0)


def test_a_pinned_pod_that_cannot_be_scheduled_is_replaced_by_one_that_prefers_its_node_and_rack():
    story = JobStory(workers=1)
    story.holdings = [Holding(["n1"], GIB)]
    story.passes()
    story.pod()["status"] = {"conditions": [UNSCHEDULABLE]}
    story.passes()
    [wishes] = story.pod()["spec"]["affinity"]["nodeAffinity"].values()
    assert [next(iter(wish["preference"].values()))[0]["values"] for wish in wishes] == [["n1"], ["b"]]

    story.pod()["status"] = {"conditions": [UNSCHEDULABLE]}
    story.passes()
    assert len(story.made) == 2
    assert story.condition("WorkersReady").reason == "Unschedulable"


def test_a_worker_on_a_lost_node_is_replaced_away_from_it():
    story = JobStory(workers=1).starts()
    lost = story.pod()["spec"]["nodeName"]
    story.nodes[lost] = node(lost, ready=False)
    story.passes()
    [[wish]] = story.pod()["spec"]["affinity"]["nodeAffinity"].values()
    assert wish["preference"]["matchFields"] == [
        {"key": "metadata.name", "operator": "NotIn", "values": [lost]}
    ]


def test_a_hung_worker_is_replaced_but_not_one_that_waits_for_a_new_master():
    story = JobStory(workers=1).starts()
    master, story.master = story.master, None
    story.passes(after=1)
    story.passes(after=100)
    story.master = master
    story.master_says(workers=[])
    story.passes(after=1)
    story.passes(after=10)
    assert len(story.made) == 1
    story.passes(after=10)
    assert len(story.made) == 2


def test_a_worker_that_crashes_at_every_start_backs_off_and_then_fails_the_job_with_the_last_reason():
    story, pauses = JobStory(workers=1), []
    story.passes()
    for attempt in range(4):
        crash(story.pod(), f"crash {attempt}")
        assert not only(Create, story.passes())
        pauses.append(story.plan().again_in)
        assert only(Create, story.passes(after=pauses[-1]))
    crash(story.pod(), "the last reason")
    assert isinstance(story.passes()[0], Cancel)
    assert pauses == [1, 2, 4, 8]
    assert story.condition("Failed").reason == "WorkersCrashing"
    assert "the last reason" in story.condition("Failed").message
    assert not story.pods


def test_one_slot_that_keeps_crashing_leaves_the_job_to_the_others():
    story = JobStory(workers=2).starts()
    for _ in range(5):
        crash(story.pod(1))
        story.passes()
        story.passes(after=60)
    assert (story.status.phase, len(story.pods)) == ("Running", 1)
    assert "no such module" in story.condition("WorkersReady").message


def test_a_worker_that_outgrows_its_disk_again_and_again_fails_the_job():
    story = JobStory(workers=1)
    for _ in range(3):
        story.starts()
        story.pod()["status"] = {"phase": "Running", **container("terminated")}  # stopped, and not yet why
        assert story.passes() == []
        message = 'Usage of EmptyDir volume "work" exceeds the limit "1Mi".'
        story.pod()["status"] = {"phase": "Failed", "reason": "Evicted", "message": message}
        story.passes()
    assert story.condition("Failed").reason == "OutOfDisk"
    assert message in story.condition("Failed").message


KILLED_FOR_MEMORY = container("terminated", exitCode=137, reason="OOMKilled")
EVICTED_FOR_MEMORY = {
    "reason": "Evicted",
    "message": "The node was low on resource: memory. Container worker was using 1Gi, request is 256Mi.",
    "conditions": [{"type": "DisruptionTarget", "status": "True"}],
}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ({"phase": "Failed", **KILLED_FOR_MEMORY}, "OOMKilled"),
        ({"phase": "Running", **KILLED_FOR_MEMORY}, "OOMKilled"),  # a sidecar runs on
        ({"phase": "Failed", **EVICTED_FOR_MEMORY}, "was using 1Gi"),
    ],
)
def test_a_worker_that_runs_out_of_memory_moves_and_then_fails_the_job_with_that_cause(status, cause):
    story = JobStory(workers=4).starts()
    for _ in range(2):
        crowded = story.pod()["spec"]["nodeName"]
        story.pod()["status"] = status
        story.passes()
        assert (story.status.slots[0].placement, story.status.slots[0].node) == ("Avoided", crowded)
        story.starts()
    story.pod()["status"] = status
    story.passes()
    assert (story.condition("Failed").reason, story.master.phase, story.pods) == ("OutOfMemory", "Failed", {})
    assert cause in story.condition("Failed").message


def test_a_worker_that_is_killed_again_and_again_beside_a_sidecar_fails_the_job():
    story = JobStory(workers=1)
    for _ in range(5):
        story.passes(after=60)
        story.starts()
        story.pod()["status"] = {"phase": "Running", **container("terminated", exitCode=137, reason="Error")}
        story.master_says(workers=[])
        story.passes()
        story.passes(after=20)
    assert story.condition("Failed").reason == "WorkersCrashing"
    assert "may have run out of memory" in story.condition("Failed").message


def test_a_worker_that_exits_while_no_master_serves_is_not_judged():
    story = JobStory(workers=1).starts()
    story.pod()["status"] = {"phase": "Succeeded", **container("terminated")}
    story.master = None
    story.passes()
    assert (story.status.slots[0].crashes, len(story.made)) == (0, 1)


def cannot_pull(story):
    story.passes()
    story.pod()["status"] = container("waiting", reason="ImagePullBackOff", message="no such image")


def no_cluster(story):
    story.cluster = story.master = None


def quota(story):
    story.refusal = Refusal("exceeded quota", invalid=False, at=story.now)


@pytest.mark.parametrize(
    ("trouble", "reason", "cause"),
    [
        (cannot_pull, "ImagePullFailed", "no such image"),
        (no_cluster, "ClusterNotFound", "no DFSCluster dfs"),
        (quota, "PodsRefused", "exceeded quota"),
    ],
)
def test_what_stops_a_start_is_in_a_condition_and_then_fails_the_job(trouble, reason, cause):
    story = JobStory(workers=1, startDeadlineSeconds=60)
    trouble(story)
    assert [event.reason for event in only(Announce, story.passes())] == [reason]
    assert cause in story.condition("WorkersReady").message
    assert not only(Announce, story.passes(after=59))
    story.passes(after=1)
    assert story.condition("Failed").reason == "StartDeadlineExceeded"
    assert cause in story.condition("Failed").message


def test_a_job_that_has_begun_outlasts_any_gap_between_masters_but_not_its_cluster():
    story = JobStory(workers=1).starts()
    master, story.master = story.master, None
    story.passes()
    story.passes(after=100_000)
    story.master = changed(master, workers=[])
    story.passes(after=1)
    assert story.status.phase == "Running"
    no_cluster(story)
    story.passes()
    story.passes(after=600)
    assert story.condition("Failed").reason == "StartDeadlineExceeded"


def test_a_size_that_rounds_to_nothing_fails_the_job_with_the_cause():
    story = JobStory(memory="0.0001k")
    story.passes()
    assert "'0.0001k' is not a size" in story.condition("Failed").message


def test_the_status_of_the_most_workers_fits_in_etcd_when_all_have_crashed():
    story = JobStory("j" * 63, workers=2000)
    story.passes()
    for pod in story.pods.values():
        crash(pod, "x" * 2000)
    story.passes()
    assert len(msgspec.json.encode(story.status)) < 1_000_000


def test_a_job_runs_with_the_workers_that_a_quota_allows():
    story = JobStory(workers=2, startDeadlineSeconds=60)
    story.passes()
    del story.pods[story.made[1]]
    story.workers_join()
    quota(story)
    assert not only(Create, story.passes())
    assert only(Create, story.passes(after=600))
    assert (story.status.phase, story.status.workers) == ("Running", 1)


def test_suspending_frees_the_pods_and_resuming_restarts_the_deadline():
    story = JobStory(workers=2, activeDeadlineSeconds=100).starts()
    story.edit(suspend=True)
    story.passes(after=90)
    story.passes(after=1000)
    assert (story.status.phase, story.pods, story.condition("Suspended").status) == ("Suspended", {}, "True")
    story.edit(suspend=False)
    story.starts().passes(after=99)
    assert (story.status.phase, len(story.pods), story.condition("Suspended").status) == (
        "Running",
        2,
        "False",
    )
    assert len(set(story.made)) == 4
    assert story.plan().again_in == 1
    story.passes(after=1)
    assert (story.condition("Failed").reason, story.master.phase) == ("DeadlineExceeded", "Failed")


def test_a_job_that_completed_while_the_operator_was_down_does_not_miss_its_deadline():
    story = JobStory(activeDeadlineSeconds=100).starts()
    story.master_says(phase="Complete")
    master, story.master = story.master, None
    story.operator_started = story.now + timedelta(seconds=5000)
    story.passes(after=5001)
    story.master = master
    story.passes(after=1)
    assert story.status.phase == "Complete"


def test_a_job_that_failed_while_no_master_served_is_cancelled_when_one_does():
    story = JobStory(activeDeadlineSeconds=100).starts()
    master, story.master = story.master, None
    story.passes(after=100)
    story.master = master
    assert story.passes() == [Cancel(story.condition("Failed").message)]


def test_workers_can_be_changed_while_the_job_runs():
    story = JobStory(workers=2).starts()
    first = list(story.pods)
    story.edit(workers=4)
    story.starts()
    assert len({pinned_to(pod) for pod in story.pods.values()}) == 4
    story.edit(workers=2)
    assert len(only(ReportGone, story.passes())) == 2
    assert list(story.pods) == first
    story.edit(workers=3)
    story.passes()
    assert len(set(story.made)) == 5


@pytest.mark.parametrize("ttl", [0, 30])
def test_a_job_is_deleted_after_its_ttl_and_after_its_end_was_shown(ttl):
    story = JobStory(ttlSecondsAfterFinished=ttl).starts()
    story.master_says(phase="Failed", message="Traceback")
    story.passes()
    assert not story.deleted
    assert story.plan().again_in == ttl or ttl == 0
    story.passes(after=ttl)
    assert story.deleted


def test_an_ended_jobs_condition_follows_a_later_change_of_its_spec():
    story = JobStory().starts()
    story.master_says(phase="Complete")
    story.passes()
    ended = story.condition("Complete")
    story.edit(ttl_seconds_after_finished=3600)
    story.job = changed(story.job, metadata=changed(story.job.metadata, generation=2))
    story.passes(after=5)
    assert story.condition("Complete") == changed(ended, observed_generation=2)
    assert story.passes() == []


def test_the_status_stays_small_and_storable_for_any_job():
    story = JobStory().starts()
    counters = {f"word {index}": index for index in range(100_000)} | {"huge": 2**70}
    traceback = "x" * 10**6 + "ValueError: the cause"
    story.master_says(phase="Failed", maps=TaskCounts(100_000), counters=counters, message=traceback)
    story.passes()
    assert len(msgspec.json.encode(story.status)) < 30_000
    assert "huge" not in story.status.counters
    assert story.condition("Failed").message.endswith("ValueError: the cause")


def test_the_longest_name_gives_pod_names_that_are_host_names():
    story = JobStory("a.b" + "c" * 60, workers=12)
    story.passes()
    assert len(story.pods) == 12
    assert all(len(name) <= 63 and "." not in name for name in story.pods)
