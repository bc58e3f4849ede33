"""The store's promises, against a real etcd."""

import os
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest

from kubereduce.errors import KubereduceError
from kubereduce.master.member import Member
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.methods import Role
from kubereduce.sizes import MIB
from kubereduce.store.etcd import FORMAT_KEY, EtcdStore, is_formatted
from kubereduce.store.etcd_client import EtcdError, write
from kubereduce.store.interface import MAX_VALUE_BYTES, StoreError
from kubereduce.store.lease import campaign
from tests.e2e.masters import free_ports, until

AUTHORITY = new_authority("test")


@contextmanager
def running(folder, quota=None):
    issue(AUTHORITY, Role.MASTER, ["localhost"]).save(folder / "tls")
    (port,) = free_ports(1)
    member = Member(folder, folder / "tls", f"https://localhost:{port}", f"https://127.0.0.1:{port}", quota)

    def run():
        with suppress(KubereduceError):
            member.run([member.peer_url])

    def answers():
        with suppress(EtcdError):
            return member.etcd.get(b"a") is None

    threading.Thread(target=run).start()
    try:
        until(answers)
        yield member
    finally:
        member.stop()


@pytest.fixture
def member(tmp_path):
    with running(tmp_path) as member:
        yield member


@contextmanager
def leading(etcd):
    lease, stop = campaign(etcd, "here"), threading.Event()
    keeper = threading.Thread(target=lease.keep, args=(stop,))
    keeper.start()
    try:
        yield EtcdStore(etcd, lease)
    finally:
        stop.set()
        keeper.join()
        lease.release()


class Died(Exception):
    pass


def test_one_master_leads_at_a_time_and_the_last_is_fenced(member):
    with leading(member.etcd) as old:
        old.commit({b"a": b"old"})
        assert campaign(member.etcd, "rival") is None
    with leading(member.etcd) as new:
        with pytest.raises(StoreError, match="no longer leads"):
            old.commit({b"a": b"late"})
        assert dict(new.scan(b"a")) == {b"a": b"old"}
        assert new.term > old.term


def test_a_commit_past_etcds_limits_is_whole_or_absent_wherever_the_leader_dies(member, monkeypatch):
    etcd, transact, outcomes = member.etcd, EtcdStore._transact, []  # which counts no retry of a slow one
    for allowed in range(9):
        prefix = b"k%d/" % allowed
        changes = {prefix + index.to_bytes(2): b"v" for index in range(9000)}
        budget = iter(range(allowed))

        def mortal(*arguments, budget=budget):
            if next(budget, None) is None:
                raise Died
            return transact(*arguments)

        with leading(etcd) as store, monkeypatch.context() as patch, suppress(Died):
            patch.setattr(EtcdStore, "_transact", mortal)
            store.commit(changes)
        with leading(etcd) as store:
            found = dict(store.scan(prefix))
        assert found in ({}, changes)
        outcomes.append(bool(found))
    assert outcomes == [False] * 4 + [True] * 5


def test_a_commit_whose_answer_is_lost_takes_effect_once_and_in_order(member, monkeypatch):
    transact, sent = member.etcd.transact, []

    def unanswered(*arguments):
        revision = transact(*arguments)
        sent.append(arguments)
        if len(sent) == 1:
            raise EtcdError("timed out")
        return revision

    with leading(member.etcd) as store:
        monkeypatch.setattr(member.etcd, "transact", unanswered)
        store.commit({b"a": b"first"})
        store.commit({b"a": b"second"})
        assert transact(*sent[0]) is None  # a copy that was held up on the way
        assert dict(store.scan(b"a")) == {b"a": b"second"}


def test_the_largest_values_fit(member):
    changes = {b"a": bytes(MIB - 2), b"b": bytes(MAX_VALUE_BYTES), b"c": bytes(MAX_VALUE_BYTES)}
    with leading(member.etcd) as store:
        store.commit(changes)
        assert all(dict(store.scan(key)) == {key: value} for key, value in changes.items())


def test_history_that_fills_the_quota_is_dropped_and_writes_go_on(tmp_path):
    with running(tmp_path, quota=8 * MIB) as member, leading(member.etcd) as store:
        done = threading.Event()

        def keep_up():
            while not done.wait(0.1):
                member.upkeep()

        threading.Thread(target=keep_up).start()
        try:
            for _ in range(40):
                store.commit({b"a": (value := os.urandom(MIB // 2))})
        finally:
            done.set()
        assert dict(store.scan(b"a")) == {b"a": value}


@pytest.mark.parametrize(("key", "message"), [(FORMAT_KEY, "format version 2"), (b"/registry", "not ours")])
def test_a_newer_or_foreign_store_is_refused_untouched(member, key, message):
    assert not is_formatted(member.etcd)
    member.etcd.transact([], [write(key, b"2")])
    with pytest.raises(StoreError, match=message):
        is_formatted(member.etcd)
    assert list(member.etcd.scan(b"")) == [(key, b"2")]


def test_only_a_masters_certificate_opens_the_peer_port(member, tmp_path):
    def is_served(credentials):
        context = ssl.create_default_context(cadata=AUTHORITY.ca.decode())
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if credentials:
            credentials.save(tmp_path / "caller")
            context.load_cert_chain(tmp_path / "caller/tls.crt", tmp_path / "caller/tls.key")
        plain = socket.create_connection(("127.0.0.1", int(member.peer_url.rpartition(":")[2])), 30)
        with suppress(OSError), context.wrap_socket(plain, server_hostname="localhost") as connection:
            connection.sendall(b"GET /version HTTP/1.0\r\n\r\n")
            return b"200 OK" in connection.recv(100)
        return False

    assert is_served(issue(AUTHORITY, Role.MASTER))
    others = [issue(AUTHORITY, role) for role in (Role.CLIENT, Role.CHUNKSERVER, Role.OPERATOR)]
    assert not any(map(is_served, [None, issue(new_authority("other"), Role.MASTER), *others]))
