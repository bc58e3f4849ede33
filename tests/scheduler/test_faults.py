"""Failed attempts, lost workers, slow workers and new masters, each as a list of events."""

import pytest

from kubereduce.scheduler import events
from kubereduce.sizes import KIB
from kubereduce.tasks import Failed, FetchFailed, MapOutput, Part, Stats
from tests.scheduler.stage import MAP_ONLY, SHUFFLE, Stage, done, split


@pytest.mark.parametrize("cause", ["code", "crash", "memory"])
def test_the_jobs_code_gets_max_attempts_ahead_of_other_tasks(cause):
    job = Stage(["a1"], max_attempts=3).plan(50)
    for _ in range(3):
        job.finish("map 0", Failed(cause, "the traceback"))
    assert job.all(events.Ended) == [events.Ended("the traceback")]
    assert job.summary.steps[0].map.failed == 3


def test_bad_input_is_not_retried_and_stops_the_other_tasks():
    job = Stage(["a1", "a2"]).plan(2)
    job.finish("map 0", Failed("input", "not UTF-8"))
    assert (job.summary.phase, job.summary.error, job.tasks) == ("Failed", "not UTF-8", [])


def test_lost_workers_are_never_charged():
    job = Stage(["w0"], max_attempts=1).plan(1)
    for number in range(30):
        job.lose(f"w{number}")
        job.join(f"w{number + 1}")
    assert job.where == {"w30": "map 0"}
    assert (job.summary.failed_attempts, job.summary.lost_attempts) == (0, 30)


def test_a_system_failure_is_retried_on_another_worker():
    job = Stage(["a1", "a2"], max_attempts=1).plan(1, holders=["a1"])
    assert job.finish("map 0", Failed("system", "bad disk")).worker == "a1"
    job.wait(0.6)
    assert job.where == {"a2": "map 0"}


def test_system_failures_end_the_job_in_the_end():
    job = Stage(["a1"]).plan(1)
    for _ in range(8):
        job.finish("map 0", Failed("system", "The disk is full"))
        assert job.tasks == []
        job.wait(60)
    assert job.summary.error == "The disk is full"


def reduced_once():
    """Map 0's output is on a1. Reducer 0 has won, and reducer 1 is running, on a2."""
    job = Stage(["a1", "a2"], reducers=2).plan(1, holders=["a1"])
    job.finish("map 0", done(sent=2, digest=1, counters={"mapped": 1}))
    assert job.where == {"a2": "reduce 0", "a1": "reduce 1"}
    job.finish("reduce 0", done(received=1, counters={"reduced": 1}, parts=[Part("/old", "part-0", 1)]))
    job.lose("a1")
    job.wait(4)
    assert job.where == {"a2": "map 0"}
    return job


def test_lost_map_output_is_made_again_and_counted_once():
    job = reduced_once()
    job.finish("map 0", done(sent=2, digest=1, counters={"mapped": 1}))
    job.finish("reduce 1", done(received=1, counters={"reduced": 1}))
    assert job.tasks == ["publish 0"]
    assert job.summary.counters == {"mapped": 1, "reduced": 2}


@pytest.mark.parametrize("new_master", [False, True])
def test_reducers_run_again_when_a_map_gives_other_pairs(new_master):
    job = reduced_once()
    job.finish("map 0", done(sent=2, digest=2))
    if new_master:
        job.restart()
        job.join("a2")
    job.finish("reduce 0", done(received=2, counters={"reduced": 2}))
    job.finish("reduce 1", done(received=0))
    assert job.attempts("publish 0")[0].task.parts == []
    assert job.summary.counters == {"reduced": 2}


def test_output_that_is_lost_after_its_last_use_is_not_waited_for():
    job = Stage(["a1", "a2", "a3"]).plan(1, holders=["a1"])
    job.finish("map 0")
    job.lose("a1")
    job.wait(4)
    assert job.tasks == ["map 0", "reduce 0"]
    job.finish("reduce 0")
    assert job.tasks == ["publish 0"]


def test_many_reports_of_one_lost_output_map_it_again_once():
    job = Stage(["a1", "a2", "a3"], reducers=2).plan(1)
    first = job.finish("map 0")
    lost = FetchFailed([MapOutput(first.attempt, first.worker)])
    job.finish("reduce 0", lost)
    job.finish("map 0")
    job.finish("reduce 1", lost)
    assert job.tasks == ["reduce 0", "reduce 1"]


