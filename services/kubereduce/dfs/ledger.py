"""A chunkserver's side of the heartbeat: what it holds, what the master has yet to hear, whom it obeys.

The master trims copies by what it believes that others hold, so it must never miss a change or act on a
stale heartbeat. Changes are therefore sent until a reply acknowledges them, and a heartbeat counts only with
the token of the reply just before. A lost message costs a round trip, and no full report: reports are slow to
take in, and would make other heartbeats time out in turn.
Not thread-safe.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from kubereduce.dfs.heartbeat import Heartbeat, Orders
from kubereduce.dfs.messages import ChunkId, Server, pack_ids


class Ledger:
    def __init__(self, server: Server, cluster: str, term: int, chunks: Iterable[ChunkId]) -> None:
        self.server = server
        self.cluster = cluster  # these two belong on the disk before any order is carried out
        self.term = term
        self.good = set(chunks)
        self.corrupt: set[ChunkId] = set()
        self.fetching: set[ChunkId] = set()
        self._changed: set[ChunkId] = set()
        self._unacknowledged: set[ChunkId] = set()
        self._token = self._session = 0
        self._report_due = False

    def stored(self, chunk: ChunkId) -> None:
        self.good.add(chunk)
        self.corrupt.discard(chunk)
        self._changed.add(chunk)

    def deleted(self, chunk: ChunkId) -> None:
        """Also for a copy that turns out to be gone."""
        self.good.discard(chunk)
        self.corrupt.discard(chunk)
        self._changed.add(chunk)

    def spoiled(self, chunk: ChunkId) -> None:
        """The copy stays on the disk until the master orders it deleted or replaced."""
        self.good.discard(chunk)
        self.corrupt.add(chunk)
        self._changed.add(chunk)

    def fetch_ended(self, chunk: ChunkId) -> None:
        """Whether or not it worked; if it did, call `stored` first."""
        self.fetching.discard(chunk)

    def heartbeat(
        self, capacity: int, free: int, used: int, *, failing: bool = False, stopping: bool = False
    ) -> Heartbeat:
        changed = self._unacknowledged = self._unacknowledged | self._changed
        self._changed = set()
        token, self._token = self._token, 0
        return Heartbeat(
            server=self.server,
            cluster=self.cluster if self.good or self.corrupt else "",
            term=self.term,
            token=token,
            capacity=capacity,
            free=free,
            used=used,
            session=self._session,
            report=pack_ids(self.good) if token and self._report_due else None,
            added=list(changed & self.good),
            removed=list(changed - self.good),
            corrupt=list(self.corrupt),
            fetching=list(self.fetching),
            failing=failing,
            stopping=stopping,
        )

    def accept(self, orders: Orders) -> Orders | None:
        """What to do of the reply to the last heartbeat; None if its master must not be obeyed."""
        foreign = orders.cluster != self.cluster and bool(self.good or self.corrupt)
        if foreign or orders.term < self.term:
            return None
        self.cluster, self.term = orders.cluster, orders.term
        self._token, self._report_due = orders.token, orders.send_report
        if orders.session:
            self._session, self._unacknowledged = orders.session, set()
        fetches = [fetch for fetch in orders.fetch if fetch.chunk not in self.fetching]
        self.fetching.update(fetch.chunk for fetch in fetches)
        return replace(orders, fetch=fetches)
