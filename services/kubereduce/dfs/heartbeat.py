"""What a chunkserver tells the master, and the orders that it gets. `Ledger` keeps the server's side."""

from kubereduce.dfs.messages import ChunkId, Message, Server


class Heartbeat(Message, frozen=True):
    server: Server
    cluster: str  # from its disk; empty while it holds no chunk
    term: int  # the highest that it has seen
    token: int  # from the reply to the heartbeat just before, which shows that this one is fresh
    capacity: int
    free: int
    used: int  # by chunks
    session: int = 0  # from the last reply that had one; `added` and `removed` count from then
    report: bytes | None = None  # every good copy, by `pack_ids`, when the master has asked
    added: list[ChunkId] = []
    removed: list[ChunkId] = []
    corrupt: list[ChunkId] = []  # all of them, each time
    fetching: list[ChunkId] = []  # orders that have not ended
    failing: bool = False  # the disk gives errors
    stopping: bool = False  # the last heartbeat before a clean exit


class Source(Message, frozen=True):
    chunk: ChunkId
    servers: list[Server]  # try them in this order


class Fetch(Message, frozen=True):
    """Read these whole chunks, checking them, and store their bytes as `chunk`, over any corrupt copy.

    A repair has one part, the chunk itself. A merge of small chunks has several.
    """

    chunk: ChunkId
    parts: list[Source]


class Orders(Message, frozen=True):
    cluster: str
    term: int
    token: int
    interval: float  # seconds until the next heartbeat; send it sooner when the last fetch ends
    send_report: bool = False
    session: int = 0  # given when the master has taken the heartbeat in; a new one for each report
    delete: list[ChunkId] = []  # before the next heartbeat
    fetch: list[Fetch] = []
    verify: list[ChunkId] = []
