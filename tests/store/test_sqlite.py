import sqlite3
from contextlib import closing

import pytest

from kubereduce.store.interface import StoreError
from kubereduce.store.sqlite import SqliteStore


def test_changes_outlive_the_process_and_terms_rise(tmp_path):
    with closing(SqliteStore(tmp_path / "db")) as first:
        first.commit({b"a": b"1", b"b": b"2", b"c": b""})
        first.commit({b"a": None, b"b": b"3", b"never": None})
    with closing(SqliteStore(tmp_path / "db")) as second:
        assert list(second.scan(b"")) == [(b"b", b"3"), (b"c", b"")]
        assert second.term > first.term


def test_a_scan_gives_exactly_its_prefix_across_pages(tmp_path):
    inside = [b"f\xff" + index.to_bytes(3) for index in range(25_000)]
    with closing(SqliteStore(tmp_path / "db")) as store:
        store.commit(dict.fromkeys([b"g", *reversed(inside), b"f\xfe"], b""))
        assert [key for key, _ in store.scan(b"f\xff")] == inside


def test_a_second_master_is_kept_out(tmp_path):
    with closing(SqliteStore(tmp_path / "db")), pytest.raises(StoreError, match="another master"):
        SqliteStore(tmp_path / "db")


def newer(path):
    SqliteStore(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")


def foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "format version 2"),
        (foreign, "not a kubereduce store"),
        (lambda path: path.write_text("a shopping list\n" * 100), "not a database"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path, make, message):
    make(tmp_path / "db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(StoreError, match=message):
        SqliteStore(tmp_path / "db")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
