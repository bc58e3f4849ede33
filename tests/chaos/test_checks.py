"""The chaos run's own checks can fail, and its schedule can be repeated. None of this needs a cluster."""

from itertools import islice

import pytest

from tests.chaos import schedule
from tests.chaos.files import check_log, entry
from tests.chaos.record import Violation
from tests.chaos.resources import MIB, Server, Use, growth

USE = Use(memory=50 * MIB, threads=30, descriptors=20, scratch=0)
OLD = [Server(role, f"{role}-0", 3600, USE) for role in ("leader", "chunkserver", "operator")]


def first_rounds(seed, **options):
    return list(islice(schedule.rounds(seed, **options), len(schedule.MAIN)))


def log_of(*numbers):
    return b"".join(entry("pod", number) for number in numbers)


def test_a_seed_gives_one_schedule_with_every_fault():
    assert first_rounds(1) == first_rounds(1) != first_rounds(2)
    assert sorted(each.faults[-1] for each in first_rounds(1)) == sorted(schedule.MAIN)
    spared = first_rounds(1, spare_heads=True)
    assert {fault.target for each in spared for fault in each.faults}.isdisjoint(schedule.HEADS)


def test_an_append_that_got_no_answer_may_be_anywhere_or_nowhere():
    for numbers in ((1, 3), (1, 2, 3), (1, 3, 2)):
        check_log(log_of(*numbers), {"pod": [1, 3]}, earlier=log_of(1))


@pytest.mark.parametrize(
    ("data", "earlier", "problem"),
    [
        (log_of(1), b"", r"lost \[3\]"),
        (log_of(3, 1), b"", "out of order"),
        (log_of(1, 2, 2, 3), b"", "repeats"),
        (log_of(1, 3)[:-1], b"", "torn"),
        (log_of(1, 3), log_of(1, 2), "read before"),
    ],
    ids=["lost", "swapped", "repeated", "torn", "rewritten"],
)
def test_a_wrong_log_is_found(data, earlier, problem):
    with pytest.raises(Violation, match=problem):
        check_log(data, {"pod": [1, 3]}, earlier)


@pytest.mark.parametrize("what", Use._fields)
def test_growth_is_found(what):
    grown = OLD[0]._replace(use=USE._replace(**{what: 2 * getattr(USE, what) + 1}))
    assert growth(OLD, OLD, least_age=900) == []
    (problem,) = growth(OLD, [grown, *OLD[1:]], least_age=900)
    assert f"the {what} of leader" in problem


def test_a_restart_cannot_hide_a_leak():
    young = OLD[0]._replace(age=60)
    assert growth(OLD, [young, *OLD[1:]], least_age=900) == ["no leader lived long enough to show a leak"]
