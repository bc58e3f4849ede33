"""Three real masters over etcd, with no Kubernetes: failover, lost volumes and recovery."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, pairwise

import pytest

from kubereduce.dfs import messages
from kubereduce.master.member import ALONE_MARK
from kubereduce.rpc import files
from kubereduce.rpc.errors import NotLeader, Refused, Unreachable
from kubereduce.rpc.masters import JOIN, JoinRequest
from tests.e2e.masters import Masters, until


@pytest.fixture
def masters(tmp_path):
    with Masters(tmp_path) as masters:
        masters.start(0, 1, 2)
        masters.make("/before")
        masters.wait_until_ready()
        yield masters


@contextmanager
def writers(masters, threads=4):
    """Yields the acknowledged folders with their times, and checks at the end that all exist."""
    acknowledged, numbers, stop = [], count(), threading.Event()

    def write():
        while not stop.wait(0.02):
            masters.make(path := f"/w/{next(numbers)}")
            acknowledged.append((time.monotonic(), path))

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(write) for _ in range(threads)]
        try:
            more(acknowledged)
            yield acknowledged
            more(acknowledged)
        finally:
            stop.set()
    for writer in running:
        writer.result()
    paths = [path for _, path in acknowledged]
    assert all(masters.exists(*paths[start : start + 1000]) for start in range(0, len(paths), 1000))


def more(acknowledged):
    wanted = len(acknowledged) + 20
    until(lambda: len(acknowledged) >= wanted)


def test_writes_survive_the_leaders_death_a_blank_master_rejoins_and_a_paused_leader_follows(masters):
    with writers(masters) as acknowledged:
        dead, term = masters.leader(), masters.health().term
        masters.lose(dead)
        more(acknowledged)
        assert masters.health().term > term
        masters.start(dead)
        masters.wait_until_ready()

        # The master that came back blank is needed for the quorum from here on.
        paused = masters.leader()
        readied = masters.log(paused).count("master ready")
        masters.processes[paused].send_signal(signal.SIGSTOP)
        more(acknowledged)
        masters.make("/after")
        masters.processes[paused].send_signal(signal.SIGCONT)
        with pytest.raises((NotLeader, Unreachable)):
            masters.connection.master(masters.addresses[paused]).call(
                files.LOOKUP, messages.Lookup(["/after"])
            )
        until(lambda: masters.log(paused).count("master ready") > readied)
        masters.wait_until_ready()
        assert masters.processes[paused].poll() is None
    assert masters.exists("/before", "/after")


def test_losing_a_follower_causes_no_election_though_it_led_etcd(masters):
    with writers(masters) as acknowledged:
        leader, term = masters.leader(), masters.health().term
        for follower in {0, 1, 2} - {leader}:
            masters.kill(follower)
            more(acknowledged)
            masters.start(follower)
            masters.wait_until_ready()
    assert masters.health().term == term
    with pytest.raises(Refused):
        masters.connection.master(masters.addresses[leader]).call(JOIN, JoinRequest("https://localhost:1"))


def test_two_blank_masters_wait_for_the_third_which_can_carry_on_alone(masters):
    follower = 1 if masters.leader() == 0 else 0
    masters.lose(follower)
    masters.make("/last")  # needs m2, which learns with it that /before is committed
    masters.lose(1 - follower)
    masters.kill(2)
    masters.start(0, 1)
    for index in (0, 1):
        masters.wait_for_problem(index, "not heard from m2")
    masters.start(2)
    for index in (0, 1):
        masters.wait_for_problem(index, "the store is on m2")
    with pytest.raises(Unreachable, match="m0 is not ready: its volume is blank"):
        masters.connection.call(files.MAKE_FOLDERS, messages.MakeFolders(["/x"]), patience=0)

    (masters.volume(2) / ALONE_MARK).touch()
    masters.kill(2)
    masters.start(2)
    masters.wait_until_ready()
    assert masters.exists("/before")


def test_a_backup_brings_the_namespace_back_after_all_volumes_are_lost(masters):
    backup, before = masters.connection.call(files.BACKUP, messages.ReadBackup()), masters.health()
    masters.lose(0, 1, 2)
    masters.start(0, 1, 2)
    assert masters.health().cluster != before.cluster
    masters.connection.call(files.RESTORE, backup)
    after = masters.health()
    assert (after.cluster, after.term > before.term) == (before.cluster, True)
    assert masters.exists("/before")


def test_one_master_grows_to_three(tmp_path):
    with Masters(tmp_path, count=1) as masters:
        masters.start(0)
        masters.make("/before")
        masters.count = 3
        masters.start(1, 2)
        masters.wait_until_ready()
        masters.processes[0].terminate()
        assert masters.processes[0].wait(60) == 0
        assert masters.exists("/before")


@pytest.mark.long
def test_writes_resume_within_ten_seconds_of_each_leaders_death(masters):
    with writers(masters) as acknowledged:
        for _ in range(6):
            leader = masters.leader()
            masters.kill(leader)
            more(acknowledged)
            masters.start(leader)
            masters.wait_until_ready()
    gaps = sorted(later - earlier for (earlier, _), (later, _) in pairwise(acknowledged))
    print("longest pauses:", [round(gap, 1) for gap in gaps[-6:]])
    assert gaps[-1] < 10


@pytest.mark.long
def test_load_alone_causes_no_election(masters):
    def create(batch):
        new = [messages.NewFile(f"/load/{batch}/{index}") for index in range(1000)]
        masters.connection.call(files.CREATE, messages.Create(new))

    term = masters.health().term
    with writers(masters, threads=32), ThreadPoolExecutor(16) as pool:
        list(pool.map(create, range(1000)))
    health = masters.health()
    assert (health.term, health.files) == (term, 1_000_000)
