"""What is deleted from the servers' disks, and above all what is not."""

import pytest

from kubereduce.dfs import errors
from kubereduce.dfs import messages as m
from kubereduce.dfs.heartbeat import Orders
from kubereduce.dfs.logic import queries
from kubereduce.dfs.logic.merging import find_run
from kubereduce.dfs.logic.settings import DAY
from tests.dfs_logic.simulation.chunkserver import CORRUPT
from tests.dfs_logic.stage import Stage, racks


@pytest.fixture
def dfs():
    return Stage(racks(2, 2))


def test_an_interrupted_put_leaves_nothing_and_cannot_commit_late(dfs):
    chunks = dfs.write(5)
    dfs.run_until(lambda: not dfs.copies())
    with pytest.raises(errors.LeaseExpired):
        dfs.do(m.Create([m.NewFile("/a", chunks)]))


def test_a_slow_put_that_renews_its_leases_outlives_masters(dfs):
    chunks = dfs.write(5)
    for minute in range(6):
        dfs.wait(60)
        if minute == 3:
            dfs.fail_over()
        else:
            dfs.call(lambda core: core.leases.renew([chunk.id for chunk in chunks]))
    dfs.do(m.Create([m.NewFile("/a", chunks)]))
    assert len(dfs.cat("/a")) == 5 * 32


def test_a_shared_chunk_goes_a_while_after_its_last_file(dfs):
    dfs.put("/a", 2)
    dfs.do(m.Copy([("/a", "/b"), ("/a", "/c")]))
    dfs.fail_over()
    dfs.do(m.Remove(["/a", "/b"], skip_trash=True))
    dfs.wait(100)
    dfs.do(m.Remove(["/c"], skip_trash=True))
    dfs.wait(20)
    assert dfs.copies() == 6
    dfs.wait(20)
    assert dfs.copies() == 0


def test_a_file_reads_again_when_its_holders_all_return(dfs):
    (chunk,) = dfs.put("/a")
    records = dfs.cat("/a")
    holders = dfs.good_copies(chunk.id)
    for server in holders:
        server.stop()
    dfs.fail_over()
    dfs.wait(200)
    assert dfs.fsck().damaged == [m.DamagedFile("/a", missing_chunks=1, missing_bytes=32)]
    for server in holders:
        server.start()
    dfs.wait(100)
    assert (dfs.cat("/a"), dfs.fsck().damaged) == (records, [])


def test_the_last_copies_stay_even_when_corrupt(dfs):
    (chunk,) = dfs.put("/a")
    for server in dfs.good_copies(chunk.id):
        server.disk[chunk.id] = CORRUPT
        server.scrub()
    dfs.wait(200)
    assert (dfs.copies(), dfs.fsck().corrupt_copies, dfs.health().missing) == (3, 3, 1)
    assert sorted(dfs.stat("/a").chunks[0].servers) == sorted(chunk.servers)  # for their sound blocks
    dfs.do(m.Remove(["/a"], skip_trash=True))
    dfs.run_until(lambda: not dfs.copies())


def test_a_reader_who_is_stuck_is_told_of_corrupt_copies_while_one_still_passes_for_good(dfs):
    (chunk,) = dfs.put("/a")
    unnoticed, *noticed = dfs.good_copies(chunk.id)
    for server in (unnoticed, *noticed):
        server.disk[chunk.id] = CORRUPT
    for server in noticed:
        server.scrub()
    dfs.run_until(lambda: dfs.health().corrupt_copies == 2)
    entry = dfs.stat("/a")
    assert entry.chunks[0].servers == [unnoticed.id]
    located = dfs.ask(queries.locate, m.Locate(entry.file_id, "/a", 0, entry.size))
    assert sorted(located.chunks[0].servers) == sorted(located.servers) == sorted(chunk.servers)


def test_a_chunk_heals_if_its_corrupt_copies_can_be_read_as_a_whole(dfs):
    (chunk,) = dfs.put("/a")
    for server in dfs.good_copies(chunk.id):
        server.ledger.spoiled(chunk.id)
    dfs.wait(15)
    health = dfs.health()
    assert (health.missing, health.under_replicated, health.corrupt_copies, dfs.flaw()) == (0, 0, 0, None)


def test_an_append_that_is_sent_again_to_the_next_master_happens_once(dfs):
    request = m.Append("/log", dfs.write(size=3))
    dfs.do(request)
    dfs.fail_over()
    dfs.do(request)
    assert dfs.stat("/log").size == 3
    dfs.jump(1000)
    dfs.do(m.MakeFolders(["/later"]))
    dfs.jump(1000)
    dfs.do(m.MakeFolders(["/later"]))
    with pytest.raises(errors.LeaseExpired):  # forgotten, and still not done twice
        dfs.do(request)


def test_small_appends_are_merged_and_a_copy_made_meanwhile_is_whole():
    dfs = Stage(racks(2, 2), chunk_size=1000)
    written = []
    for count in range(300):
        (chunk,) = dfs.write(size=1)
        written += dfs.contents[chunk.id]
        dfs.do(m.Append("/log", [chunk]))
        if count == 99:
            dfs.do(m.Copy([("/log", "/copy")]))
    dfs.settle()
    assert (dfs.cat("/log"), dfs.cat("/copy")) == (written, written[:100])
    assert len(dfs.stat("/log").chunks) < 32


