"""The log from which a new master carries on: small values, of which any prefix is a valid log."""

from collections.abc import Iterable

from msgspec import Struct, msgpack

from kubereduce.scheduler.events import Instruction, Save
from kubereduce.scheduler.history import Attempt, WorkerLife
from kubereduce.sizes import KIB
from kubereduce.tasks import Outcome

_FRAGMENT_BYTES = 64 * KIB - 1
_MORE, _LAST = b"+", b"."


class JobBegan(Struct, tag=True):
    at: float


class WorkerChanged(Struct, tag=True):
    life: WorkerLife


class AttemptEnded(Struct, tag=True):
    attempt: Attempt
    outcome: Outcome | None
    slots: int  # the default number of reducers depends on it


class JobEnded(Struct, tag=True):
    at: float
    error: str | None


Record = JobBegan | WorkerChanged | AttemptEnded | JobEnded


class Journal:
    """Other instructions queue here too, so that none is obeyed before what led to it is saved."""

    def __init__(self) -> None:
        self._next = 0
        self._instructions: list[Instruction] = []

    def read(self, saved: Iterable[tuple[str, bytes]]) -> list[Record]:
        """A record whose last fragment was never stored is left out."""
        records: list[Record] = []
        fragments: list[bytes] = []
        for key, value in saved:
            number, place = map(int, key.split("."))
            self._next = number + 1
            if place == 0:
                fragments = []
            fragments.append(value[1:])
            if value.startswith(_LAST):
                records.append(msgpack.decode(b"".join(fragments), type=Record))
        return records

    def write(self, record: Record) -> None:
        data = msgpack.encode(record)
        number, self._next = self._next, self._next + 1
        for place, start in enumerate(range(0, len(data), _FRAGMENT_BYTES)):
            end = start + _FRAGMENT_BYTES
            mark = _MORE if end < len(data) else _LAST
            self.instruct(Save(f"{number:010d}.{place:06d}", mark + data[start:end]))

    def instruct(self, instruction: Instruction) -> None:
        self._instructions.append(instruction)

    def take_instructions(self) -> list[Instruction]:
        instructions, self._instructions = self._instructions, []
        return instructions
