"""The seeded simulation, and proof that it notices broken logic."""

import pytest

from kubereduce.dfs import ledger
from kubereduce.dfs.logic import archive, chunktable, health, leases, merging, placement, state, trimming
from tests.dfs_logic.simulation import chaos


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_nothing_is_lost_or_doubled_and_all_heals(first):
    for seed in range(first, first + 25):
        print(f"replay with: python -m tests.dfs_logic.simulation 1 {seed}")
        chaos.run(seed)


def test_a_seed_replays():
    def outcome():
        cluster = chaos.run(7)
        return cluster.network.now, [server.disk for server in cluster.servers], cluster.model.entries

    assert outcome() == outcome()


def tell_once(self, *arguments, real=ledger.Ledger.heartbeat, **options):
    self._unacknowledged.clear()
    return real(self, *arguments, **options)


def refer_once(self, chunks, real=chunktable.ChunkTable.refer):
    real(self, chunks)
    self._shared.clear()


def merge_blindly(self, chunk, merge, real=merging.Merger._advance):
    now = self._extents(merge.path)[merge.start : merge.start + len(merge.run)]
    merge.run = now if len(now) == len(merge.run) else merge.run
    real(self, chunk, merge)


def delete_the_log_too(self, real=archive.Archive._checkpoint):
    yield from real(self)
    yield from archive._deletions(self._keys[-1:])


BREAKS = {
    "requests are forgotten": (state.State, "has_done", lambda *_: False),
    "leases do not protect": (state.State, "is_garbage", lambda self, chunk: chunk not in self.chunks.live),
    "garbage stays": (state.State, "is_garbage", lambda *_: False),
    "a late commit is taken": (leases.Leases, "check", lambda *_: None),
    "copies do not count as references": (chunktable.ChunkTable, "refer", refer_once),
    "one copy is taken for enough": (trimming, "is_safe_without", lambda world, id, _: world.holders(id)),
    "misplaced copies stay": (placement.Placement, "could_spread", lambda *_: False),
    "a drain ends at once": (health.Census, "is_drained", lambda self, member: member.draining),
    "a merge does not compare": (merging.Merger, "_advance", merge_blindly),
    "lost heartbeats go unnoticed": (ledger.Ledger, "heartbeat", tell_once),
    "a checkpoint deletes too much": (archive.Archive, "_checkpoint", delete_the_log_too),
}


@pytest.mark.parametrize("name", BREAKS)
def test_it_notices(name, monkeypatch):
    """On seeds that pass when nothing is broken."""
    monkeypatch.setattr(*BREAKS[name])
    with pytest.raises((AssertionError, KeyError, archive.DFSError)):
        for seed in range(200):
            chaos.run(seed)
