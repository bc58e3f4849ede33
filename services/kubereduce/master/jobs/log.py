"""A job's prints and tracebacks. The start is stored as it comes; of the rest, only the end is kept."""

from collections import deque
from collections.abc import Iterable

from msgspec import msgpack
from msgspec.structs import replace

from kubereduce.master.jobs.records import Shelf
from kubereduce.rpc.jobs import LogEntry, Position
from kubereduce.sizes import KIB

HEAD_BYTES = TAIL_BYTES = 512 * KIB
_ENTRY_CHARACTERS = 32_000
_GAP = LogEntry("", "Lines are left out here: the log keeps only its start and its end.\n")

Placed = tuple[Position, LogEntry]


def stored_entries(shelf: Shelf) -> list[Placed]:
    return [msgpack.decode(value, type=Placed) for _, value in shelf.read("log")]


def entries_after(entries: Iterable[Placed], position: Position) -> list[Placed]:
    return [placed for placed in entries if placed[0] > position]


class JobLog:
    def __init__(self, shelf: Shelf, term: int, stored: list[Placed]) -> None:
        self._shelf = shelf
        self._term, self._count = term, 0
        self._head = stored
        self._head_bytes = sum(_size(entry) for _, entry in stored)
        self._tail: deque[Placed] = deque()
        self._tail_bytes = 0
        self._gap: list[Placed] = []  # in the place of the last entry that was dropped

    @property
    def position(self) -> Position:
        entries = self._tail or self._head
        return entries[-1][0] if entries else (0, 0)

    def add(self, entry: LogEntry) -> None:
        text = entry.text
        while text:
            end = text.rfind("\n", 0, _ENTRY_CHARACTERS) + 1 or _ENTRY_CHARACTERS
            self._add(replace(entry, text=text[:end]))
            text = text[end:]

    def after(self, position: Position) -> list[Placed]:
        return entries_after([*self._head, *self._gap, *self._tail], position)

    def close(self) -> int:
        """Returns the bytes that it takes in the store."""
        for placed in [*self._gap, *self._tail]:
            self._store(placed)
        return self._head_bytes + self._tail_bytes

    def _add(self, entry: LogEntry) -> None:
        self._count += 1
        placed = (self._term, self._count), entry
        if self._head_bytes < HEAD_BYTES:
            self._head.append(placed)
            self._head_bytes += _size(entry)
            self._store(placed)
            return
        self._tail.append(placed)
        self._tail_bytes += _size(entry)
        while self._tail_bytes > TAIL_BYTES:
            position, dropped = self._tail.popleft()
            self._tail_bytes -= _size(dropped)
            self._gap = [(position, _GAP)]

    def _store(self, placed: Placed) -> None:
        term, count = placed[0]
        self._shelf.put("log", f"{term:020d}.{count:020d}", msgpack.encode(placed))


def _size(entry: LogEntry) -> int:
    return len(entry.text.encode()) + len(entry.source) + 128  # its key and framing
