"""The master's RPC server: it turns callers away until this master leads, then serves files and jobs."""

from collections.abc import Callable, Iterable

from kubereduce.logs import Log
from kubereduce.master.files import FilesService
from kubereduce.master.jobs import JobsService
from kubereduce.master.lifetime import Lifetime
from kubereduce.master.term import Service, Term
from kubereduce.metrics import master as metrics
from kubereduce.names import split_address
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import NotLeader
from kubereduce.rpc.masters import STATUS, MasterStatus
from kubereduce.rpc.methods import Route
from kubereduce.rpc.server import Server
from kubereduce.store.interface import Store
from kubereduce.store.journal import Journal

log = Log(__name__)

_TICK_SECONDS = 0.25


class Host:
    def __init__(
        self, address: str, connection: Connection, replication: int, chunk_bytes: int, lifetime: Lifetime
    ) -> None:
        self.address = address
        self.connection = connection
        self.lifetime = lifetime
        self.blank = False
        self.leader: str | None = None
        self._problem = "it is starting"
        self._lease_held: Callable[[], bool] | None = None  # once it has taken the lead
        self._replication = replication
        self._chunk_bytes = chunk_bytes

    def listen(self, listen: str, routes: Iterable[Route] = ()) -> None:
        routes = [STATUS.route(lambda _request, _caller: self.status()), *routes]
        self._server = Server(listen, self.connection.credentials, routes, self._not_leader).start()

    def status(self) -> MasterStatus:
        leading = bool(self._lease_held and self._lease_held())
        return MasterStatus(not self._problem, leading, self.blank, self._problem)

    def report(self, problem: str) -> None:
        """Why this master is not ready, or nothing once it is."""
        if problem != self._problem:
            self._problem = problem
            if problem:
                log.warning("master waits", cause=problem)
            else:
                log.info("master ready")

    def lead(self, store: Store, lease_held: Callable[[], bool]) -> None:
        """Loads the services, and serves them for the rest of this process's life."""
        journal = Journal(store, self.lifetime.fail)
        term = Term(journal, store.term, self._replication, self._chunk_bytes, self.lifetime.ended)
        files = FilesService(term)
        services: list[Service] = [files, JobsService(term, files)]
        self._server.add(self._guard(route, lease_held) for each in services for route in each.routes())
        self._lease_held = lease_held
        metrics.became_leader()
        log.info("master leads", term=term.number)
        for service in services:
            self.lifetime.repeat(service.tick, _TICK_SECONDS)

    def _guard(self, route: Route, lease_held: Callable[[], bool]) -> Route:
        """Writes are fenced by the store. This keeps a deposed leader from answering reads, or errors."""

        def check() -> None:
            if self.lifetime.ended.is_set() or not lease_held():
                raise NotLeader(f"{self._name()} is no longer sure that it leads.")

        def handler(*arguments: object) -> object:
            check()
            try:
                return route.handler(*arguments)
            finally:
                check()

        return Route(route.method, handler)

    def _not_leader(self) -> NotLeader:
        if self._lease_held:
            return NotLeader(f"{self._name()} does not know this call. Do both sides run the same version?")
        if self._problem:
            return NotLeader(f"{self._name()} is not ready: {self._problem}.")
        if self.leader == self.address:
            return NotLeader(f"{self._name()} is taking the lead.")
        return NotLeader(f"{self._name()} does not lead.", self.leader)

    def _name(self) -> str:
        return split_address(self.address)[0] or "The master"
