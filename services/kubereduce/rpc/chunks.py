"""What is asked of a chunkserver. The bytes that go with these calls are frames of `dfs.blocks`."""

from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.messages import ChunkId, Message, Server, ServerId
from kubereduce.rpc.methods import Download, Empty, Role, Upload

WHOLE = 2**62  # a length that reaches the end of any chunk


class BadCopy(DFSError):
    """This server's copy is absent or damaged; another's may be sound."""


class ChainBroken(DFSError):
    """`server` did not store the chunks."""

    def __init__(self, message: str, server: ServerId, stalled: bool = False) -> None:
        super().__init__(message)
        self.server = server
        self.stalled = stalled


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
VERIFY = Download("chunks.Verify", ChunkIds, {Role.CLIENT})  # answers SOUND or BAD for each
SOUND, BAD = b"sound", b"bad"
