"""What the master process gives its services for as long as it leads."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from kubereduce.rpc.methods import Route
from kubereduce.store.journal import Journal


@dataclass(frozen=True)
class Term:
    journal: Journal
    number: int  # higher than that of every earlier leader
    replication: int
    chunk_bytes: int
    ended: threading.Event = field(default_factory=threading.Event)


class Service(Protocol):
    """Made when a term starts, from what the journal holds. The process starts afresh when the term ends."""

    def routes(self) -> Iterable[Route]: ...

    def tick(self) -> None:
        """Does what is due by the clock. It is called a few times a second."""
