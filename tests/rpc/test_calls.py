import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import repeat

import grpc
import pytest
from msgspec import msgpack

from kubereduce.errors import KubereduceError
from kubereduce.rpc import stalls
from kubereduce.rpc.authority import issue, needs_renewal, new_authority
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Refused, Stalled, Unreachable
from kubereduce.rpc.methods import ANYONE, Download, Method, Role, Upload
from kubereduce.rpc.peer import Peer
from kubereduce.rpc.server import Server
from kubereduce.rpc.wire import MAX_MESSAGE_BYTES, PATH_PREFIX
from tests.storage.helpers import until

AUTHORITY = new_authority("ours")
SERVERS = {Role.MASTER, Role.CHUNKSERVER}

ECHO = Method("test.Echo", bytes, bytes, ANYONE)
GROW = Method("test.Grow", int, bytes, ANYONE)
FAIL = Method("test.Fail", str, int, ANYONE)
WAIT = Method("test.Wait", int, int, ANYONE)
WHO = Method("test.Who", int, str, SERVERS)
READ = Download("test.Read", int, SERVERS)
WRITE = Upload("test.Write", int, int, SERVERS)


class NoSuchThing(KubereduceError, FileNotFoundError):
    def __init__(self, path):
        super().__init__(f"{path} does not exist")
        self.path = path


class Served:
    def __init__(self):
        self.ran = []
        self.parked = threading.Semaphore(0)
        self.release = threading.Event()
        routes = [
            ECHO.route(self.echo),
            GROW.route(lambda size, _: bytes(size)),
            FAIL.route(self.fail),
            WAIT.route(self.wait),
            WHO.route(lambda _, caller: self.echo(caller.role, caller)),
            READ.route(self.read),
            WRITE.route(lambda _, blocks, caller: self.echo(sum(map(len, blocks)), caller)),
        ]
        self.server = Server("127.0.0.1:0", issue(AUTHORITY, Role.MASTER), routes).start()
        self.address = f"127.0.0.1:{self.server.port}"

    def peer(self, role=Role.CHUNKSERVER):
        return Peer(self.address, Role.MASTER, issue(AUTHORITY, role))

    def echo(self, request, _):
        self.ran.append(request)
        return request

    def fail(self, path, _):
        raise NoSuchThing(path) if path else ZeroDivisionError("a bug")

    def wait(self, request, _):
        self.parked.release()
        self.release.wait()
        return request

    def read(self, count, caller):
        yield from [self.echo(b"block", caller)] * count
        raise NoSuchThing("the rest")


@pytest.fixture
def served():
    served = Served()
    yield served
    served.release.set()
    served.server.stop()


def test_an_error_keeps_its_class_message_and_attributes(served):
    with pytest.raises(NoSuchThing) as caught:
        served.peer().call(FAIL, "/büch\ner" * 3000)
    assert caught.value.path == "/büch\ner" * 3000
    assert str(caught.value) == "/büch\ner" * 3000 + " does not exist"


def test_a_bug_on_the_server_is_not_taken_for_an_outage(served):
    with pytest.raises(KubereduceError, match=r"test\.Fail failed on the server.*a bug") as caught:
        served.peer().call(FAIL, "")
    assert not isinstance(caught.value, Unreachable)


def test_a_download_delivers_its_blocks_before_its_error(served):
    blocks = []
    with pytest.raises(NoSuchThing):
        blocks.extend(served.peer().download(READ, 3))
    assert blocks == [b"block"] * 3


def test_an_empty_block_does_not_end_an_upload(served):
    assert served.peer().upload(WRITE, 0, [b"ab", b"", b"cde"]) == 5


def test_an_upload_whose_source_fails_never_looks_whole(served):
    def blocks():
        yield b"half"
        raise OSError("disk error")

    with pytest.raises(OSError, match="disk error"):
        served.peer().upload(WRITE, 0, blocks())
    assert served.ran == []


def test_waiting_calls_do_not_starve_others(served):
    peer = served.peer()
    with ThreadPoolExecutor(200) as pool:
        waits = [pool.submit(peer.call, WAIT, index, 120) for index in range(200)]
        try:
            assert all(served.parked.acquire(timeout=60) for _ in waits)
            assert peer.call(ECHO, b"through") == b"through"
        finally:
            served.release.set()
        assert [wait.result() for wait in waits] == list(range(200))


