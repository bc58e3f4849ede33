import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubereduce.connect import connect
from kubereduce.devfolder import DevFolder
from kubereduce.errors import KubereduceError
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import NotLeader, Unreachable
from kubereduce.rpc.masters import STATUS, MasterStatus
from kubereduce.rpc.methods import ANYONE, Method, Role
from kubereduce.rpc.server import Server

AUTHORITY = new_authority("test")
WHICH = Method("test.Which", int, int, ANYONE)


class Masters:
    """Three servers, of which the test says who leads."""

    def __init__(self):
        self.leader = None
        self.asked = threading.Event()
        self.servers = [self._serve(index) for index in range(3)]
        self.addresses = [f"m{i}@127.0.0.1:{server.port}" for i, server in enumerate(self.servers)]

    def _serve(self, index):
        def which(_request, _caller):
            if self.leader != index:
                raise NotLeader("not me", None if self.leader is None else self.addresses[self.leader])
            return index

        def status(_request, _caller):
            self.asked.set()
            return MasterStatus(index != 1, self.leader == index, False, "no quorum" if index == 1 else "")

        routes = [WHICH.route(which), STATUS.route(status)]
        return Server("127.0.0.1:0", issue(AUTHORITY, Role.MASTER), routes).start()


@pytest.fixture
def masters():
    masters = Masters()
    yield masters
    for server in masters.servers:
        server.stop()


def dial(addresses):
    return Connection(addresses, issue(AUTHORITY, Role.CLIENT))


def test_calls_follow_the_leader_as_it_moves_and_dies(masters):
    with dial(masters.addresses) as connection:
        masters.leader = 2
        assert connection.call(WHICH, 0) == 2
        masters.leader = 0
        assert connection.call(WHICH, 0, patience=0) == 0
        masters.servers[0].stop()
        masters.leader = 2
        assert connection.call(WHICH, 0, patience=0) == 2


def test_a_call_waits_for_an_election(masters):
    with dial(masters.addresses) as connection, ThreadPoolExecutor() as pool:
        call = pool.submit(connection.call, WHICH, 0)
        assert masters.asked.wait(60)
        masters.leader = 2
        assert call.result() == 2


def test_a_master_that_never_answers_is_passed_over(masters):
    masters.leader = 2
    with socket.create_server(("127.0.0.1", 0)) as silent:
        addresses = [f"127.0.0.1:{silent.getsockname()[1]}", *masters.addresses]
        with dial(addresses) as connection:
            assert connection.call(WHICH, 0, patience=0) == 2


def test_a_hint_leads_to_a_master_that_was_added_later(masters):
    masters.leader = 2
    with dial(masters.addresses[:1]) as connection:
        assert connection.call(WHICH, 0) == 2


def test_without_a_leader_the_error_says_what_each_master_said(masters):
    masters.servers[2].stop()
    with dial(masters.addresses) as connection, pytest.raises(Unreachable) as caught:
        connection.call(WHICH, 0, patience=0)
    for line in ("m0 does not lead", "m1 is not ready: no quorum", "Cannot reach m2"):
        assert line in str(caught.value)


def test_channels_that_nobody_uses_do_not_pile_up(masters, monkeypatch):
    masters.leader = 0
    with dial(masters.addresses[:1]) as connection:
        old = connection.master(masters.addresses[0])
        connection.master(masters.addresses[1])
        assert connection.master(masters.addresses[0]) is old
        monkeypatch.setattr("kubereduce.rpc.peer.STREAM_SECONDS", -1)
        connection.master(masters.addresses[2])
        with pytest.raises(Unreachable, match="closed"):
            old.call(WHICH, 0)
        assert connection.call(WHICH, 0) == 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = DevFolder(tmp_path / ("deep @ 50% ?#" * 12) / "dfs")
    monkeypatch.setenv("KUBEREDUCE_DFS", str(folder.path))
    yield folder
    folder.remove_sockets()


def test_a_dev_folder_deeper_than_a_socket_path_is_reached_and_private(folder):
    folder.prepare()
    routes = [WHICH.route(lambda request, _: request)]
    server = Server(folder.address("master"), folder.credentials(Role.MASTER), routes).start()
    try:
        folder.prepare()  # keeps the certificates
        with connect() as connection:
            assert connection.call(WHICH, 7) == 7
        for path in (folder.sockets, folder.tls(Role.CLIENT), folder.tls(Role.CLIENT) / "tls.key"):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    finally:
        server.stop()


def test_a_socket_folder_that_others_can_enter_is_refused(folder):
    folder.sockets.mkdir()
    folder.sockets.chmod(0o755)
    with pytest.raises(KubereduceError, match="yours alone"):
        folder.prepare()


def test_a_dev_folder_that_is_not_running_says_how_to_start_it(folder):
    with pytest.raises(KubereduceError, match="Start it with: kubereduce dev"):
        connect()