@pytest.mark.parametrize(
    ("sizes", "run"),
    [([1] * 15, None), ([100] * 50, None), ([100, 100, *[1] * 20], (2, 22)), ([60, *[1] * 16], (1, 17))],
)
def test_a_merge_does_not_rewrite_much_to_gain_little(sizes, run):
    assert find_run(sizes, chunk_size=100) == run


def test_a_server_obeys_no_master_of_an_older_term_or_another_file_system(dfs):
    (chunk,) = dfs.put("/a")
    dfs.fail_over()
    ledger = dfs.good_copies(chunk.id)[0].ledger
    for cluster, term in (ledger.cluster, ledger.term - 1), ("another", ledger.term + 1):
        assert ledger.accept(Orders(cluster, term, 1, 1.0, delete=[chunk.id])) is None


def test_a_copy_that_only_its_writer_vouches_for_does_not_let_another_be_trimmed():
    dfs = Stage(racks(2), replication=1)
    holder, other = dfs.servers
    other.capacity *= 2  # so the true holder is the more crowded
    dfs.wait(2)
    (chunk,) = dfs.write(node=holder.node)
    dfs.wait(2)
    dfs.network.cut_off.add(other.node)
    dfs.do(m.Create([m.NewFile("/a", [m.Chunk(chunk.id, chunk.size, [holder.id, other.id])])]))
    dfs.wait(5)
    dfs.network.cut_off.clear()
    dfs.wait(10)
    assert dfs.stat("/a").chunks == [chunk]
    assert dfs.good_copies(chunk.id) == [holder]


def lose_the_store(dfs):
    dfs.leader.alive = False
    dfs.store = {}
    dfs.elect()


def test_a_blank_master_touches_nothing_until_a_backup_is_restored(dfs):
    dfs.put("/a/kept", 3)
    dfs.put("/a/removed")
    records = dfs.cat("/a/kept"), dfs.cat("/a/removed")
    for _ in range(3):
        dfs.fail_over()
    backup = dfs.backup()
    dfs.do(m.Remove(["/a/removed"], skip_trash=True))
    dfs.put("/newer")
    dfs.wait(100)

    lose_the_store(dfs)
    dfs.add_server("blank", "r0")
    dfs.wait(200)
    assert dfs.health().foreign_servers == ["s0", "s1", "s2", "s3"]
    for refused in dfs.allocate, dfs.backup, dfs.fsck, lambda: dfs.do(m.MakeFolders(["/b"])):
        with pytest.raises(errors.DFSError, match="fs restore"):
            refused()

    dfs.restore(backup)
    dfs.configure()
    dfs.wait(200)
    assert (dfs.cat("/a/kept"), dfs.cat("/a/removed")) == records
    assert (dfs.copies(), dfs.health().unknown_chunks, dfs.fetched()) == (15, 3, 0)
    assert [server.state for server in dfs.health().servers] == ["up"] * 5
    dfs.put("/after")


def test_the_latest_backup_holds_its_chunks_for_a_week(dfs):
    dfs.put("/a")
    dfs.backup()
    dfs.put("/b")
    dfs.do(m.Remove(["/a"], skip_trash=True))
    dfs.backup()
    dfs.do(m.Remove(["/b"], skip_trash=True))
    dfs.fail_over()
    dfs.jump(6 * DAY)
    dfs.wait(100)
    assert dfs.copies() == 3
    dfs.jump(DAY)
    dfs.run_until(lambda: not dfs.copies())


def test_backups_that_are_not_saved_leave_the_last_one_whole(dfs):
    dfs.put("/a")
    records, good = dfs.cat("/a"), dfs.backup()
    dfs.do(m.Remove(["/a"], skip_trash=True))
    overtaken = dfs.call(lambda core: core.backups.read(m.ReadBackup()))
    for _ in range(2):
        dfs.backup(saved=False)
        dfs.call(lambda core: core.backups.saved(m.BackupSaved(overtaken.id)))
        dfs.fail_over()
    dfs.wait(100)
    lose_the_store(dfs)
    dfs.restore(good)
    dfs.wait(10)
    assert dfs.cat("/a") == records


def test_a_backup_does_not_replace_files(dfs):
    dfs.put("/a/file")
    backup = dfs.backup()
    with pytest.raises(errors.InvalidRequest, match="only into an empty file system"):
        dfs.restore(backup)
    dfs.do(m.Remove(["/a/file"], skip_trash=True))
    dfs.restore(backup)
    dfs.wait(100)
    assert len(dfs.cat("/a/file")) == 32


@pytest.mark.parametrize(("layout", "away"), [(racks(3), 2), (racks(1, 3), 1)], ids=["servers", "rack"])
def test_a_merge_waits_while_it_would_leave_fewer_copies_or_racks(layout, away):
    dfs = Stage(layout, chunk_size=1000)
    chunks = dfs.write(16, size=1)
    dfs.do(m.Create([m.NewFile("/log", chunks)]))
    for server in dfs.servers[:away]:
        server.stop(cleanly=True)
    dfs.do(m.Rename("/log", "/moved"))
    dfs.wait(20)
    assert len(dfs.stat("/moved").chunks) == 16
    for server in dfs.servers[:away]:
        server.start()
    dfs.run_until(lambda: len(dfs.stat("/moved").chunks) == 1)
