"""Placement and repair, with the default waits, on the simulated clock."""

import pytest

from kubereduce.dfs import errors
from kubereduce.dfs import messages as m
from tests.dfs_logic.simulation.chunkserver import CORRUPT
from tests.dfs_logic.stage import Stage, racks


@pytest.mark.parametrize(
    "layout",
    [
        racks(2, 2),
        racks(1, 5),
        racks(2, 2, 2, 2),
        racks(4),
        [("a", "r")] * 3 + [("b", "r")],
        [("a", "r")] * 4,
    ],
)
def test_a_new_chunk_covers_as_many_racks_and_nodes_as_it_can(layout):
    dfs = Stage(layout)
    dfs.put("/a", 100)
    assert dfs.flaw() is None


def test_servers_fill_in_proportion_to_their_free_space():
    dfs = Stage(racks(1), replication=1)
    large = dfs.add_server("large", "r1", chunks=30_000)
    dfs.wait(3)
    dfs.put("/a", 2000)
    assert 1400 < len(large.disk) < 1600


def test_a_write_needs_two_servers_on_two_racks_where_two_are_up():
    dfs = Stage(racks(2, 1))
    alone = dfs.servers[2]
    with pytest.raises(errors.NotReady, match="two racks"):
        dfs.allocate(avoid=[alone.id])
    alone.stop()
    dfs.wait(5)
    assert len(dfs.put("/a")[0].servers) == 2
    dfs.servers[0].stop(cleanly=True)
    with pytest.raises(errors.NotReady, match="needs 2 working chunkservers, and has 1"):
        dfs.allocate()


def test_full_servers_get_nothing_and_keep_what_they_have():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 20)
    held = dict(dfs.servers[0].disk)
    dfs.servers[0].full = True
    dfs.wait(2)
    dfs.put("/b", 20)
    dfs.wait(60)
    assert dfs.servers[0].disk == held
    dfs.servers[1].full = dfs.servers[2].full = True
    dfs.wait(2)
    with pytest.raises(errors.NoSpace, match="s0, s1, s2 are full"):
        dfs.allocate()


def test_a_failing_disk_is_emptied():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 20)
    dfs.servers[0].failing = True
    dfs.run_until(lambda: not dfs.servers[0].disk)
    assert dfs.copies() == 60


@pytest.mark.parametrize("cleanly", [False, True])
def test_restarts_of_servers_and_masters_copy_nothing(cleanly):
    dfs = Stage(racks(2, 2, 2))
    dfs.put("/a", 30)
    for index, server in enumerate(dfs.servers):
        server.stop(cleanly)
        dfs.wait(15)
        if index % 2:
            dfs.fail_over()
        dfs.wait(15)
        server.start()
        dfs.wait(3)
    assert dfs.fetched() == 0
    assert dfs.flaw() is None


def test_lost_heartbeats_cost_no_full_reports(monkeypatch):
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 20)
    dfs.put("/b", 20)
    dfs.do(m.Remove(["/b"], skip_trash=True))
    monkeypatch.setattr("kubereduce.dfs.ledger.pack_ids", lambda _: pytest.fail("a full report was sent"))
    dfs.network.trouble = 0.3
    dfs.wait(60)
    dfs.network.trouble = 0
    dfs.settle()


def test_a_stalled_master_declares_nobody_dead():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 10)
    dfs.leader.core.tick(dfs.network.now + 3600)
    assert {server.state for server in dfs.health().servers} == {"up"}


@pytest.mark.parametrize("with_its_master", [False, True])
def test_a_lost_rack_heals_within_a_minute_and_is_refilled_when_it_returns(with_its_master):
    dfs = Stage(racks(2, 2, 2))
    dfs.put("/a", 40)
    for server in dfs.servers[:2]:
        server.stop()
    if with_its_master:
        dfs.fail_over()
    assert dfs.settle() < 60
    dfs.servers[0].start()
    dfs.wait(2)
    dfs.settle()
    assert len(dfs.servers[0].disk) == 40


def test_a_server_that_is_back_with_a_blank_disk_is_refilled_at_once():
    dfs = Stage(racks(1, 1, 1))
    dfs.put("/a", 10)
    dfs.servers[0].wipe()
    dfs.servers[0].start()
    assert dfs.settle() < 10
    assert len(dfs.health().servers) == 3


def test_the_chunks_with_fewest_copies_go_first_and_few_at_a_time():
    dfs = Stage(racks(6), chunk_size=2**26)
    dfs.put("/a", 300, size=1)
    for server in dfs.servers[:2]:
        server.stop(cleanly=True)
    dfs.run_until(lambda: dfs.health().repairs_running, step=0.05)
    before = dfs.health()
    assert before.repairs_running <= 4 * 8 < before.last_copy
    dfs.run_until(lambda: not dfs.health().last_copy, step=0.05)
    assert dfs.health().repairs_done <= before.last_copy + 4 * 8 < before.under_replicated


