"""The state as keys in the master's store: an image, and a log of the records since.

One key for each request, and not for each file, is what lets a million files load in seconds and a folder
of any size go in one write. A new image is written hidden, a piece at a time, and published by the head.
"""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby

import msgspec
from msgspec import Struct

from kubereduce.dfs.errors import DFSError
from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic.state import State

PREFIX = b"f/"
VERSION = 1
PIECE_BYTES = 1 << 20
DELETES_A_STEP = 1000
MIN_LOG_COST = 1 << 20

_HEAD = PREFIX + b"head"
_IMAGES = PREFIX + b"image/"
_LOG = PREFIX + b"log/"
_KEY_COST, _OPERATION_COST = 128, 16  # in bytes of log that take as long to replay

Writes = dict[bytes, bytes | None]


class _Head(Struct):
    version: int
    sequence: int = 0  # of the first record that the image lacks
    pieces: int = 0


class Archive:
    """Gathers in `writes` what the caller must commit, all together, before it answers anyone."""

    def __init__(self, stored: Iterable[tuple[bytes, bytes]], blank: c.Image) -> None:
        values = dict(stored)
        self.writes: Writes = {}
        self._sequence = self._log_cost = self._image_bytes = 0
        self._keys: list[bytes] = []  # of the image and the log that are current
        self._whole = True
        self._steps: Iterator[Writes] = iter(())
        if values:
            try:
                self._load(values)
            except (KeyError, ValueError, zlib.error, msgspec.DecodeError) as error:
                raise DFSError(f"The stored namespace is damaged, and is left as it is: {error!r}") from error
        else:
            self.state = State(blank)
            for step in self._checkpoint():
                self.writes |= step

    def record(self, record: c.Record) -> None:
        """Logs it only once it has applied: a record that fails would stop every later master too."""
        data, sequence = _sealed(msgspec.msgpack.encode(record)), self._sequence
        self._check_whole()
        self._whole = False
        self._apply(record, len(data))
        self._whole = True
        for index, start in enumerate(range(0, len(data), PIECE_BYTES)):
            key = _key(_LOG, sequence, index)
            self.writes[key] = data[start : start + PIECE_BYTES]
            self._keys.append(key)

    def tidy(self) -> None:
        """Takes one bounded step towards a short log."""
        self._check_whole()
        step = next(self._steps, None)
        if step is not None:
            self.writes |= step
        elif self._log_cost > max(MIN_LOG_COST, self._image_bytes // 4):
            self._steps = self._checkpoint()

    def _check_whole(self) -> None:
        if not self._whole:
            raise RuntimeError("A change was applied only in part, so the master must load its store again")

    def _apply(self, record: c.Record, size: int) -> None:
        before = self.state.chunks.operations
        self.state.apply(record)
        self._sequence += 1
        self._log_cost += size + _KEY_COST + _OPERATION_COST * (self.state.chunks.operations - before)

    def _load(self, values: dict[bytes, bytes]) -> None:
        head = msgspec.json.decode(values.pop(_HEAD), type=_Head)
        if head.version != VERSION:
            raise DFSError(
                f"The stored namespace has format version {head.version}, and this kubereduce reads version "
                f"{VERSION}. It is left as it is. Run the release that wrote it, or a later one."
            )
        self._keys = [_key(_IMAGES, head.sequence, index) for index in range(head.pieces)]
        image = b"".join([zlib.decompress(values.pop(key)) for key in self._keys])
        self._sequence, self._image_bytes = head.sequence, len(image)
        self.state = State(msgspec.msgpack.decode(image, type=c.Image))

        first = _key(_LOG, head.sequence, 0)
        log = sorted(key for key in values if key >= first)
        decoder = msgspec.msgpack.Decoder(c.Record)
        self._keys += log
        for _, keys in groupby(log, lambda key: key.rpartition(b"/")[0]):
            pieces = range(len(list(keys)))
            data = b"".join([values.pop(_key(_LOG, self._sequence, index)) for index in pieces])
            self._apply(decoder.decode(_unsealed(data)), len(data))
        self.state.chunks.freed.clear()
        self._steps = _deletions(list(values))  # what the last master had not finished tidying

    def _checkpoint(self) -> Iterator[Writes]:
        image, sequence = msgspec.msgpack.encode(self.state.image), self._sequence
        outdated, self._keys = self._keys, []
        self._log_cost, self._image_bytes = 0, len(image)
        starts = range(0, len(image), PIECE_BYTES)
        for index, start in enumerate(starts):
            self._keys.append(key := _key(_IMAGES, sequence, index))
            yield {key: zlib.compress(image[start : start + PIECE_BYTES], 1)}
        del image
        yield {_HEAD: msgspec.json.encode(_Head(VERSION, sequence, len(starts)))}
        yield from _deletions(outdated)


def _sealed(record: bytes) -> bytes:
    """Neither store checks its values, and one wrong bit in a chunk's id would make the true one garbage."""
    return record + zlib.crc32(record).to_bytes(4)


def _unsealed(data: bytes) -> bytes:
    if _sealed(record := data[:-4]) != data:
        raise ValueError("a record fails its checksum")
    return record


def _key(kind: bytes, sequence: int, index: int) -> bytes:
    return b"%s%016x/%06x" % (kind, sequence, index)


def _deletions(keys: list[bytes]) -> Iterator[Writes]:
    for start in range(0, len(keys), DELETES_A_STEP):
        yield dict.fromkeys(keys[start : start + DELETES_A_STEP])
