"""One embedded file system for all the tests that only use it. Tests that break one start their own.

Also the mark `fuzz`.
"""

import secrets
import signal
from contextlib import ExitStack, nullcontext

import pytest

from tests.caps import capped


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "fuzz(cpu_seconds, mebibytes): runs under the caps of tests/caps.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    mark = item.get_closest_marker("fuzz")
    with capped(**mark.kwargs) if mark else nullcontext():
        return (yield)


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """Four chunkservers (node-0 to node-3) on two racks. Give `dev.env` to a process that is to use it."""
    from kubereduce.dev import DevCluster, Settings

    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            # On a busy machine, a server that is merely slow must not lose its place in chains.
            # Nor may the balancer move a chunk while a test counts its copies.
            patch.setenv(
                "KUBEREDUCE_DFS_TIMING", '{"silentAfter": 60, "deadAfter": 120, "balanceEvery": 1e6}'
            )
            folder = tmp_path_factory.mktemp("dev")
            cluster = running.enter_context(DevCluster(folder, Settings(chunk_size="256Ki")))
        yield cluster


@pytest.fixture
def dfs(dev, monkeypatch):
    """That file system through fsspec. During the test, `dfs://` means it in child processes too."""
    import fsspec

    monkeypatch.setenv("KUBEREDUCE_DFS", str(dev.folder))
    return fsspec.filesystem("dfs")


@pytest.fixture
def dfs_folder(dfs):
    """The path of a new, empty folder in it."""
    path = f"/{secrets.token_hex(4)}"
    dfs.mkdir(path)
    return path
