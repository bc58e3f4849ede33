"""The store of a master that runs alone, in one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubereduce.store.interface import (
    FORMAT_VERSION,
    Changes,
    StoreError,
    check_version,
    next_term,
    prefix_end,
)

_APPLICATION_ID = int.from_bytes(b"kbrd")
_PAGE_ROWS = 10_000
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE term (number INTEGER NOT NULL);
    INSERT INTO term VALUES (0);
    COMMIT;
"""


class SqliteStore:
    """Holds the file's lock until it is closed, which keeps a second master out."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._using():
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            try:
                self.term = self._open()
            except BaseException:
                self._db.close()
                raise

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        query = "SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        start = prefix
        while True:
            with self._using():
                rows = self._db.execute(query, (start, prefix_end(prefix), _PAGE_ROWS)).fetchall()
            yield from rows
            if len(rows) < _PAGE_ROWS:
                return
            start = rows[-1][0] + b"\0"

    def commit(self, changes: Changes) -> None:
        puts = [(key, value) for key, value in changes.items() if value is not None]
        deletes = [(key,) for key, value in changes.items() if value is None]
        with self._using(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", puts)
            self._db.executemany("DELETE FROM entries WHERE key = ?", deletes)

    def close(self) -> None:
        with self._using():
            self._db.close()

    def _open(self) -> int:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if self._number("SELECT count(*) FROM sqlite_master") == 0:
            self._db.executescript(_SCHEMA)
        if self._number("PRAGMA application_id") != _APPLICATION_ID:
            raise StoreError(f"{self._path} is not a kubereduce store. It is left as it is.")
        check_version(self._number("PRAGMA user_version"), self._path)
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        term = next_term(self._number("SELECT number FROM term"))
        with self._db:
            self._db.execute("UPDATE term SET number = ?", (term,))
        return term

    def _number(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cause = "another master is using it" if busy else error
            raise StoreError(f"Cannot use the store {self._path}: {cause}.") from None
