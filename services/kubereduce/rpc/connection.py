"""A way into one cluster: calls follow the leading master, and any other server is reached by address."""

import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Protocol, Self

from kubereduce.errors import KubereduceError
from kubereduce.names import display_name
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import NotLeader, Refused, Unreachable
from kubereduce.rpc.masters import STATUS
from kubereduce.rpc.methods import Empty, Method, Reply, Request, Role
from kubereduce.rpc.peer import CALL_SECONDS, Peer

PATIENCE_SECONDS = 60.0
_STATUS_SECONDS = 10.0
_FIRST_PAUSE_SECONDS, _PAUSE_SECONDS = 0.005, 0.2


class Tunnels(Protocol):
    """Reaches servers whose addresses this machine cannot dial."""

    def target(self, address: str) -> str:
        """What to dial in place of `address`."""

    def problem(self, address: str) -> Unreachable | Refused | None:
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
        self._leader = masters[0] if len(masters) == 1 else None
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
        pause = _FIRST_PAUSE_SECONDS
        while True:
            address = self._leader or self._find_leader(give_up, min(timeout, _STATUS_SECONDS))
            try:
                return self.master(address).call(method, request, timeout)
            except (NotLeader, Unreachable) as error:
                hint = error.leader if isinstance(error, NotLeader) else None
                if hint and hint not in self.masters:  # masters were added after this process started
                    self.masters = [*self.masters, hint]
                if len(self.masters) > 1:
                    self._leader = None
                if isinstance(problem := self._explain(address, error), Refused):
                    raise problem from None
                may_be_elsewhere = len(self.masters) > 1 and pause == _FIRST_PAUSE_SECONDS
                if time.monotonic() >= give_up and not may_be_elsewhere:
                    raise _no_master([problem]) from None
            time.sleep(pause)
            pause = min(2 * pause, _PAUSE_SECONDS)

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

    def _find_leader(self, give_up: float, timeout: float) -> str:
        """Asks all masters at once: a dead node takes seconds to fail, and others may still hint at it."""
        answers: SimpleQueue[tuple[str, KubereduceError | None]] = SimpleQueue()
        settled = threading.Event()

        def ask(address: str) -> None:
            while isinstance(problem := self._why_not_leading(address, timeout), NotLeader | Unreachable):
                if time.monotonic() >= give_up or settled.wait(_PAUSE_SECONDS):
                    break
            answers.put((address, problem))

        masters, problems = self.masters, []
        for address in masters:
            threading.Thread(target=ask, args=(address,), daemon=True).start()
        try:
            for _ in masters:
                address, problem = answers.get()
                if problem is None:
                    self._leader = address
                    return address
                if isinstance(problem, Refused):
                    raise problem
                problems.append(problem)
        finally:
            settled.set()
        raise _no_master(problems)

    def _why_not_leading(self, address: str, timeout: float) -> KubereduceError | None:
        try:
            status = self.master(address).call(STATUS, Empty(), timeout)
        except KubereduceError as error:
            return self._explain(address, error)
        state = f"is not ready: {status.problem}" if status.problem else "does not lead"
        return None if status.leading else NotLeader(f"{display_name(address)} {state}.")

    def _explain(self, address: str, error: KubereduceError) -> KubereduceError:
        if self._tunnels and isinstance(error, Unreachable):
            return self._tunnels.problem(address) or error
        return error

    def _peer(self, address: str, role: Role) -> Peer:
        with self._lock:
            if self._closed:
                raise KubereduceError("The connection to the cluster is closed.")
            if (address, role) not in self._peers:
                self._drop_disused()
                tunnel = self._tunnels.target(address) if self._tunnels else None
                self._peers[address, role] = Peer(address, role, self.credentials, tunnel)
            return self._peers[address, role]

    def _drop_disused(self) -> None:
        """Each pod that restarts leaves an address behind. A tunnel lasts as long as its connection."""
        if not self._tunnels:
            for key in [key for key, peer in self._peers.items() if peer.is_disused()]:
                self._peers.pop(key).close()


def _no_master(problems: list[KubereduceError]) -> Unreachable:
    return Unreachable("\n  ".join(["No master is serving.", *sorted(map(str, problems))]))
