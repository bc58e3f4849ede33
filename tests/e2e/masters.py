"""Master processes, each with its etcd member, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

import psutil

from kubereduce import names
from kubereduce.dfs import messages
from kubereduce.errors import KubereduceError
from kubereduce.rpc import files
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.masters import STATUS
from kubereduce.rpc.methods import Empty, Role


def free_ports(count):
    """From below the range of outgoing connections, so that a port stays free while its server is down."""
    ports = []
    with ExitStack() as held:
        for port in range(20_000 + os.getpid() % 500 * 20, 32_000):
            with suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
            if len(ports) == count:
                return ports
    raise AssertionError("no free ports")


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    return True


class Masters:
    def __init__(self, folder, count=3):
        self.folder = folder
        self.count = count
        self.authority = new_authority("test")
        issue(self.authority, Role.MASTER, ["localhost"]).save(folder / "tls")
        ports = free_ports(6)
        self.addresses = [f"m{index}@127.0.0.1:{port}" for index, port in enumerate(ports[:3])]
        self.peer_ports = ports[3:]
        self.connection = Connection(self.addresses, issue(self.authority, Role.CLIENT))
        self.processes = {}
        self.temporary = tempfile.TemporaryDirectory()  # a master that is killed leaves its socket folder

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()
        self.kill(*self.processes)
        self.temporary.cleanup()
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-6000:]}")

    def start(self, *indexes):
        peers = ",".join(f"https://localhost:{port}" for port in self.peer_ports[: self.count])
        environment = os.environ | {
            names.MASTERS_VARIABLE: ",".join(self.addresses[: self.count]),
            names.TLS_VARIABLE: str(self.folder / "tls"),
            "TMPDIR": self.temporary.name,
        }
        for index in indexes:
            with (self.folder / f"m{index}.log").open("a") as log:
                self.processes[index] = subprocess.Popen(
                    [
                        *(sys.executable, "-m", "kubereduce.master"),
                        f"--data={self.volume(index)}",
                        f"--address={self.addresses[index]}",
                        f"--etcd-peers={peers}",
                        f"--etcd-listen=https://127.0.0.1:{self.peer_ports[index]}",
                    ],
                    env=environment,
                    stderr=log,
                )

    def kill(self, *indexes):
        """Each etcd dies a moment after its master, and until then holds its port and writes its volume."""
        running = [self.processes[index] for index in indexes if self.processes[index].poll() is None]
        members = [child for process in running for child in psutil.Process(process.pid).children()]
        for process in running:
            process.kill()
        for index in indexes:
            self.processes.pop(index).wait()
        until(lambda: all(map(has_ended, members)))

    def volume(self, index):
        return self.folder / f"m{index}"

    def log(self, index):
        return (self.folder / f"m{index}.log").read_text()

    def lose(self, *indexes):
        self.kill(*indexes)
        for index in indexes:
            shutil.rmtree(self.volume(index))

    def status(self, index):
        with suppress(KubereduceError):
            return self.connection.master(self.addresses[index]).call(STATUS, Empty(), 2)
        return None

    def leader(self):
        leading = until(lambda: [i for i in self.processes if (s := self.status(i)) and s.leading])
        assert len(leading) == 1
        return leading[0]

    def wait_until_ready(self):
        until(lambda: all((status := self.status(index)) and status.ready for index in self.processes))

    def wait_for_problem(self, index, text):
        until(lambda: (status := self.status(index)) and text in status.problem)

    def make(self, path):
        """Fails if a retry across a failover is carried out twice."""
        self.connection.call(files.MAKE_FOLDERS, messages.MakeFolders([path], exist_ok=False))

    def exists(self, *paths):
        return all(self.connection.call(files.LOOKUP, messages.Lookup(list(paths))).entries)

    def health(self):
        return self.connection.call(files.HEALTH, Empty())
