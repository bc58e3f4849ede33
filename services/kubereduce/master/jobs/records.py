"""What the journal holds of a job: its record, its log, and the scheduler's saves or else its history."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, msgpack

from kubereduce.scheduler.history import Summary
from kubereduce.sizes import MIB
from kubereduce.spec import JobSpec
from kubereduce.store.journal import Journal

Section = Literal["record", "save", "log", "history"]


class Running(Struct, tag=True):
    name: str
    spec: JobSpec  # as tasks see it
    requirements: str
    slots: int
    suspended: bool
    uploads: list[str]  # folders that `submit` made for the job


class Over(Struct, tag=True):
    name: str
    summary: Summary
    uploads: list[str]
    kept_bytes: int = 0  # of its log and history; 0 once they have made way for those of later jobs


def stored_jobs(journal: Journal) -> Iterator[tuple[str, Running | Over]]:
    for key, value in journal.scan(b"jobs/record/"):
        yield key.decode().split("/")[2], msgpack.decode(value, type=Running | Over)


class Shelf:
    """One job's keys. Reads come from the store, so they miss what the open transaction has written."""

    def __init__(self, journal: Journal, uid: str) -> None:
        self._journal, self._uid = journal, uid

    def put(self, section: Section, name: str, value: bytes | None) -> None:
        with self._journal.transaction() as changes:
            changes[self._prefix(section) + name.encode()] = value

    def read(self, section: Section) -> Iterator[tuple[str, bytes]]:
        prefix = self._prefix(section)
        return ((key.removeprefix(prefix).decode(), value) for key, value in self._journal.scan(prefix))

    def put_record(self, record: Running | Over | None) -> None:
        self.put("record", "", msgpack.encode(record) if record else None)

    def put_history(self, packed: bytes) -> None:
        for start in range(0, len(packed), MIB):
            self.put("history", f"{start:012d}", packed[start : start + MIB])

    def delete_log_and_history(self) -> None:
        """Of a job whose end is durable. The store is read before the master's lock is taken."""
        sections: list[Section] = ["log", "history"]
        found = [(section, name) for section in sections for name, _ in self.read(section)]
        with self._journal.transaction():
            for section, name in found:
                self.put(section, name, None)

    def _prefix(self, section: Section) -> bytes:
        return f"jobs/{section}/{self._uid}/".encode()
