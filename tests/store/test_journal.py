import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubereduce.rpc.errors import NotLeader
from kubereduce.store.journal import Journal


class GatedStore:
    """Holds each commit until the test opens the gate."""

    scan = None

    def __init__(self, error=None):
        self.commits = []
        self.entered = threading.Event()
        self.gate = threading.Event()
        self.error = error

    def commit(self, changes):
        self.entered.set()
        assert self.gate.wait(60)
        if self.error:
            raise self.error
        self.commits.append(dict(changes))


def run(journal, store, new, inside=None):
    """Returns the commits that were durable when the transaction ended."""
    with journal.transaction() as changes:
        changes.update(new)
        if inside:
            inside.release()
    return list(store.commits)


def test_transactions_that_arrive_during_a_commit_share_the_next_and_readers_wait():
    store, inside = GatedStore(), threading.Semaphore(0)
    journal = Journal(store)
    with ThreadPoolExecutor(8) as pool:
        pool.submit(run, journal, store, {b"a": b"1"})
        assert store.entered.wait(60)
        later = []
        for new in ({b"b": b"1"}, {b"b": b"2", b"a": None}, {}):
            later.append(pool.submit(run, journal, store, new, inside))
            assert inside.acquire(timeout=60)
        with journal.lock:
            store.gate.set()
    assert [call.result() for call in later] == [[{b"a": b"1"}, {b"a": None, b"b": b"2"}]] * 3


def test_an_inner_transaction_commits_with_the_outer_even_if_the_body_raises():
    store = GatedStore()
    store.gate.set()
    journal = Journal(store)
    with pytest.raises(ZeroDivisionError), journal.transaction() as changes:
        changes[b"job"] = b"done"
        assert run(journal, store, {b"file": b"moved"}) == []
        raise ZeroDivisionError
    assert store.commits == [{b"job": b"done", b"file": b"moved"}]


def test_after_a_failed_commit_nothing_is_written_or_read():
    store, failures = GatedStore(OSError("disk full")), []
    store.gate.set()
    journal = Journal(store, failures.append)
    for new in ({b"a": b"1"}, {}, {b"b": b"1"}):
        with pytest.raises(NotLeader, match="disk full"):
            run(journal, store, new)
        store.error = None
    assert (store.commits, len(failures)) == ([], 1)
