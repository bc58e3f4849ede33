"""Whole jobs on a simulated cluster, each replayed from its seed."""

import random
from statistics import mean

import pytest

from kubereduce.tasks import StepShape
from tests.scheduler.simulation import Simulation
from tests.scheduler.stage import MAP_ONLY, SHUFFLE


def chaotic(seed):
    choose = random.Random(seed)
    shapes = [SHUFFLE, SHUFFLE, MAP_ONLY, StepShape(shuffles=True, total_order=True)]
    return Simulation(
        seed,
        nodes=choose.randint(1, 6),
        slots=choose.randint(1, 3),
        splits=choose.randint(0, 20),
        steps=choose.choices(shapes, k=choose.randint(1, 3)),
        reducers=choose.choice([None, 2, 7]),
        copies=choose.randint(1, 3),
        fickle=choose.random() < 0.7,
        faults=choose.choice([0, 0.05, 0.15]),
    )


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_each_input_record_counts_exactly_once_whatever_fails(first_seed):
    results = set()
    for seed in range(first_seed, first_seed + 100):
        print("seed", seed)
        simulation = chaotic(seed)
        simulation.run()
        simulation.check_each_record_counts_once()
        results |= {(each.kind, each.result) for each in simulation.scheduler.history("job").attempts}
    assert {("reduce", "superseded"), ("reduce", "lost"), ("map", "cancelled"), ("map", "failed")} <= results


@pytest.mark.parametrize("copies", [1, 3])
def test_nearly_all_input_is_read_on_its_own_node(copies):
    def share(seed):
        locality = (
            Simulation(seed, nodes=6, slots=1, splits=60, steps=[MAP_ONLY], copies=copies).run().locality
        )
        return locality["node"] / sum(locality.values())

    assert mean(map(share, range(10))) >= 0.95


def seconds(mishap):
    simulation = Simulation(0, nodes=4, slots=1, splits=80, steps=[SHUFFLE], reducers=4)
    mishap(simulation)
    summary = simulation.run()
    simulation.check_each_record_counts_once()
    return summary.ended


def test_a_worker_that_is_killed_half_way_and_replaced_costs_little():
    def kill_one(simulation):
        simulation.after(20, lambda: simulation.kill(next(iter(simulation.workers.values()))))

    assert seconds(kill_one) <= 1.25 * seconds(lambda simulation: None)


def test_a_worker_that_is_ten_times_slower_costs_little():
    def slow_one(simulation):
        simulation.after(1, lambda: setattr(next(iter(simulation.workers.values())), "slowness", 10))

    assert seconds(slow_one) <= 1.5 * seconds(lambda simulation: None)
