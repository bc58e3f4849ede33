"""A backup as a file: a line with the format's name and version, then a compressed `changes.Backup`.

It comes from outside, and what is restored is stored for good, so all of it is checked first.
"""

import re
import zlib

import msgspec

from kubereduce.dfs.errors import InvalidRequest
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.changes import Backup
from kubereduce.dfs.logic.state import COUNTER_BITS, SCRATCH_PATH
from kubereduce.dfs.paths import Names, join, parse
from kubereduce.sizes import GIB

VERSION = 1
MAX_BYTES = 2 * GIB  # compressed or not
_LATEST_TIME = 2.0**37  # before the year 9999, where dates end


def encode(backup: Backup) -> bytes:
    return b"kubereduce backup %d\n" % VERSION + zlib.compress(msgspec.msgpack.encode(backup), 1)


def decode(data: bytes) -> Backup:
    title = re.match(rb"kubereduce backup (\d{1,9})\n", data)
    if not title:
        raise InvalidRequest("This file is not a backup made by `kubereduce fs backup`")
    if int(title[1]) != VERSION:
        raise InvalidRequest(
            f"This backup has format version {int(title[1])}, and this kubereduce reads version {VERSION}. "
            "Restore it with the release that made it, or a later one."
        )
    try:
        stream = zlib.decompressobj()
        packed = stream.decompress(data[title.end() :], MAX_BYTES)
        _require(stream.eof and not stream.unused_data, "it does not end where it should")
        backup = msgspec.msgpack.decode(packed, type=Backup)
        _check(backup)
    except (zlib.error, msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"This backup is damaged or cut short: {error}") from error
    return backup


def _check(backup: Backup) -> None:
    _require(bool(backup.cluster) and 0 < backup.next_id < 2**63, "its ids are out of range")
    _require(all(0 <= count <= 1 << COUNTER_BITS for count in backup.ranges.values()), "a range is too long")
    _require(all(id == server.id for id, server in backup.servers.items()), "a server has two ids")
    _require(SCRATCH_PATH[0] not in backup.root.children, "it has scratch files")
    _check_node(backup.root, ())


def _check_node(node: tree.Node, path: Names) -> None:
    _require(parse(join(path)) == path, "a name is malformed")
    if isinstance(node, tree.Folder):
        for name, child in node.children.items():
            _check_node(child, (*path, name))
        totals = map(tree.totals, node.children.values())
        sums = [sum(column) for column in zip((0, 0, 0), *totals, strict=True)]
        _require(sums == [node.files, node.folders, node.size], "a folder's totals are wrong")
        modified = node.modified
    else:
        extents = len(node) - tree.HEADER.size
        _require(extents >= 0 and extents % tree.EXTENT.size == 0, "a file's record is malformed")
        _, modified = tree.header(node)
    _require(0 <= modified < _LATEST_TIME, "a time is out of range")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
