"""Answers reads, and takes its place in a chain of writes."""

import threading
from collections.abc import Iterator
from queue import SimpleQueue

from kubereduce.chunkserver.store import ChunkStore
from kubereduce.dfs.blocks import BadBlock, Frames, pack
from kubereduce.dfs.client.chains import send_down
from kubereduce.dfs.errors import DFSError, InvalidRequest
from kubereduce.dfs.messages import Server
from kubereduce.errors import KubereduceError
from kubereduce.metrics import chunkserver as metrics
from kubereduce.rpc.chunks import BAD, READ, SOUND, VERIFY, WRITE, ChainBroken, ChunkIds, Read, Write
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.methods import Caller, Empty, Route
from kubereduce.rpc.threads import ElasticPool

_FRAMES_AHEAD = 2


class ChunkService:
    def __init__(self, server: Server, store: ChunkStore, connection: Connection) -> None:
        self._server = server
        self._store = store
        self._connection = connection
        self._relays = ElasticPool("relay")

    def routes(self) -> list[Route]:
        return [WRITE.route(self._write), READ.route(self._read), VERIFY.route(self._verify)]

    def _write(self, request: Write, frames: Iterator[bytes], _: Caller) -> Empty:
        if not request.chain or any(not 0 <= chunk < 2**63 or size < 1 for chunk, size in request.chunks):
            raise InvalidRequest("a write needs a chain, and chunks of at least one byte")
        addressee, *rest = request.chain
        if addressee.id != self._server.id:
            raise ChainBroken(f"{addressee.name} has left its address, or lost its disk", addressee.id)
        if any(self._store.holds(chunk) for chunk, _ in request.chunks):
            raise InvalidRequest("a chunk is written once, and this one exists")
        if not rest:
            self._keep(request, frames)
            return Empty()
        relay = _Relay(self._relays, self._connection, Write(rest, request.chunks))
        try:
            self._keep(request, map(relay.pass_on, frames))
        except BaseException:
            relay.break_off()
            raise
        relay.finish()
        return Empty()

    def _keep(self, request: Write, frames: Iterator[bytes]) -> None:
        stream = Frames(frames)
        try:
            self._store.write((chunk, stream.take(size)) for chunk, size in request.chunks)
        except ChainBroken:
            raise
        except BadBlock as error:
            raise ChainBroken(f"{self._server.name} was sent bad data: {error}", self._server.id) from None
        except (DFSError, Unreachable) as error:
            raise ChainBroken(str(error), self._server.id) from None

    def _read(self, request: Read, _: Caller) -> Iterator[bytes]:
        if any(min(wanted.chunk, wanted.offset, wanted.length) < 0 for wanted in request.ranges):
            raise InvalidRequest("a range may not be negative")
        frames = (
            frame
            for wanted in request.ranges
            for frame in self._store.read(wanted.chunk, wanted.offset, wanted.length)
        )
        for frame in pack(frames) if len(request.ranges) > 1 else frames:
            metrics.READ_BYTES.inc(len(frame))
            yield frame

    def _verify(self, request: ChunkIds, _: Caller) -> Iterator[bytes]:
        return (SOUND if self._store.verify(chunk) else BAD for chunk in request.chunks)


class _Relay:
    """Sends frames to the next server of a chain while this one writes them."""

    def __init__(self, threads: ElasticPool, connection: Connection, request: Write) -> None:
        self._next = request.chain[0]
        self._frames: SimpleQueue[bytes | None] = SimpleQueue()
        self._room = threading.Semaphore(_FRAMES_AHEAD)
        self._reply = threads.submit(send_down, connection, request, self._queued())
        self._reply.add_done_callback(lambda _: self._room.release())

    def pass_on(self, frame: bytes) -> bytes:
        self._room.acquire()
        if self._reply.done():
            self.finish()
        self._frames.put(frame)
        return frame

    def finish(self) -> None:
        """Returns once the rest of the chain has synced."""
        self._frames.put(b"")
        try:
            self._reply.result()
        except ChainBroken:
            raise
        except KubereduceError as error:
            raise ChainBroken(str(error), self._next.id) from None

    def break_off(self) -> None:
        self._frames.put(None)

    def _queued(self) -> Iterator[bytes]:
        while frame := self._frames.get():
            self._room.release()
            yield frame
        if frame is None:
            raise Unreachable("The write was broken off.")
