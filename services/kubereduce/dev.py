"""A whole file system on one machine: a master and chunkservers as child processes, under one folder."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import msgspec

from kubereduce import names
from kubereduce.devfolder import DevFolder
from kubereduce.dfs.status import Health
from kubereduce.errors import KubereduceError
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.files import HEALTH
from kubereduce.rpc.methods import Empty, Role

MASTER = "master"
_SETTINGS = "kubereduce-dev.json"
_START_SECONDS = 120.0
_STOP_SECONDS = 10.0


class Settings(msgspec.Struct, frozen=True):
    chunkservers: int = 4
    racks: int = 2
    chunk_size: str = "64Mi"

    @classmethod
    def saved_in(cls, folder: Path) -> Self:
        """Those of the last start there, or the defaults."""
        path = DevFolder(folder).path / _SETTINGS
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except msgspec.DecodeError as error:
            raise KubereduceError(
                f"{path} is damaged ({error}). Remove it and give the options again."
            ) from None


class DevCluster:
    """Entering starts the servers and waits until they serve; leaving stops them."""

    def __init__(self, folder: str | os.PathLike[str], settings: Settings) -> None:
        self._dev = DevFolder(folder)
        self.folder = self._dev.path
        self.settings = settings
        self.chunkservers = [f"chunkserver-{index}" for index in range(settings.chunkservers)]
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            self._dev.prepare()
            self._lock(undo)
            undo.callback(self._dev.remove_sockets)
            undo.callback(self._stop_all)
            self.connection = undo.enter_context(
                Connection([self._dev.address(MASTER)], self._dev.credentials(Role.CLIENT))
            )
            for name in (MASTER, *self.chunkservers):
                self.start(name)
            self.wait_until_ready()
            (self.folder / _SETTINGS).write_bytes(msgspec.json.encode(self.settings))
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @property
    def env(self) -> dict[str, str]:
        """For a process that is to use this file system."""
        return {**os.environ, names.DEV_VARIABLE: str(self.folder)}

    def start(self, name: str) -> None:
        role = Role.MASTER if name == MASTER else Role.CHUNKSERVER
        self.log(name).parent.mkdir(exist_ok=True)
        with self.log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "kubereduce.devchild",
                    f"kubereduce.{role}",
                    *self._arguments(name),
                ],
                env={**os.environ, **self._dev.environment(role)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                process_group=0,  # Ctrl-C is for us, and we stop them in order
            )

    def kill(self, name: str) -> None:
        with self.processes.pop(name) as process:
            process.kill()

    def health(self) -> Health:
        return self.connection.call(HEALTH, Empty())

    def wait_until_ready(self, only: Collection[str] = ()) -> None:
        """Until the master has heard from each running chunkserver, if only to refuse it."""
        awaited = set(only or self.processes)
        give_up = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up:
            for name in awaited:
                if self.processes[name].poll() is not None:
                    raise KubereduceError(f"{name} cannot start: {self.last_words(name)}")
            with suppress(KubereduceError):
                health = self.connection.call(HEALTH, Empty(), patience=0)
                heard = {each.server.name for each in health.servers if each.state == "up"}
                if awaited <= {MASTER, *heard, *health.foreign_servers}:
                    return
            time.sleep(0.02)
        raise KubereduceError(
            f"The servers did not start in time. Their logs are in {self.log(MASTER).parent}"
        )

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    def last_words(self, name: str) -> str:
        line = self.log(name).read_text(errors="replace").rstrip().rpartition("\n")[2]
        with suppress(msgspec.DecodeError):
            line = msgspec.json.decode(line, type=dict).get("cause", line)
        return f"{line} (see {self.log(name)})"

    def _arguments(self, name: str) -> list[str]:
        common = [f"--data={self.folder / name}", f"--address={self._dev.address(name)}"]
        if name == MASTER:
            replication = min(3, self.settings.chunkservers)
            return [*common, f"--replication={replication}", f"--chunk-size={self.settings.chunk_size}"]
        index = self.chunkservers.index(name)
        return [
            *common,
            f"--name={name}",
            f"--node=node-{index}",
            f"--rack=rack-{index % self.settings.racks}",
        ]

    def _lock(self, undo: ExitStack) -> None:
        descriptor = os.open(self.folder, os.O_RDONLY)
        undo.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KubereduceError(f"`kubereduce dev` is already running in {self.folder}") from None

    def _stop_all(self) -> None:
        for process in self.processes.values():
            process.terminate()
        for name, process in list(self.processes.items()):
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            self.kill(name)
