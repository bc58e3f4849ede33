"""Job code holds a client's certificate, so a client may not do what servers and the operator do."""

import pytest

from kubereduce.dfs import messages as m
from kubereduce.dfs.heartbeat import Heartbeat
from kubereduce.dfs.status import Configure
from kubereduce.rpc import files
from kubereduce.rpc.errors import Refused


@pytest.mark.parametrize(
    ("method", "request_"),
    [
        (files.CONFIGURE, Configure(draining=["chunkserver-0"])),
        (files.HEARTBEAT, Heartbeat(m.Server("id", "stranger", "", "node"), "", 0, 0, 1, 1, 0)),
    ],
)
def test_a_client_cannot_drain_a_server_or_pose_as_one(dev, method, request_):
    with pytest.raises(Refused):
        dev.connection.call(method, request_)
    assert [each.server.name for each in dev.health().servers if not each.draining] == dev.chunkservers