def test_copies_move_when_racks_become_known():
    dfs = Stage(racks(6))
    dfs.put("/a", 50)
    dfs.racks = {node: f"r{index // 2}" for index, node in enumerate(dfs.racks)}
    assert dfs.configure().misplaced > 10
    dfs.settle()
    assert dfs.health().misplaced == 0


def test_a_new_server_gets_its_share_and_then_nothing_moves():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 400)
    new = dfs.add_server("new", "r0")
    dfs.configure()
    dfs.wait(120)
    assert len(new.disk) > 0.75 * 1200 / 5
    assert dfs.fetched() < 1.2 * len(new.disk)
    moved = dfs.fetched()
    dfs.wait(60)
    assert (dfs.fetched(), dfs.flaw()) == (moved, None)


def test_small_files_on_one_chain_move_nothing_and_a_new_server_gets_large_chunks():
    dfs = Stage(racks(2, 2, 2), chunk_size=1000)
    dfs.put("/large", 59, size=250)
    dfs.put("/tiny", 59, size=1, together=True)
    dfs.wait(60)
    assert dfs.fetched() == 0
    dfs.put("/full", 60)
    new = dfs.add_server("new", "r0")
    dfs.configure()
    dfs.wait(60)
    assert {len(content) for content in new.disk.values()} == {1000}


def test_a_corrupt_copy_is_replaced_even_with_no_spare_server():
    dfs = Stage(racks(1, 1, 1))
    (chunk,) = dfs.put("/a")
    dfs.servers[0].disk[chunk.id] = CORRUPT
    for server in dfs.servers:  # two of these are false alarms
        dfs.call(lambda core, id=server.id: core.doubt(m.ReportBadCopy(chunk.id, id)))
    assert dfs.settle() < 10
    assert dfs.fetched() == 1


@pytest.mark.parametrize("replication", [1, 3])
def test_a_drain_waits_for_the_copies_and_for_writes_under_way(replication):
    dfs = Stage(racks(2, 2), replication)
    leaving = dfs.servers[3]
    dfs.put("/a", 30)
    (slow,) = dfs.allocate(node=leaving.node)
    dfs.draining = [leaving.name]
    dfs.configure()
    dfs.fail_over()
    dfs.wait(30)
    assert not leaving.disk
    assert not dfs.about(leaving).drained
    dfs.do(m.Append("/a", [dfs.send(slow, 1)]))
    assert not dfs.about(leaving).drained
    dfs.run_until(lambda: dfs.about(leaving).drained)
    leaving.stop(cleanly=True)
    dfs.wait(2)
    assert dfs.flaw() is None
    assert len(dfs.health().servers) == 3


def test_a_drain_never_ends_while_the_rest_cannot_take_the_copies():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 30)
    dfs.servers[0].stop()
    dfs.draining = [dfs.servers[3].name]
    dfs.configure()
    dfs.wait(120)
    assert not dfs.about(dfs.servers[3]).drained


def test_a_server_that_a_new_master_has_not_heard_is_not_drained_while_any_chunk_is_short():
    dfs = Stage(racks(2, 2))
    dfs.put("/a", 30)
    for server in dfs.servers[0], dfs.servers[3]:
        server.stop()
    dfs.draining = [dfs.servers[3].name]
    dfs.configure()
    dfs.fail_over()
    dfs.wait(120)
    assert not dfs.about(dfs.servers[3]).drained
    dfs.servers[0].start()
    dfs.run_until(lambda: len(dfs.health().servers) == 3)
    assert dfs.flaw() is None


def test_a_server_whose_drain_is_called_off_is_not_trusted_until_it_reports():
    dfs = Stage(racks(2), replication=1)
    removed, other = dfs.servers
    removed.capacity *= 2  # so the other is the more crowded
    (chunk,) = dfs.put("/a", node=removed.node)
    dfs.draining = [removed.name]
    dfs.configure()
    dfs.run_until(lambda: dfs.about(removed).drained, step=0.01)
    removed.stop()
    dfs.draining = []
    dfs.configure()
    dfs.wait(10)
    assert chunk.id in other.disk


def test_servers_may_restart_one_at_a_time_and_not_with_a_last_copy():
    dfs = Stage(racks(1, 1, 1))
    first, second, _ = dfs.servers
    dfs.put("/a")
    assert dfs.about(second).may_restart
    first.stop(cleanly=True)
    assert not dfs.about(second).may_restart
    dfs.wait(45)
    assert dfs.about(second).may_restart
    dfs.servers[2].stop()
    dfs.wait(45)
    assert not dfs.about(second).may_restart
