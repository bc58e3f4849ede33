"""The yardstick for the file system: gRPC over mutual TLS, moving raw 1 MiB messages from and to memory."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc

from kubereduce.devfolder import DevFolder
from kubereduce.rpc.methods import Role
from kubereduce.sizes import MIB

MESSAGE = bytes(range(256)) * (MIB // 256)


class Bare:
    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel

    def read(self, size: int, streams: int) -> None:
        def one(count: int) -> int:
            return sum(map(len, self._channel.unary_stream("/bare/Read")(b"%d" % count)))

        with ThreadPoolExecutor(streams) as threads:
            assert sum(threads.map(one, [size // MIB // streams] * streams)) == size

    def write(self, size: int, streams: int) -> None:
        def one(count: int) -> int:
            return int(self._channel.stream_unary("/bare/Write")(iter([MESSAGE] * count)))

        with ThreadPoolExecutor(streams) as threads:
            assert sum(threads.map(one, [size // MIB // streams] * streams)) == size


@contextmanager
def bare_server(folder: Path) -> Iterator[Bare]:
    """In a process of its own, on the same kind of socket and certificates as the servers in `folder`."""
    dev = DevFolder(folder)
    keys = dev.credentials(Role.CLIENT)
    tls = grpc.ssl_channel_credentials(keys.ca, keys.key, keys.certificate)
    options = [("grpc.ssl_target_name_override", Role.CHUNKSERVER.host), ("grpc.enable_http_proxy", 0)]
    with subprocess.Popen(
        [sys.executable, __file__, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout and run.stdout.readline()
        with grpc.secure_channel(dev.address("bare"), tls, options) as channel:
            yield Bare(channel)


def _serve(dev: DevFolder) -> None:
    handlers = {
        "Read": grpc.unary_stream_rpc_method_handler(lambda count, _: iter([MESSAGE] * int(count))),
        "Write": grpc.stream_unary_rpc_method_handler(lambda messages, _: b"%d" % sum(map(len, messages))),
    }
    server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler("bare", handlers)])
    keys = dev.credentials(Role.CHUNKSERVER)
    tls = grpc.ssl_server_credentials([(keys.key, keys.certificate)], keys.ca, require_client_auth=True)
    server.add_secure_port(dev.address("bare"), tls)
    server.start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(DevFolder(sys.argv[1]))
