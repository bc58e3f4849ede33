"""What the operator wishes of the file system, and the health that it and `fs df` are told."""

from typing import Literal

from kubereduce.dfs.messages import Message, Server


class Configure(Message, frozen=True):
    """The whole wish each time; the master stores it. The reply is Health."""

    racks: dict[str, str] = {}  # by node; a node that is not here is its own rack
    draining: list[str] = []  # names of servers to empty


class ServerHealth(Message, frozen=True):
    server: Server
    state: Literal["up", "silent", "dead"]  # copies on a silent one still count: it may be restarting
    capacity: int
    free: int
    used: int
    chunks: int
    writable: bool  # up, and neither full, failing nor draining
    failing: bool
    draining: bool
    drained: bool  # no chunk needs it: it may be removed
    may_restart: bool  # no chunk depends on it alone, and no other server is restarting


class Health(Message, frozen=True):
    cluster: str
    term: int
    settled: bool  # the servers have reported to this master; until then, the chunk counts mean little
    writable: bool
    problem: str  # why it is not writable, for a person
    replication: int
    chunk_size: int
    servers: list[ServerHealth]
    capacity: int  # these three: of the servers that are up
    free: int
    used: int
    files: int  # these two: as `du /`, without the trash and scratch files
    size: int
    trash_size: int
    chunks: int
    missing: int  # chunks with no good copy on a server that is up
    under_replicated: int
    last_copy: int  # under-replicated, with one copy left
    misplaced: int
    corrupt_copies: int
    repairs_waiting: int
    repairs_running: int
    repairs_done: int  # by this master
    unknown_chunks: int  # copies that this namespace never allocated; they are left alone
    foreign_servers: list[str]  # names of those that hold another file system's data
