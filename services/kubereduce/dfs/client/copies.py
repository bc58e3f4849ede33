"""Reads a chunk from the nearest server that has it sound, and moves on to another copy when one fails."""

import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property

from kubereduce.dfs.blocks import BLOCK, BadBlock, Frames, unseal
from kubereduce.dfs.client.locality import DISTANCES, Distance, count_read, distance
from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import ChunkId, Node, ReportBadCopy, Server, ServerId
from kubereduce.errors import KubereduceError
from kubereduce.rpc.chunks import READ, WHOLE, BadCopy, Range, Read
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Stalled, Unreachable
from kubereduce.rpc.files import RACK, REPORT_BAD_COPY

Pieces = list[memoryview]  # the data between a frame's checksums, left where it is

_SHUN_SECONDS = 15.0
_SHUN_STALLED_SECONDS = 600.0  # finding out again costs most of a minute


class Unreadable(DFSError):
    """No copy gave the next block. If `may_pass`, a server that has one may yet come back."""

    def __init__(self, message: str, may_pass: bool) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class Copies:
    """Safe to share between threads. `node` is where the reader runs, if it is in the cluster."""

    def __init__(self, connection: Connection, node: str) -> None:
        self.node = node
        self._connection = connection
        self._shunned_until: dict[ServerId, float] = {}

    def read(self, wanted: Range, servers: Sequence[Server]) -> Iterator[Pieces]:
        """Checked data, a frame at a time. Each copy, in this order, is used as far as it is sound.

        So a chunk whose copies are all damaged still reads, unless they are damaged in the same block.
        """
        offset, end, turns = wanted.offset, wanted.offset + wanted.length, deque(servers)
        problems: dict[str, Exception] = {}  # since the last block that came
        while len(problems) < len(turns):
            server = turns[0]
            turns.rotate(-1)
            try:
                for pieces in self._read_copy(server, wanted.chunk, offset, end):
                    problems.clear()
                    size = sum(map(len, pieces))
                    count_read(self._distance(server), size)
                    offset += size
                    yield pieces
                if offset == end or wanted.length == WHOLE:
                    return
                raise BadBlock("the data ends early")
            except (BadBlock, BadCopy) as error:
                problems[server.id] = BadCopy(f"{server.name}: {error}")
                self._report(wanted.chunk, server)
            except (Unreachable, DFSError) as error:
                problems[server.id] = type(error)(f"{server.name}: {error}")
                self.shun(server.id, isinstance(error, Stalled))
        raise Unreadable(
            "\n  ".join(["", *map(str, problems.values())]) or " no server that holds it is up",
            may_pass=not problems or any(isinstance(error, Unreachable) for error in problems.values()),
        )

    def read_batch(self, chunks: list[tuple[ChunkId, int]], server: Server) -> Iterator[bytes]:
        """Whole chunks of these sizes in one call, as far as the first that fails."""
        request = Read([Range(chunk, 0, size) for chunk, size in chunks])
        source = self._distance(server)
        try:
            with closing(self._connection.chunkserver(server.address).download(READ, request)) as sent:
                frames = Frames(sent)
                for _, size in chunks:
                    data = b"".join(unseal(b"".join(frames.take(size)), 0))
                    count_read(source, size)
                    yield data
        except Unreachable as error:
            self.shun(server.id, isinstance(error, Stalled))
        except (BadBlock, DFSError):
            pass

    def nearest_first(self, servers: Sequence[Server]) -> list[Server]:
        """Equals come in random order, to spread the load."""
        return self.shunned_last(
            sorted(servers, key=lambda server: (DISTANCES.index(self._distance(server)), random.random()))
        )

    def shunned_last(self, servers: Sequence[Server]) -> list[Server]:
        shunned = self.shunned()
        return sorted(servers, key=lambda server: server.id in shunned)

    def shun(self, server: ServerId, stalled: bool) -> None:
        self._shunned_until[server] = time.monotonic() + (_SHUN_STALLED_SECONDS if stalled else _SHUN_SECONDS)

    def shunned(self) -> list[ServerId]:
        """Those that failed lately. Dialling a dead node takes seconds."""
        now = time.monotonic()
        return [server for server, until in self._shunned_until.copy().items() if until > now]

    def _read_copy(self, server: Server, chunk: ChunkId, offset: int, end: int) -> Iterator[Pieces]:
        request = Read([Range(chunk, offset, end - offset)])
        peer = self._connection.chunkserver(server.address)
        position = offset // BLOCK * BLOCK
        with closing(peer.download(READ, request)) as frames:
            for frame in frames:
                pieces: Pieces = []
                try:
                    for block in unseal(frame, position):
                        pieces.append(block[max(offset - position, 0) : end - position])
                        position += len(block)
                finally:
                    if pieces:  # those before a bad block are sound
                        yield pieces

    def _distance(self, server: Server) -> Distance:
        return distance(server, self.node, self._rack)

    @cached_property
    def _rack(self) -> str:
        return self._connection.call(RACK, Node(self.node)).name if self.node else ""

    def _report(self, chunk: ChunkId, server: Server) -> None:
        with suppress(KubereduceError):  # the read goes on without a master; the scrubber will find it
            self._connection.call(REPORT_BAD_COPY, ReportBadCopy(chunk, server.id), timeout=3, patience=0)
