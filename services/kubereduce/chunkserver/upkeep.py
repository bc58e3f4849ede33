"""What a chunkserver does unasked by clients: heartbeats, the master's orders, and scrubbing."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kubereduce.chunkserver.store import ChunkStore
from kubereduce.dfs.blocks import BLOCK, Sealer
from kubereduce.dfs.client.copies import Copies
from kubereduce.dfs.heartbeat import Fetch, Orders
from kubereduce.dfs.messages import ChunkId
from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.metrics import chunkserver as metrics
from kubereduce.rpc.chunks import WHOLE, Range
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.files import HEARTBEAT
from kubereduce.sizes import MIB

log = Log(__name__)

_FETCHES_AT_ONCE = 2
_HEARTBEAT_SECONDS = 3.0
_REPORT_SECONDS = 30.0
_RETRY_SECONDS = 0.2
_SCRUB_BYTES_A_SECOND = 8 * MIB
_FIRST_SCRUB_SECONDS = 600.0  # soon enough that a server which restarts daily is still scrubbed


class _Stopping(Exception):
    pass


class _Throttle:
    """Holds the threads that share it to a number of bytes a second."""

    def __init__(self, rate: int, stopping: threading.Event) -> None:
        self._rate = rate
        self._stopping = stopping
        self._lock = threading.Lock()
        self._paid_until = 0.0

    def spend(self, size: int) -> None:
        now = time.monotonic()
        with self._lock:
            self._paid_until = max(self._paid_until, now - 0.1) + size / self._rate
            wait = self._paid_until - now
        if self._stopping.wait(max(wait, 0)):
            raise _Stopping


class Upkeep:
    def __init__(
        self, store: ChunkStore, connection: Connection, node: str, repair_rate: int, scrub_seconds: float
    ) -> None:
        self._store = store
        self._connection = connection
        self._copies = Copies(connection, node)
        self._scrub_seconds = scrub_seconds
        self._stopping = threading.Event()
        self._wake = threading.Event()
        self._repair_throttle = _Throttle(repair_rate, self._stopping)
        self._scrub_throttle = _Throttle(_SCRUB_BYTES_A_SECOND, self._stopping)
        self._fetchers = ThreadPoolExecutor(_FETCHES_AT_ONCE, thread_name_prefix="fetch")
        self._verifier = ThreadPoolExecutor(1, thread_name_prefix="verify")
        self._problem = "starting"
        self.joined = False

    def run(self) -> None:
        """Returns after `stop`, once the master has been told."""
        threading.Thread(target=self._scrub, name="scrub", daemon=True).start()
        try:
            while not self._stopping.is_set():
                self._wake.clear()
                self._wake.wait(self._beat())
        finally:
            self._stopping.set()
            for threads in (self._fetchers, self._verifier):
                threads.shutdown(wait=False, cancel_futures=True)
        with suppress(KubereduceError):
            self._connection.call(HEARTBEAT, self._store.heartbeat(stopping=True), timeout=1, patience=0)

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def _beat(self) -> float:
        """The seconds until the next one."""
        heartbeat = self._store.heartbeat(stopping=False)
        timeout = _REPORT_SECONDS if heartbeat.report else _HEARTBEAT_SECONDS
        try:
            orders = self._store.accept(self._connection.call(HEARTBEAT, heartbeat, timeout, patience=0))
            if orders is None:
                raise KubereduceError("the master is of an older term, or of another file system")
            self._obey(orders)
        except KubereduceError as error:
            if type(error).__name__ != self._problem:
                log.warning("heartbeat failed", cause=str(error))
            self._problem = type(error).__name__
            return _RETRY_SECONDS
        if self._problem:
            log.info("in touch with the master", cluster=orders.cluster, term=orders.term)
        self._problem = ""
        self.joined |= not orders.send_report
        return orders.interval

    def _obey(self, orders: Orders) -> None:
        try:
            self._store.delete(orders.delete)
        finally:
            for fetch in orders.fetch:
                self._fetchers.submit(self._fetch, fetch)
            for chunk in orders.verify:
                self._verifier.submit(self._verify, chunk, self._repair_throttle.spend)

    def _fetch(self, fetch: Fetch) -> None:
        try:
            self._store.write([(fetch.chunk, self._fetched_frames(fetch))])
        except KubereduceError as error:
            log.warning("copy failed", chunk=f"{fetch.chunk:016x}", cause=str(error))
        except _Stopping:
            pass
        except Exception:
            log.exception("copy failed", chunk=f"{fetch.chunk:016x}")
        finally:
            if self._store.fetch_ended(fetch.chunk):
                self._wake.set()

    def _fetched_frames(self, fetch: Fetch) -> Iterator[bytes]:
        sealer = Sealer()
        for part in fetch.parts:
            servers = self._copies.shunned_last(part.servers)
            for pieces in self._copies.read(Range(part.chunk, 0, WHOLE), servers):
                data = b"".join(pieces)
                self._repair_throttle.spend(len(data))
                metrics.REPAIRED_BYTES.inc(len(data))
                yield from sealer.add(data)
        yield from sealer.finish()

    def _verify(self, chunk: ChunkId, pace: Callable[[int], None]) -> None:
        try:
            if not self._store.verify(chunk, pace):
                self._wake.set()
        except OSError as error:
            log.warning("copy cannot be checked", chunk=f"{chunk:016x}", cause=str(error))

    def _scrub(self) -> None:
        def pace(size: int) -> None:
            metrics.SCRUBBED_BYTES.inc(size)
            self._scrub_throttle.spend(max(size, BLOCK))  # a small file costs a seek

        wait = min(_FIRST_SCRUB_SECONDS, self._scrub_seconds)
        with suppress(_Stopping):
            while not self._stopping.wait(wait):
                chunks = self._store.chunks()
                random.shuffle(chunks)  # so that passes which restarts cut short still reach every chunk
                for chunk in chunks:
                    self._verify(chunk, pace)
                wait = self._scrub_seconds
