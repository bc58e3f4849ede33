"""Sends new chunks down chains of servers, and keeps their leases until they are committed or given up."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from kubereduce.dfs.blocks import Bytes, Sealer, pack
from kubereduce.dfs.client.chains import send_down
from kubereduce.dfs.client.parallel import batches, grouped, result_of
from kubereduce.dfs.client.session import RETRY_SECONDS, Client
from kubereduce.dfs.errors import DFSError, NoSpace, NotReady
from kubereduce.dfs.messages import (
    LEASE_RENEWAL_SECONDS,
    MAX_BATCH,
    MAX_FILE_CHUNKS,
    Allocate,
    Append,
    Chunk,
    ChunkId,
    Create,
    Leases,
    NewFile,
    ServerId,
)
from kubereduce.errors import KubereduceError
from kubereduce.rpc.chunks import ChainBroken, Write
from kubereduce.rpc.files import ABANDON, ALLOCATE, APPEND, CREATE, RENEW
from kubereduce.rpc.methods import Empty, Method
from kubereduce.sizes import MIB

BATCH_BYTES = 8 * MIB  # smaller chunks share their calls, up to this size
BATCH_CHUNKS = 512


@dataclass(frozen=True, slots=True)
class Content:
    """The bytes of a chunk to be. They can be had again, for when a chain breaks."""

    size: int
    frames: Callable[[], Iterable[bytes]]


class Upload:
    """Chunks on their way into files. Those that are not committed when it closes are given up."""

    def __init__(self, client: Client) -> None:
        self.chunk_size = client.chunk_size
        self._client = client
        self._leased: set[ChunkId] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._renew, name="leases", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def store(self, contents: Sequence[Content], together: bool = False) -> list[Chunk]:
        """Returns once each is synced on its whole chain. `together` puts them all on one chain."""
        stored: dict[int, Chunk] = {}
        avoid = set(self._client.copies.shunned())
        broken: ChainBroken | None = None
        give_up = None
        while waiting := [index for index in range(len(contents)) if index not in stored]:
            try:
                for chain, ids in self._allocate(waiting, avoid, together).items():
                    self._send(chain, [(chunk, contents[index]) for index, chunk in ids.items()])
                    stored |= {i: Chunk(chunk, contents[i].size, list(chain)) for i, chunk in ids.items()}
                continue
            except ChainBroken as error:
                if error.server in avoid:  # the master has no other to offer
                    self._pause(avoid)
                else:
                    avoid.add(error.server)
                self._client.copies.shun(error.server, error.stalled)
                broken, problem = error, str(error)
            except (NotReady, NoSpace) as error:
                if isinstance(error, NoSpace) and not avoid:
                    raise
                problem = f"{error} (last failure: {broken})" if broken else str(error)
                self._pause(avoid)
            give_up = give_up or time.monotonic() + self._client.patience
            if time.monotonic() > give_up and not avoid:
                raise NotReady(problem)
        return [stored[index] for index in range(len(contents))]

    def create(self, files: Sequence[NewFile], overwrite: bool) -> None:
        for batch in grouped(files, lambda file: len(file.chunks), MAX_BATCH, MAX_FILE_CHUNKS):
            self._client.call(CREATE, Create(batch, overwrite))
            self._committed(chunk for file in batch for chunk in file.chunks)

    def append(self, path: str, chunks: list[Chunk]) -> None:
        self._client.call(APPEND, Append(path, chunks))
        self._committed(chunks)

    def close(self) -> None:
        self.let_lapse()
        self._tell(ABANDON)

    def let_lapse(self) -> None:
        """Stops renewing, and stops sends that other threads are in. Calls nobody, so a finalizer may."""
        self._closed.set()

    def _allocate(
        self, indexes: list[int], avoid: set[ServerId], together: bool
    ) -> dict[tuple[ServerId, ...], dict[int, ChunkId]]:
        self._check_open()
        client = self._client
        allocated = client.call_once(
            ALLOCATE, Allocate(len(indexes), client.copies.node, list(avoid), together)
        )
        client.servers.update(allocated.servers)
        with self._lock:
            self._leased.update(new.id for new in allocated.chunks)
        by_chain: dict[tuple[ServerId, ...], dict[int, ChunkId]] = defaultdict(dict)
        for index, new in zip(indexes, allocated.chunks, strict=True):
            by_chain[tuple(new.chain)][index] = new.id
        return by_chain

    def _send(self, chain: Sequence[ServerId], chunks: list[tuple[ChunkId, Content]]) -> None:
        def frames() -> Iterator[bytes]:
            for _, content in chunks:
                for frame in content.frames():
                    self._check_open()
                    yield frame

        servers = [self._client.servers[server] for server in chain]
        request = Write(servers, [(chunk, content.size) for chunk, content in chunks])
        send_down(self._client.connection, request, pack(frames()))

    def _pause(self, avoid: set[ServerId]) -> None:
        self._closed.wait(RETRY_SECONDS)
        avoid.clear()  # one of them may be back

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise DFSError("the write was given up")

    def _committed(self, chunks: Iterable[Chunk]) -> None:
        with self._lock:
            self._leased.difference_update(chunk.id for chunk in chunks)

    def _renew(self) -> None:
        while not self._closed.wait(LEASE_RENEWAL_SECONDS):
            self._tell(RENEW, patience=LEASE_RENEWAL_SECONDS)

    def _tell(self, method: Method[Leases, Empty], patience: float = 0) -> None:
        """If the master does not hear, the leases run out, and a commit of them is refused."""
        with self._lock:
            leased = list(self._leased)
        with suppress(KubereduceError):
            for batch in batches(leased):
                self._client.connection.call(method, Leases(batch), timeout=5, patience=patience)


class StreamWriter:
    """Cuts bytes that come only once into chunks. It holds two: one being sent while the next fills."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._chunk_size = upload.chunk_size
        self._sealer = Sealer()
        self._frames: list[bytes] = []
        self._full: list[Content] = []
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="upload")
        self._sending: Future[list[Chunk]] | None = None
        self._stored: list[Chunk] = []

    def write(self, data: Bytes) -> None:
        view = memoryview(data)
        while view:
            room = self._chunk_size - self._sealer.size
            self._frames += self._sealer.add(view[:room])
            view = view[room:]
            if self._sealer.size == self._chunk_size:
                self._end_chunk()
                if len(self._full) == BATCH_CHUNKS or len(self._full) * self._chunk_size >= BATCH_BYTES:
                    self._wait()
                    self._sending, self._full = self._sender.submit(self._upload.store, self._full), []

    def finish(self) -> list[Chunk]:
        """All the chunks, stored and ready to commit."""
        if self._sealer.size:
            self._end_chunk()
        last, self._full = self._upload.store(self._full), []
        self._wait()
        return self._stored + last

    def close(self) -> None:
        self._sender.shutdown(wait=False)
        self._frames, self._full = [], []

    def _end_chunk(self) -> None:
        frames = self._frames + self._sealer.finish()
        self._full.append(Content(self._sealer.size, lambda: frames))
        self._sealer, self._frames = Sealer(), []

    def _wait(self) -> None:
        if self._sending:
            self._stored += result_of(self._sending)
            self._sending = None
