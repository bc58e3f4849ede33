"""The stored form of the file system, version 1: an image, and the changes since.

Fields are stored by position and changes by tag. Only add to them, at the end and with a default.
"""

from msgspec import Struct

from kubereduce.dfs.logic.tree import Folder
from kubereduce.dfs.messages import ChunkId, Server, ServerId
from kubereduce.dfs.paths import Names


class TrashItem(Struct, array_like=True, gc=False):
    path: Names
    removed: float
    node: bytes | Folder


class Image(Struct, array_like=True):
    cluster: str
    root: Folder
    term: int = 0
    next_id: int = 1  # for files and trash items
    trash: dict[int, TrashItem] = {}  # oldest first
    ranges: dict[int, int] = {}  # by prefix, how many chunk ids have been given out
    leases: set[ChunkId] = set()
    pinned: bytes = b""  # the chunks of the latest backup
    pinned_at: float = 0.0
    servers: dict[ServerId, Server] = {}
    racks: dict[str, str] = {}
    draining: list[str] = []
    requests: set[bytes] = set()  # ids of those done since `requests_since`
    older_requests: set[bytes] = set()
    requests_since: float = 0.0
    pinned_earlier: bytes = b""  # of the backups before the latest, until that one is known to be saved


class Backup(Struct, array_like=True):
    cluster: str
    root: Folder
    next_id: int
    ranges: dict[int, int]
    servers: dict[ServerId, Server]


class _Change(Struct, array_like=True, frozen=True, gc=False):
    pass


class PutFile(_Change, frozen=True, tag=1):
    path: Names
    extents: bytes


class MakeFolder(_Change, frozen=True, tag=2):
    path: Names


class Extend(_Change, frozen=True, tag=3):
    path: Names
    extents: bytes


class Splice(_Change, frozen=True, tag=4):
    """Replace a run of a file's chunks by one with the same bytes."""

    path: Names
    start: int
    count: int
    extent: bytes


class Move(_Change, frozen=True, tag=5):
    source: Names
    target: Names


class Clone(_Change, frozen=True, tag=6):
    source: Names
    target: Names


class Delete(_Change, frozen=True, tag=7):
    path: Names
    to_trash: bool


class Untrash(_Change, frozen=True, tag=8):
    item: int
    within: Names
    target: Names


class Purge(_Change, frozen=True, tag=9):
    items: list[int]


class Lease(_Change, frozen=True, tag=10):
    first: ChunkId
    count: int


class EndLeases(_Change, frozen=True, tag=11):
    chunks: list[ChunkId]


class StartTerm(_Change, frozen=True, tag=12):
    term: int


class SetServer(_Change, frozen=True, tag=13):
    server: Server


class ForgetServer(_Change, frozen=True, tag=14):
    id: ServerId


class SetTopology(_Change, frozen=True, tag=15):
    racks: dict[str, str]
    draining: list[str]


class Pin(_Change, frozen=True, tag=16):
    """Hold the chunks of the files as they are now, or let go of those of every backup."""

    hold: bool


class Restore(_Change, frozen=True, tag=17):
    backup: Backup


class UnpinEarlier(_Change, frozen=True, tag=18):
    pass


Change = (
    PutFile
    | MakeFolder
    | Extend
    | Splice
    | Move
    | Clone
    | Delete
    | Untrash
    | Purge
    | Lease
    | EndLeases
    | StartTerm
    | SetServer
    | ForgetServer
    | SetTopology
    | Pin
    | Restore
    | UnpinEarlier
)


class Record(Struct, array_like=True, frozen=True):
    """Changes that happen together."""

    time: float
    changes: list[Change]
    request_id: bytes = b""