def test_a_call_ends_at_its_deadline(served):
    with pytest.raises(Unreachable, match="did not answer in time"):
        served.peer().call(WAIT, 0, timeout=0.05)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(stalls, "_TICK_SECONDS", 0.05)
    monkeypatch.setattr("kubereduce.rpc.peer.STALL_SECONDS", 0.2)


def test_a_stream_that_stands_still_is_given_up(served, impatient):
    served.server.add(
        [
            READ.route(lambda *call: (bytes(served.wait(*call)) for _ in range(1))),
            WRITE.route(lambda request, _, caller: served.wait(request, caller)),
        ]
    )
    with pytest.raises(Stalled):
        list(served.peer().download(READ, 1))
    for blocks in ([b"all sent, and no answer"], repeat(bytes(2**20))):
        with pytest.raises(Stalled):
            served.peer().upload(WRITE, 0, blocks)


def test_time_that_a_stream_spends_on_this_side_is_no_stall():
    watch, clock = stalls.Watch(seconds=1), stalls.Watch(seconds=1)
    watch.busy()
    until(clock.is_overdue)
    assert not watch.is_overdue()


def test_messages_past_the_limit_are_refused_by_name(served):
    with pytest.raises(KubereduceError, match=r"request for test\.Echo is over 64 MiB"):
        served.peer().call(ECHO, bytes(MAX_MESSAGE_BYTES))
    with pytest.raises(KubereduceError, match=r"reply to test\.Grow is over 64 MiB"):
        served.peer().call(GROW, MAX_MESSAGE_BYTES)


def test_a_request_of_the_wrong_type_or_name_is_explained(served):
    with pytest.raises(KubereduceError, match="Expected `bytes`, got `int`"):
        served.peer().call(ECHO, 5)
    with pytest.raises(KubereduceError, match="same version"):
        served.peer().call(Method("test.Later", int, int, ANYONE), 5)


@pytest.mark.parametrize("role", [Role.CLIENT, Role.OPERATOR])
def test_the_wrong_role_is_refused_for_every_kind_of_call(served, role):
    peer = served.peer(role)
    for call in (
        lambda: peer.call(WHO, 0),
        lambda: list(peer.download(READ, 1)),
        lambda: peer.upload(WRITE, 0, [b"x"]),
    ):
        with pytest.raises(Refused, match=f"role {role} may not call"):
            call()
    assert served.ran == []
    assert served.peer().call(WHO, 0) == "chunkserver"


def test_a_caller_with_no_certificate_is_refused(served):
    options = [("grpc.ssl_target_name_override", Role.MASTER.host), ("grpc.enable_http_proxy", 0)]
    for channel in (
        grpc.insecure_channel(served.address, options),
        grpc.secure_channel(served.address, grpc.ssl_channel_credentials(AUTHORITY.ca), options),
    ):
        with channel, pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary(PATH_PREFIX + ECHO.name)(msgpack.encode(b"x"), 30)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE
    assert served.ran == []


def test_another_clusters_certificate_is_refused(served):
    theirs = issue(new_authority("ours"), Role.MASTER)
    trusting_us = Credentials(AUTHORITY.ca, theirs.certificate, theirs.key)
    for credentials in (theirs, trusting_us):
        with pytest.raises(Unreachable):
            Peer(served.address, Role.MASTER, credentials).call(ECHO, b"x")
    assert served.ran == []


def test_a_client_certificate_cannot_serve_as_a_master():
    client = issue(AUTHORITY, Role.CLIENT)
    server = Server("127.0.0.1:0", client, [ECHO.route(lambda request, _: request)]).start()
    address = f"127.0.0.1:{server.port}"
    try:
        assert Peer(address, Role.CLIENT, client).call(ECHO, b"x") == b"x"
        with pytest.raises(Unreachable):
            Peer(address, Role.MASTER, client).call(ECHO, b"x")
    finally:
        server.stop()


def test_a_leaf_is_renewed_months_before_it_expires():
    leaf, now = issue(AUTHORITY, Role.CLIENT), datetime.now(UTC)
    assert not needs_renewal(leaf, now + timedelta(days=200))
    assert needs_renewal(leaf, now + timedelta(days=300))
