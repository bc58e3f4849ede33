"""A way into one cluster: calls follow the leading master, and any other server is reached by address."""

import threading
import time
from collections.abc import Sequence
from typing import Protocol, Self

from kubereduce.errors import KubereduceError
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import NotLeader, Unreachable
from kubereduce.rpc.methods import Method, Reply, Request, Role
from kubereduce.rpc.peer import CALL_SECONDS, Peer

PATIENCE_SECONDS = 60.0
_SHUN_SECONDS = 5.0
_MAX_PAUSE_SECONDS = 0.2


class Tunnels(Protocol):
    """Reaches servers whose addresses this machine cannot dial."""

    def target(self, address: str) -> str:
        """What to dial in place of `address`."""

    def problem(self, address: str) -> str | None:
        """Why the last try to reach `address` failed."""

    def close(self) -> None: ...


class Connection:
    """Safe to share between threads."""

    def __init__(
        self, masters: Sequence[str], credentials: Credentials, tunnels: Tunnels | None = None
    ) -> None:
        self.masters = list(masters)
        self.credentials = credentials
        self._tunnels = tunnels
        self._leader = self.masters[0]
        self._failed_at: dict[str, float] = {}
        self._peers: dict[tuple[str, Role], Peer] = {}
        self._lock = threading.Lock()
        self._closed = False

    def call(
        self,
        method: Method[Request, Reply],
        request: Request,
        timeout: float = CALL_SECONDS,
        patience: float = PATIENCE_SECONDS,
    ) -> Reply:
        """Calls the leader. `timeout` bounds one try; tries go on for `patience`, and to each master once.

        A try that was cut off may have taken effect, so every method of the master is safe to repeat.
        """
        give_up = time.monotonic() + patience
        problems: dict[str, str] = {}
        address, pause = self._leader, 0.005
        while True:
            hint = None
            try:
                reply = self.master(address).call(method, request, timeout)
            except NotLeader as error:
                problems[address], hint = str(error), error.leader
            except Unreachable as error:
                problems[address] = (self._tunnels and self._tunnels.problem(address)) or str(error)
                self._failed_at[address] = time.monotonic()
            else:
                self._leader = address
                return reply
            untried = [master for master in self.masters if master not in problems]
            if time.monotonic() < give_up:
                address = self._next(address, hint)
            elif untried:
                address = untried[0]
            else:
                raise Unreachable("\n  ".join(["No master is serving.", *problems.values()]))
            if address in problems:
                time.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    def master(self, address: str) -> Peer:
        return self._peer(address, Role.MASTER)

    def chunkserver(self, address: str) -> Peer:
        return self._peer(address, Role.CHUNKSERVER)

    def worker(self, address: str) -> Peer:
        return self._peer(address, Role.CLIENT)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for peer in self._peers.values():
                peer.close()
            if self._tunnels:
                self._tunnels.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self, last: str, hint: str | None) -> str:
        """Dialling a dead node takes seconds, so one that just failed is passed over, even if hinted at."""
        start = self.masters.index(last) + 1 if last in self.masters else 0
        order = [*([hint] if hint else []), *self.masters[start:], *self.masters[:start]]
        since = time.monotonic() - _SHUN_SECONDS
        return next((a for a in order if self._failed_at.get(a, since) <= since), order[0])

    def _peer(self, address: str, role: Role) -> Peer:
        with self._lock:
            if self._closed:
                raise KubereduceError("The connection to the cluster is closed.")
            if (address, role) not in self._peers:
                tunnel = self._tunnels.target(address) if self._tunnels else None
                self._peers[address, role] = Peer(address, role, self.credentials, tunnel)
            return self._peers[address, role]
