"""How many copies to keep, and how long to wait for things."""

from msgspec import Struct

DAY = 86_400.0


class Timing(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """In seconds."""

    heartbeat: float = 1.0
    silent_after: float = 4.0  # then a server gets no new chunks
    dead_after: float = 40.0  # then its copies are remade; a pod restarts sooner than this
    forget_after: float = DAY
    lease: float = 120.0
    collect_after: float = 30.0  # a freed chunk stays this long, for those who are reading it
    balance_every: float = 5.0
    trash: float = DAY
    backup: float = 7 * DAY  # the latest backup holds on to its chunks this long


class Settings(Struct, frozen=True):
    replication: int
    chunk_size: int
    timing: Timing = Timing()

    @property
    def quorum(self) -> int:
        """The fewest copies with which a write is acknowledged."""
        return min(2, self.replication)
