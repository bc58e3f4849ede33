"""Each way of being slow is named first, with its evidence, and no other is blamed."""

import pytest
from msgspec.structs import replace

from kubereduce import report
from kubereduce.report.findings import findings
from kubereduce.report.run import Run
from kubereduce.tasks import Failed, FetchFailed, PlanTask, ReduceTask
from tests.report.simulated import SPLIT, START, is_first_try, is_map, simulate


def with_stats(outcome, **fields):
    return replace(outcome, stats=replace(outcome.stats, **fields))


def slow_node(start, seconds, outcome):
    return seconds * (4 if start.worker == "w-2" and is_map(start) else 1), outcome


def slow_task(start, seconds, outcome):
    return seconds * (10 if is_map(start, 30) else 1), outcome


def slow_plan(start, seconds, outcome):
    return 20 if isinstance(start.task, PlanTask) else seconds, outcome


def spills(start, seconds, outcome):
    return seconds, with_stats(outcome, spills=3) if is_map(start) else outcome


def far_input(start, seconds, outcome):
    return seconds, with_stats(outcome, locality={"rack": SPLIT}) if is_map(start) else outcome


def slow_fetch(start, seconds, outcome):
    if isinstance(start.task, ReduceTask):
        return seconds + 9, with_stats(outcome, fetch_seconds=9)
    return seconds, outcome


def one_overflow(start, seconds, outcome):
    return seconds, Failed("memory", "too big") if is_map(start, 3) and is_first_try(start) else outcome


def one_failed_fetch(start, seconds, outcome):
    if isinstance(start.task, ReduceTask) and start.task.index == 0 and is_first_try(start):
        return 0.1, FetchFailed(start.task.outputs[:1])
    return seconds, outcome


SKEW = [1, 1, 1, 43, 1, 1, 1, 1]
CAUSES = {
    "Nothing stands out": ({}, "longest stage was map"),
    "A hot key": ({"shares": SKEW, "hot_key": "'the'"}, "'the' has 774,000 records, 77% of all"),
    "Uneven partitions": ({"shares": SKEW}, "Reduce task 3 took 13.9 s"),
    "Too few reducers": ({"reducers": 2}, "2 tasks for 8 slots, so 6 stood idle"),
    "Too few splits": ({"files": [("/in/all.gz", 20 * SPLIT)]}, "/in/all.gz"),
    "One large split": ({"files": [("/a", SPLIT)] * 9 + [("/b.gz", 20 * SPLIT)]}, "1.2 GiB, from /b.gz"),
    "A slow node": ({"change": slow_node, "files": [("/a", SPLIT)] * 104}, "node-2 took 4.0 times"),
    "One slow task": ({"change": slow_task}, "Map task 30 took 20.0 s"),
    "A slow start": ({"change": slow_plan}, "took 20.0 s"),
    "A heavy shuffle": ({"change": slow_fetch}, "1 min 12 s in all"),
    "Spilling": ({"change": spills}, "32 tasks outgrew 512.0 MiB of memory and spilled to disk 96 times"),
    "Input came over the network": ({"change": far_input}, "100% of the map input, 2.0 GiB"),
    "Waiting for workers": ({"join_at": 30}, "first 30.0 s"),
    "A task ran out of memory": ({"change": one_overflow}, "map task 3"),
    "Map output was out of reach": ({"change": one_failed_fetch}, "1 map task ran again"),
    "A worker was lost": (
        {"workers": ["w-0", "w-1@10.0.0.7:7070", "w-2", "w-3"], "lose": [("w-1@10.0.0.7:7070", 5)]},
        "w-1 on node-1 was lost at 5.0 s. That cut off 2 running tasks and took the output of 4 finished",
    ),
}


@pytest.mark.parametrize("title", CAUSES)
def test_the_cause_is_named_and_nothing_else(title):
    conditions, evidence = CAUSES[title]
    history = simulate(**conditions)
    assert history.summary.phase == "Complete"

    found = findings(Run.of(history, START))

    assert [finding.title for finding in found] == [title]
    assert evidence in found[0].evidence
    assert evidence in " ".join(report.summary(history).split())


def test_the_dearer_of_two_causes_comes_first():
    for join_at, first in ((5, "A hot key"), (40, "Waiting for workers")):
        found = findings(Run.of(simulate(shares=SKEW, hot_key="0", join_at=join_at), START))
        assert len(found) == 2
        assert found[0].title == first


def test_more_reducers_are_not_advised_for_one_hot_key():
    (found,) = findings(Run.of(simulate(reducers=1, hot_key="None"), START))
    assert found.title == "A hot key"


def test_skew_is_not_blamed_when_it_cost_next_to_nothing():
    history = simulate(shares=SKEW, hot_key="0", files=[("/a", SPLIT)] * 800)
    assert [found.title for found in findings(Run.of(history, START))] == ["Nothing stands out"]


def test_a_failed_job_shows_its_traceback_first():
    traceback = 'Traceback (most recent call last):\n  File "job.py", line 2\nKeyError: 7'
    history = simulate(
        change=lambda start, s, done: (s, Failed("code", traceback) if is_map(start, 0) else done)
    )

    text = report.summary(history)

    assert text.startswith("job: Failed after")
    assert text.index(traceback) < text.index("1. The job's code raised")
    assert "3 attempts failed" in text
