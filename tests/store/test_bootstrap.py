from itertools import product

from kubereduce.master.bootstrap import Found, Join, first_step
from kubereduce.rpc.masters import MasterStatus

BLANK = MasterStatus(ready=False, leading=False, blank=True, problem="blank")
STRANDED = MasterStatus(ready=False, leading=False, blank=False, problem="no quorum")
READY = MasterStatus(ready=True, leading=False, blank=False, problem="")


def test_only_the_first_master_founds_a_store_and_only_when_all_say_that_they_are_blank():
    states = [None, BLANK, STRANDED, READY]
    founding = [
        (is_first, a, b)
        for is_first, a, b in product([True, False], states, states)
        if first_step(is_first, {"a": a, "b": b}) == Found()
    ]
    assert founding == [(True, BLANK, BLANK)]


def test_a_lone_master_founds_its_store():
    assert first_step(True, {}) == Found()


def test_a_blank_master_joins_through_one_that_is_ready():
    assert first_step(True, {"a": None, "b": READY}) == Join("b")


def test_a_master_that_waits_says_for_whom():
    assert "not heard from m2" in first_step(True, {"m1@x:1": BLANK, "m2@y:1": None}).reason
    assert "store is on m2" in first_step(True, {"m1@x:1": BLANK, "m2@y:1": STRANDED}).reason
