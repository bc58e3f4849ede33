"""The file system's service: the shell that gives `dfs.logic` a lock, a store, a clock and callers."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import TypeVar, cast

import msgspec

from kubereduce.dfs import messages as m
from kubereduce.dfs.logic import archive, locality, namespace, queries, tree
from kubereduce.dfs.logic.core import Core
from kubereduce.dfs.logic.settings import Settings, Timing
from kubereduce.dfs.logic.state import SCRATCH_PATH
from kubereduce.dfs.paths import SCRATCH
from kubereduce.dfs.status import Health
from kubereduce.errors import OptionError
from kubereduce.logs import Log
from kubereduce.master.term import Term
from kubereduce.metrics import storage as metrics
from kubereduce.rpc import files as rpc
from kubereduce.rpc.methods import Empty, Method, Route

TIMING_VARIABLE = "KUBEREDUCE_DFS_TIMING"

Request = TypeVar("Request")
Reply = TypeVar("Reply")

log = Log(__name__)


class FilesService:
    def __init__(self, term: Term) -> None:
        self._journal = term.journal
        self._routes: list[Route] = []
        self._calls: dict[str, object] = {}
        self._states: dict[m.ServerId, tuple[str, bool, bool]] = {}
        self._repairing = False
        self._foreign: set[str] = set()
        settings = Settings(term.replication, min(term.chunk_bytes, tree.MAX_CHUNK_BYTES), _timing())
        began = time.time()
        self._core = Core(term.journal.scan(archive.PREFIX), settings, term.number, Random(), began)
        self._world = self._core.world
        with self._turn():
            seconds = round(time.time() - began, 3)
            log.info("namespace loaded", files=self._world.state.root.files, seconds=seconds)
        self._serve_all()
        metrics.export(self.health)

    def routes(self) -> list[Route]:
        return self._routes

    def tick(self) -> None:
        with self._turn():
            self._core.tick(time.time())
            self._log_news()

    def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        """What a client's call would do, from within the master."""
        return cast(Callable[[Request], Reply], self._calls[method.name])(request)

    def health(self) -> Health:
        return self.call(rpc.HEALTH, Empty())

    def holdings(self, patterns: list[str]) -> list[m.Holding]:
        with self._turn():
            return locality.holdings(self._world, patterns)

    def locate_splits(self, splits: list[list[m.Span]]) -> list[dict[str, int]]:
        with self._turn():
            return locality.locate_splits(self._world, splits)

    def rack_of(self, node: str) -> str:
        with self._journal.lock:
            racks = (each.server.rack for each in self._world.members.values() if each.server.node == node)
            return self._world.image.racks.get(node) or next(racks, node)

    def scratch_folders(self) -> list[str]:
        with self._journal.lock:
            scratch = cast(tree.Folder, tree.require(self._world.state.root, SCRATCH_PATH))
            return [f"{SCRATCH}/{name}" for name in scratch.children]

    def remove_scratch(self, path: str) -> None:
        self.call(rpc.REMOVE, m.Remove([path], recursive=True, missing_ok=True))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._journal.transaction() as changes:
            self._world.now = time.time()
            try:
                yield
            finally:
                changes.update(self._core.take_writes())

    def _serve(self, method: Method[Request, Reply], answer: Callable[[Request], Reply]) -> None:
        def call(request: Request) -> Reply:
            with self._turn():
                return answer(request)

        self._calls[method.name] = call
        self._routes.append(method.route(lambda request, _: call(request)))

    def _serve_action(self, method: Method[Request, Empty], act: Callable[[Request], None]) -> None:
        def answer(request: Request) -> Empty:
            act(request)
            return Empty()

        self._serve(method, answer)

    def _serve_all(self) -> None:
        core, world = self._core, self._world
        self._serve(rpc.LOOKUP, lambda request: queries.lookup(world, request))
        self._serve(rpc.LIST, lambda request: queries.listing(world, request))
        self._serve(rpc.LOCATE, lambda request: queries.locate(world, request))
        self._serve(rpc.USAGE, lambda request: queries.usage(world, request))
        self._serve(rpc.LIST_TRASH, lambda request: queries.trash(world, request))
        self._serve(rpc.CHECK, lambda request: queries.check(world, request))
        self._serve(rpc.RACK, lambda node: m.Rack(self.rack_of(node.name)))
        self._serve(rpc.ALLOCATE, core.leases.allocate)
        self._serve(rpc.BACKUP, core.backups.read)
        self._serve(rpc.HEARTBEAT, core.heartbeat)
        self._serve(rpc.CONFIGURE, core.configure)
        self._serve(rpc.HEALTH, lambda _: core.health())
        self._serve_action(rpc.RENEW, lambda request: core.leases.renew(request.chunks))
        self._serve_action(rpc.ABANDON, lambda request: core.leases.end(request.chunks))
        self._serve_action(rpc.REPORT_BAD_COPY, core.doubt)
        self._serve_action(rpc.BACKUP_SAVED, core.backups.saved)
        self._serve_action(rpc.RESTORE, self._restore)
        changes = rpc.CREATE, rpc.APPEND, rpc.MAKE_FOLDERS, rpc.RENAME, rpc.COPY, rpc.REMOVE
        for method in (*changes, rpc.UNDELETE, rpc.EMPTY_TRASH):
            self._serve_action(cast(Method[namespace.Request, Empty], method), core.change)

    def _restore(self, piece: m.BackupPiece) -> None:
        if self._core.backups.restore(piece):
            log.info("backup restored", cluster=self._world.image.cluster, files=self._world.state.root.files)

    def _log_news(self) -> None:
        members, repairs = self._world.members, self._core.repairs
        states = {id: (each.state, each.writable, each.draining) for id, each in members.items()}
        for id, (state, writable, draining) in states.items() - self._states.items():
            name = members[id].server.name
            log.info("chunkserver changed", server=name, state=state, writable=writable, draining=draining)
        for name in self._world.roster.foreign.keys() - self._foreign:
            log.warning("chunkserver holds another file system; run `kubereduce fs restore`", server=name)
        repairing = bool(repairs.waiting or repairs.running)
        if repairing != self._repairing:
            log.info(
                "repairs began" if repairing else "repairs ended", waiting=repairs.waiting, done=repairs.done
            )
        self._states, self._repairing, self._foreign = (
            dict(states),
            repairing,
            set(self._world.roster.foreign),
        )


def _timing() -> Timing:
    try:
        return msgspec.json.decode(os.environ.get(TIMING_VARIABLE, "{}"), type=Timing)
    except msgspec.DecodeError as error:
        raise OptionError(f"${TIMING_VARIABLE}: {error}") from error
