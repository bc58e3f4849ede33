"""Nodes fail under writers: no acknowledged write is lost, and writes resume."""

import hashlib
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import count, pairwise

import pytest

from kubereduce.dfs.client.reading import read_small_files
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.client.transfer import store_stream
from kubereduce.dfs.client.writing import Upload
from kubereduce.dfs.messages import NewFile
from kubereduce.kube.cluster import find_cluster
from kubereduce.names import display_name
from kubereduce.rpc import methods
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.files import HEALTH
from kubereduce.rpc.masters import STATUS
from kubereduce.rpc.methods import Empty
from tests.e2e.sites import wait_for

RACK_LABEL = "kubereduce.dev/test-rack"

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]


@pytest.fixture
def three_racks(new_site):
    nodes = sorted(node["metadata"]["name"] for node in new_site.get("nodes")["items"])
    racks = {node: f"rack-{index % 3}" for index, node in enumerate(nodes)}
    for node, rack in racks.items():
        new_site.patch(f"nodes/{node}", metadata={"labels": {RACK_LABEL: rack}})
    new_site.install()
    new_site.apply_cluster(chunkSize="256Ki", rackLabel=RACK_LABEL)
    yield racks
    for node in nodes:
        new_site.patch(f"nodes/{node}", metadata={"labels": {RACK_LABEL: None}})


def content(path):
    return hashlib.shake_128(path.encode()).digest(20_000)


@contextmanager
def writing(client, folder):
    """Writes files, and appends their names to a log. Yields the times of the acknowledgements."""
    times, paths, stop = [], [], threading.Event()

    def write():
        for index in count():
            path = f"{folder}/{index}"
            with Upload(client) as upload:
                upload.create([NewFile(path, store_stream(upload, BytesIO(content(path))))], overwrite=False)
                upload.append(f"{folder}.log", store_stream(upload, BytesIO(f"{path}\n".encode())))
            paths.append(path)
            times.append(time.monotonic())
            if stop.wait(0.2):
                return

    def more():
        wanted = len(times) + 5
        wait_for("more writes", lambda: len(times) >= wanted or (writer.done() and writer.result()))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            more()
            yield times, more
            more()
        finally:
            stop.set()
    writer.result()
    *files, log = read_small_files(client, client.lookup([*paths, f"{folder}.log"], chunks=True))
    assert files == list(map(content, paths))
    assert log.decode().split() == paths


def statuses(connection):
    with suppress(Unreachable):
        return {each: connection.master(each).call(STATUS, methods.Empty()) for each in connection.masters}
    return {}


def leaders_node(site, connection):
    def leader():
        found = statuses(connection)
        leading = [each for each in found if found[each].leading]
        return all(status.ready for status in found.values()) and len(leading) == 1 and leading

    (address,) = wait_for("three masters and one leader", leader)
    return site.get(f"pods/{display_name(address)}")["spec"]["nodeName"]


def longest_pause(times):
    return round(max(later - earlier for earlier, later in pairwise(times)), 1)


@contextmanager
def failing_over(site, lab, fault, repair, spread=lambda node: [node]):
    """Breaks the leader's node under two writers. The body runs once they have resumed, before the repair."""
    with (
        find_cluster(namespace=site.namespace).connect() as tunnelled,
        Connection(tunnelled.masters, tunnelled.credentials) as direct,
    ):
        nodes, folder = spread(leaders_node(site, direct)), f"/failover/{secrets.token_hex(4)}"
        term = direct.call(HEALTH, Empty()).term
        with (
            writing(Client(tunnelled), f"{folder}/laptop") as (laptop_times, more_from_laptop),
            writing(Client(direct), f"{folder}/pod") as (times, more),
        ):
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda node: lab(fault, node), nodes))
            broken_at = time.monotonic()
            more()
            more_from_laptop()
            print(f"pause: {longest_pause(times)} s; through port-forwards, {longest_pause(laptop_times)} s")
            assert direct.call(HEALTH, Empty()).term > term
            yield direct, broken_at
            for node in nodes:
                lab(repair, node)
            leaders_node(site, direct)
            site.wait_healthy()
    assert longest_pause(times) < 10


def test_the_leaders_node_loses_power(site, lab):
    def repairing():
        health = connection.call(HEALTH, Empty())
        return health.repairs_running or health.repairs_done

    with failing_over(site, lab, "stop", "start") as (connection, broken_at):
        wait_for("copies to be remade", repairing)
        repairs_began = time.monotonic() - broken_at
        print(f"repairs began: {repairs_began:.1f} s")
    assert repairs_began < 60


def test_the_leaders_node_is_cut_off_and_healed(site, lab):
    with failing_over(site, lab, "cut", "heal") as (connection, _):
        assert connection.call(HEALTH, Empty()).missing == 0


def test_the_leaders_rack_is_lost_out_of_three(new_site, three_racks, lab):
    def rack_of(leader):
        return [node for node in three_racks if three_racks[node] == three_racks[leader]]

    with failing_over(new_site, lab, "stop", "start", rack_of) as (connection, _):
        assert connection.call(HEALTH, Empty()).missing == 0
