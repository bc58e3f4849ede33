"""Map output, fetched over TLS from a real server."""

from contextlib import ExitStack

import pytest

from kubereduce.devfolder import DevFolder
from kubereduce.engine.mapoutput import output_path, write_index
from kubereduce.engine.workplace import OutputsLost
from kubereduce.rpc.methods import Role
from kubereduce.rpc.server import Server
from kubereduce.tasks import JobContext, MapOutput, Piece, Split
from kubereduce.worker import shuffle
from kubereduce.worker.site import ADDRESS_VARIABLE, ClusterSite, locality

LARGE = bytes(range(251)) * 10_000  # more than two messages


def write_output(folder, attempt, runs):
    folder.mkdir(exist_ok=True)
    with output_path(folder, attempt).open("wb") as file:
        write_index(file, [(partition, file.tell(), file.write(data)) for partition, data in runs])


@pytest.fixture
def pods(tmp_path, monkeypatch):
    """A reducer's site in the pod `own`, and the addresses of that pod, of two others and of a dead one."""
    dev = DevFolder(tmp_path / "dev")
    dev.prepare()
    addresses = {pod: f"{pod}@{dev.address(pod)}" for pod in ("own", "other", "stranger", "dead")}
    for name, value in (dev.environment(Role.CLIENT) | {ADDRESS_VARIABLE: addresses["own"]}).items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        stack.callback(dev.remove_sockets)
        for pod, uid in (("other", "job"), ("stranger", "another-job")):
            routes = [shuffle.route(uid, tmp_path / pod)]
            stack.callback(Server(dev.address(pod), dev.credentials(Role.CLIENT), routes).start().stop)
        yield ClusterSite(JobContext("job", None, ""), tmp_path / "own"), addresses


def test_runs_come_in_the_order_of_the_map_tasks_and_own_ones_stay_in_place(pods, tmp_path):
    site, addresses = pods
    write_output(tmp_path / "other", "m0", [(1, b"first"), (0, b"not mine"), (1, LARGE)])
    write_output(tmp_path / "own", "m1", [(1, b"own")])
    write_output(tmp_path / "other", "m2", [(0, b"not mine")])
    write_output(tmp_path / "other", "m3", [(1, b"last")])
    outputs = [MapOutput(f"m{n}", addresses["own" if n == 1 else "other"]) for n in range(4)]

    runs = site.fetch(outputs, 1, tmp_path / "copies")

    contents = [[run.path.read_bytes()[run.offset :][: run.length] for run in each] for each in runs]
    assert contents == [[b"first", LARGE], [b"own"], [], [b"last"]]
    assert runs[1][0].path == output_path(tmp_path / "own", "m1")


def test_exactly_the_outputs_that_cannot_be_had_are_reported(pods, tmp_path):
    site, addresses = pods
    for pod in ("other", "stranger", "outside"):
        write_output(tmp_path / pod, "here", [(0, b"pairs")])
    lost = [
        MapOutput("absent", addresses["other"]),
        MapOutput("../outside/here", addresses["other"]),
        MapOutput("here", addresses["stranger"]),
        MapOutput("unreachable", addresses["dead"]),
    ]
    write_output(tmp_path / "other", "fine", [(0, b"pairs")])

    with pytest.raises(OutputsLost) as caught:
        site.fetch([MapOutput("fine", addresses["other"]), *lost], 0, tmp_path / "copies")
    assert caught.value.outputs == lost


@pytest.mark.parametrize(
    ("paths", "read", "expected"),
    [
        (["dfs:///a"], {"node": 1010}, {"node": 1000}),
        (["dfs:///a"], {"node": 0, "rack": 2, "remote": 1}, {"rack": 667, "remote": 333}),
        (["dfs:///a", "s3://b/c"], {"node": 1000}, {"node": 1000, "remote": 1000}),
        (["s3://b/c"], {"node": 50}, {"remote": 1000}),
    ],
)
def test_locality_adds_up_to_the_split(paths, read, expected):
    assert locality(Split([Piece(path, "text", 0, 1000, 1000) for path in paths]), read) == expected
