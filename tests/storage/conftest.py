import json

import pytest

from kubereduce.dev import DevCluster, Settings

# Short enough to watch healing and collection; long enough that a busy machine kills nobody.
QUICK = {"heartbeat": 0.2, "silentAfter": 20, "deadAfter": 40, "collectAfter": 0.2, "balanceEvery": 1e6}


@pytest.fixture
def own_cluster(tmp_path, monkeypatch):
    """Makes a file system that the test may break, and points `fs` and `dfs://` at it."""
    monkeypatch.setenv("KUBEREDUCE_DFS", str(tmp_path / "dfs"))

    def make(chunkservers=4, chunk_size="256Ki", **timing):
        monkeypatch.setenv("KUBEREDUCE_DFS_TIMING", json.dumps(QUICK | timing))
        return DevCluster(tmp_path / "dfs", Settings(chunkservers, 2, chunk_size))

    return make
