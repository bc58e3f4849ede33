"""What runs after what, and where."""

import pytest

from kubereduce.scheduler import events
from kubereduce.scheduler.policy import default_reducers
from kubereduce.sizes import GIB, MIB
from kubereduce.tasks import Done, MapOutput, Part, Sampled, Stats, StepShape
from tests.scheduler.stage import MAP_ONLY, SHUFFLE, Stage, done, split


def test_a_job_plans_maps_reduces_and_publishes():
    job = Stage(["a1", "a2"], reducers=2).plan(2)
    second = job.finish("map 1", done(sent=3))
    assert job.tasks == ["map 0"]
    first = job.finish("map 0", done(sent=4))
    assert job.attempts("reduce 1")[0].task.outputs == [
        MapOutput(first.attempt, first.worker),
        MapOutput(second.attempt, second.worker),
    ]
    parts = [Part(f"/staging/{i}", f"part-{i}", 1) for i in range(2)]
    job.finish("reduce 1", done(received=7, parts=parts[1:]))
    assert not job.all(events.Release)
    job.finish("reduce 0", done(parts=parts[:1]))
    assert {name for told in job.all(events.Release) for name in told.attempts} == {
        first.attempt,
        second.attempt,
    }
    assert job.finish("publish 0").task.parts == parts
    assert job.all(events.Ended) == [events.Ended(None)]
    assert (job.summary.phase, job.summary.progress) == ("Complete", 1)


def test_a_step_gets_the_splits_and_counters_of_those_before_it():
    job = Stage(["a1", "a2"]).plan(2, MAP_ONLY, MAP_ONLY)
    job.finish("map 1", done(splits=[split("/b")], counters={"n": 2}))
    job.finish("map 0", done(splits=[split("/a")], counters={"n": 3, "never": 0}))
    task = job.attempts("map 0")[0].task
    assert (task.step, task.split, task.counters) == (1, split("/a"), {"n": 5, "never": 0})


def test_a_step_in_total_order_is_sampled_first():
    job = Stage(["a1", "a2"], reducers=2).plan(1, StepShape(shuffles=True, total_order=True))
    assert job.tasks == ["sample 0"]
    job.finish("sample 0", Sampled([b"m"]))
    assert job.attempts("map 0")[0].task.bounds == [b"m"]


def test_an_empty_input_still_reduces_and_publishes():
    job = Stage(["a1"]).plan(0, MAP_ONLY, SHUFFLE, MAP_ONLY)
    assert job.finish("reduce 0").task.step == 1
    assert job.tasks == ["publish 0"]


def test_pairs_that_go_missing_in_the_shuffle_fail_the_job():
    job = Stage(["a1"]).plan(1)
    job.finish("map 0", done(sent=5))
    job.finish("reduce 0", done(received=4))
    assert "sent 5 pairs but the reducers received 4" in job.summary.error
    assert job.tasks == []


def test_counters_that_would_outgrow_the_masters_store_fail_the_job_and_are_not_kept():
    job = Stage(["a1"]).plan(4)
    for index, letter in enumerate("aab"):
        job.finish(f"map {index}", done(counters={letter * 400_000: 1}))
    assert job.summary.phase == "Running"
    job.finish("map 3", done(counters={"c" * 400_000: 1}))
    assert "3 counters take more than the 1 MiB" in job.summary.error
    assert list(job.summary.counters.values()) == [2, 1]


def test_the_limit_on_bad_records_is_for_the_whole_job():
    job = Stage(["a1"], max_bad_records=3).plan(3)
    job.finish("map 0", Done(Stats(bad_records=2)))
    job.finish("map 1", Done(Stats(bad_records=1)))
    assert job.summary.phase == "Running"
    job.finish("map 2", Done(Stats(bad_records=1)))
    assert "at least 4 bad records" in job.summary.error


@pytest.mark.parametrize(
    ("size", "slots", "reducers"),
    [
        (0, 8, 1),
        (1000, 8, 1),
        (20 * MIB, 8, 8),
        (GIB, 2, 32),
        (GIB, 12, 36),
        (32 * GIB, 2, 256),
        (1024 * GIB, 8, 4096),
        (10**15, 8, 10_000),
    ],
)
def test_the_default_number_of_reducers(size, slots, reducers):
    assert default_reducers(size, slots, 512 * MIB) == reducers


def test_the_jobs_own_number_of_reducers_holds():
    job = Stage(["a1"], reducers=9).plan(1, StepShape(shuffles=True, reducers=2))
    assert job.attempts("map 0")[0].task.reducers == 2


def test_tasks_go_to_the_nodes_that_hold_their_input():
    job = Stage(["a1", "a2", "b1"]).plan(3, holders=["b1", "a2", "a1"])
    assert job.where == {"b1": "map 0", "a2": "map 1", "a1": "map 2"}


def test_an_idle_worker_waits_briefly_then_reads_in_its_rack_then_anywhere():
    job = Stage(["a1", "a2", "b1"]).plan(3, holders=["a1"] * 3)
    job.wait(2.9)
    assert job.where == {"a1": "map 0"}
    job.wait(0.2)
    assert job.where == {"a1": "map 0", "a2": "map 1"}
    job.wait(1)
    assert job.where["b1"] == "map 2"


def test_a_slightly_uneven_input_is_worth_waiting_for_but_not_for_ever():
    job = Stage(["a1", "a2"]).plan(4, holders=["a1", "a1", "a1", "a2"])
    job.wait(10)
    job.finish("map 3")
    job.wait(20)
    assert job.where == {"a1": "map 0"}
    job.wait(12)
    assert job.where == {"a1": "map 0", "a2": "map 1"}


def test_nobody_waits_for_a_node_that_will_have_no_worker():
    assert Stage(["a1"]).plan(1, holders=["b1"]).where == {"a1": "map 0"}


def test_a_task_waits_for_a_worker_that_is_still_starting():
    job = Stage(["a1"], slots=2).plan(1, holders=["b1"])
    job.wait(1)
    job.join("b1")
    assert job.where == {"b1": "map 0"}


def test_fresh_locations_take_effect():
    job = Stage(["a1", "b1"]).plan(2, holders=["a1", "a1"])
    job.send(events.Located(0, [[events.Place("b1", "b")]] * 2))
    assert job.where == {"a1": "map 0", "b1": "map 1"}


def test_progress_follows_the_bytes_that_maps_have_read():
    job = Stage(["a1"]).plan(2, MAP_ONLY)
    job.finish("map 0")
    job.send(events.Progressed(job.attempts("map 1")[0].attempt, Stats(bytes_in=50)))
    assert job.summary.progress == 0.75
    assert (job.summary.steps[0].map.done, job.summary.steps[0].map.running) == (1, 1)
