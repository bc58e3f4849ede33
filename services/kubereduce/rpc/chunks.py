"""What is asked of a chunkserver. The bytes that go with these calls are frames of `dfs.blocks`."""

from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import ChunkId, Message, Server, ServerId
from kubereduce.rpc.methods import Download, Empty, Method, Role, Upload
from kubereduce.sizes import KIB

WHOLE = 2**62  # a length that reaches the end of any chunk


class BadCopy(DFSError):
    """This server's copy is absent or damaged; another's may be sound."""


class ChainBroken(DFSError):
    """`server` did not store the chunks."""

    def __init__(self, message: str, server: ServerId) -> None:
        super().__init__(message)
        self.server = server


class Write(Message, frozen=True):
    chain: list[Server]  # the one that is called, then those that it passes the bytes on to
    chunks: list[tuple[ChunkId, int]]  # with their sizes, in the order sent


class Range(Message, frozen=True, array_like=True):
    chunk: ChunkId
    offset: int
    length: int


class Read(Message, frozen=True):
    """Answered by the whole blocks that cover each range."""

    ranges: list[Range]


class ChunkIds(Message, frozen=True):
    chunks: list[ChunkId]


_USERS = {Role.CLIENT, Role.CHUNKSERVER}

WRITE = Upload("chunks.Write", Write, Empty, _USERS)
READ = Download("chunks.Read", Read, _USERS)
VERIFY = Method("chunks.Verify", ChunkIds, ChunkIds, {Role.CLIENT})  # answers with the bad ones


def transfer_seconds(size: int) -> float:
    """A deadline that a slow uplink meets. Keep-alive finds a dead server far sooner."""
    return min(60 + size / (32 * KIB), 3600)


def stall_seconds(chain: list[Server]) -> float:
    """How long to wait for a chain that answers pings but takes no data.

    Each server waits longer than the one after it, so the one that is blamed is the one that hangs.
    """
    return 45.0 * len(chain)