def test_workers_that_cannot_reach_each_other_fail_the_job():
    job = Stage(["a1", "a2"]).plan(1)
    for _ in range(8):
        start = job.finish("map 0")
        job.wait(60)
        job.finish("reduce 0", FetchFailed([MapOutput(start.attempt, start.worker)]))
        job.wait(60)
    assert "workers can reach each other" in job.summary.error


def one_straggler(tasks=2):
    job = Stage(["a1", "a2"]).plan(tasks, MAP_ONLY)
    job.wait(10)
    job.finish("map 0", done(counters={"n": 1}))
    return job


def test_an_attempt_that_pauses_until_its_backup_wins_counts_once():
    job = one_straggler()
    job.wait(4)
    assert job.tasks == ["map 1"]
    job.wait(2)
    paused, backup = job.attempts("map 1")
    assert paused.worker != backup.worker
    job.finish("map 1", done(counters={"n": 1}, parts=[Part("/backup", "part-1", 1)]), which=1)
    assert job.all(events.Cancel) == [events.Cancel(paused.worker, paused.attempt)]
    job.send(events.Finished(paused.attempt, done(counters={"n": 1}, parts=[Part("/late", "part-1", 1)])))
    assert [part.path for part in job.attempts("publish 0")[0].task.parts] == ["/backup"]
    assert (job.summary.counters, job.summary.backups) == ({"n": 2}, 1)


@pytest.mark.parametrize(("bytes_read", "attempts"), [(10, 2), (90, 1)])
def test_progress_decides_whether_a_backup_is_worth_it(bytes_read, attempts):
    job = one_straggler()
    job.send(events.Progressed(job.attempts("map 1")[0].attempt, Stats(bytes_in=bytes_read)))
    job.wait(1 if attempts == 2 else 10)
    assert len(job.attempts("map 1")) == attempts


def test_a_long_reducer_advances_only_while_its_figures_change():
    job = Stage(["a1"]).plan(1)
    job.finish("map 0")
    for records in (1, 2, 2):
        job.wait(1000)
        job.send(events.Progressed(job.attempts("reduce 0")[0].attempt, Stats(records_out=records)))
    assert job.summary.advanced == 2000


def test_backups_take_no_slot_from_waiting_tasks():
    job = one_straggler(tasks=4)
    job.wait(10)
    job.finish("map 2")
    job.wait(1)
    assert job.tasks == ["map 1", "map 3"]


def test_suspending_keeps_finished_steps():
    job = Stage(["a1"]).plan(1, MAP_ONLY, SHUFFLE)
    job.finish("map 0", done(splits=[split("/next")]))
    job.send(events.Suspended())
    assert (job.summary.phase, job.tasks) == ("Suspended", [])
    job.lose("a1")
    job.join("a2")
    assert job.tasks == []
    job.send(events.Resumed())
    assert job.attempts("map 0")[0].task.step == 1


def test_a_new_master_carries_on_from_finished_tasks():
    job = Stage(["a1"], max_attempts=2).plan(3)
    job.finish("map 0", done(counters={"n": 1}))
    job.finish("map 1", Failed("code", "boom"))
    (old,) = job.attempts("map 1")
    job.wait(5)
    job.restart()
    job.join("a1")
    assert (job.tasks, job.summary.counters, job.summary.started) == (["map 1"], {"n": 1}, 0)
    assert old.attempt not in job.running
    job.finish("map 1", Failed("code", "boom"))
    job.restart()
    assert job.all(events.Ended) == [events.Ended("boom")] * 2
    assert [attempt.result for attempt in job.scheduler.history("job").attempts] == ["won"] * 2 + [
        "failed"
    ] * 2


@pytest.mark.parametrize(("comes_back", "next_task"), [(True, "reduce 0"), (False, "map 0")])
def test_a_new_master_waits_a_while_for_workers_that_hold_map_output(comes_back, next_task):
    job = Stage(["a1"]).plan(1)
    job.finish("map 0")
    job.restart()
    job.join("a2")
    job.wait(10)
    assert job.tasks == []
    if comes_back:
        job.join("a1")
    job.wait(10)
    assert job.tasks == [next_task]


def test_a_large_plan_is_saved_in_small_values_and_counts_only_when_whole():
    job = Stage(["a1"]).plan([split(f"/{i:0200}") for i in range(1000)])
    assert max(len(value) for _, value in job.saved) == 64 * KIB
    job.saved.pop()
    job.restart()
    job.join("a1")
    job.plan(2)
    job.restart()
    assert job.scheduler.splits == [split("/in/0"), split("/in/1")]
    assert [key for key, _ in job.saved] == sorted({key for key, _ in job.saved})
