"""What clients ask the master about files, and what it answers.

A request that changes the namespace happens whole or not at all, and once: sent again with the same
`request_id`, to this master or the next, it succeeds and changes nothing more.
"""

import secrets
import struct
from collections.abc import Collection, Iterator

from msgspec import Struct, field

ChunkId = int  # 60 bits
ServerId = str  # made at random for a blank disk, and kept on it

MAX_BATCH = 10_000  # paths, files or new chunks in one request
MAX_FILE_CHUNKS = 250_000  # in one file, and in one request
LEASE_RENEWAL_SECONDS = 20.0


def pack_ids(chunks: Collection[ChunkId]) -> bytes:
    """A fifth of the memory of a list, which counts when there are millions."""
    return struct.pack(f"<{len(chunks)}Q", *chunks)


def unpack_ids(packed: bytes) -> Iterator[ChunkId]:
    return (chunk for (chunk,) in struct.iter_unpack("<Q", packed))


class Message(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Mutation(Message, frozen=True, kw_only=True, omit_defaults=False):
    request_id: bytes = field(default_factory=lambda: secrets.token_bytes(16))


class Server(Message, frozen=True):
    id: ServerId
    name: str  # the pod's, which outlives a lost disk
    address: str
    node: str
    rack: str = ""  # a chunkserver leaves it empty when the operator knows it


class Chunk(Message, frozen=True, array_like=True):
    id: ChunkId
    size: int
    servers: list[ServerId]  # from the master: those that answer first; corrupt ones if no other does


class Entry(Message, frozen=True):
    path: str
    is_folder: bool
    size: int
    modified: float  # seconds since the epoch
    file_id: int = 0  # kept through renames and appends; an overwritten file has a new one
    chunks: list[Chunk] = []  # only where they were asked for


# Reading


class Lookup(Message, frozen=True):
    paths: list[str]
    chunks: bool = False


class Found(Message, frozen=True):
    """None where nothing exists. With very many chunks it covers only the first paths: ask for the rest."""

    entries: list[Entry | None]
    servers: dict[ServerId, Server] = {}


class List(Message, frozen=True):
    """A folder's entries by name, each folder before its contents. A file lists as itself."""

    path: str
    recursive: bool = False
    chunks: bool = False
    after: str = ""  # the last path of the page before


class Listing(Message, frozen=True):
    entries: list[Entry]
    more: bool = False
    servers: dict[ServerId, Server] = {}


class Locate(Message, frozen=True):
    """Where a range of an open file is now: its chunks may have been moved or merged, or it renamed."""

    file_id: int
    path: str  # where it was opened
    offset: int
    length: int


class Located(Message, frozen=True):
    offset: int  # of the first chunk in the file
    chunks: list[Chunk]
    servers: dict[ServerId, Server]
    partial: bool = False  # some servers have yet to tell this master what they hold


class ReportBadCopy(Message, frozen=True):
    """A reader found a copy corrupt or absent. The master has its server check."""

    chunk: ChunkId
    server: ServerId


class Node(Message, frozen=True):
    name: str


class Rack(Message, frozen=True):
    name: str


class PathRequest(Message, frozen=True):
    path: str = "/"


class Usage(Message, frozen=True):
    size: int
    files: int
    folders: int  # below the path


# Writing


class Allocate(Message, frozen=True):
    """Lease ids for new chunks. With a count of 0 it only tells the chunk size."""

    count: int = 1
    node: str = ""  # the writer's: a server there leads the chain
    avoid: list[ServerId] = []  # servers that have just failed this writer
    together: bool = False  # one chain for all of them, for a batch of small files


class NewChunk(Message, frozen=True, array_like=True):
    id: ChunkId
    chain: list[ServerId]  # all must sync it; if one fails, allocate another id


class Allocated(Message, frozen=True):
    chunks: list[NewChunk]
    servers: dict[ServerId, Server]
    chunk_size: int


class Leases(Message, frozen=True):
    """Chunks that are allocated and not committed: to renew, or to give up."""

    chunks: list[ChunkId]


class NewFile(Message, frozen=True):
    path: str
    chunks: list[Chunk] = []


class Create(Mutation, frozen=True):
    """Commit written chunks as files, making their folders. What is overwritten goes to the trash."""

    files: list[NewFile]
    overwrite: bool = False


class Append(Mutation, frozen=True):
    """Add written chunks to the end of a file, which is made if need be."""

    path: str
    chunks: list[Chunk]


class MakeFolders(Mutation, frozen=True):
    paths: list[str]
    parents: bool = True
    exist_ok: bool = True


class Rename(Mutation, frozen=True):
    """`target` is the new path itself; its parents are made. A folder replaces a folder, a file a file."""

    source: str
    target: str
    overwrite: bool = False


class Copy(Mutation, frozen=True):
    """Copy files or folders, all at one instant, sharing their chunks. Targets are as in Rename."""

    pairs: list[tuple[str, str]]  # source, target
    overwrite: bool = False


class Remove(Mutation, frozen=True):
    paths: list[str]
    recursive: bool = False  # an empty folder needs none
    skip_trash: bool = False
    missing_ok: bool = False


# The trash, checks and backups


class Undelete(Mutation, frozen=True):
    """Bring back what was last removed from a path, by itself or with a folder above it."""

    path: str
    target: str = ""  # by default, where it was


class EmptyTrash(Mutation, frozen=True):
    path: str = "/"  # only what was removed from here or below


class Trashed(Message, frozen=True):
    path: str
    is_folder: bool
    size: int
    removed: float
    expires: float


class TrashListing(Message, frozen=True):
    entries: list[Trashed]  # the newest first, at most MAX_BATCH


class DamagedFile(Message, frozen=True):
    path: str
    missing_chunks: int  # with no good copy on a server that answers
    missing_bytes: int


class Checked(Message, frozen=True):
    """What fsck found. Data is missing if `damaged` has anything."""

    files: int
    chunks: int
    under_replicated: int
    misplaced: int
    corrupt_copies: int
    damaged: list[DamagedFile]
    more: bool = False
    last: str = ""  # with `more`, ask again after this path


class Check(Message, frozen=True):
    path: str = "/"
    after: str = ""


class BackupPiece(Message, frozen=True):
    """Part of a backup file. To restore, send pieces in order under any new id; the last one takes effect."""

    id: str
    offset: int
    data: bytes
    total: int


class ReadBackup(Message, frozen=True):
    id: str = ""  # none: take a new backup
    offset: int = 0


class BackupSaved(Message, frozen=True):
    id: str


# Where jobs' input lies


class Span(Message, frozen=True):
    path: str
    start: int
    end: int


class Holding(Message, frozen=True):
    nodes: list[str]
    size: int  # bytes that exactly these nodes hold
