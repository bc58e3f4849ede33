"""A chunk's bytes as they lie on disk and cross the wire: blocks of 64 KiB, each followed by its CRC32C.

The writer seals them and the reader checks them, so the checksum covers everything in between. It starts
from the block's number, so that a sound block in the wrong place fails too.
"""

from collections.abc import Iterable, Iterator

from google_crc32c import extend as crc32c

from kubereduce.sizes import KIB

Bytes = bytes | memoryview

BLOCK = 64 * KIB
_CHECKSUM = 4
SEALED_BLOCK = BLOCK + _CHECKSUM
FRAME = 16 * BLOCK  # the data in one message
SEALED_FRAME = 16 * SEALED_BLOCK


class BadBlock(Exception):
    """A block fails its checksum, or is not there."""


def sealed_size(size: int) -> int:
    return size + _CHECKSUM * -(-size // BLOCK)


def seal(data: Bytes, offset: int) -> bytes:
    """`data` starts a block, at `offset` in its chunk."""
    view = memoryview(data)
    pieces: list[Bytes] = []
    for number, start in enumerate(range(0, len(view), BLOCK), offset // BLOCK):
        block = view[start : start + BLOCK]
        pieces += block, crc32c(number, block).to_bytes(_CHECKSUM, "little")
    return b"".join(pieces)


def unseal(sealed: Bytes, offset: int) -> Iterator[memoryview]:
    """The data of each block, as far as the first bad one."""
    view = memoryview(sealed)
    for number, start in enumerate(range(0, len(view), SEALED_BLOCK), offset // BLOCK):
        block = view[start : start + SEALED_BLOCK]
        data = block[:-_CHECKSUM]
        if not data or crc32c(number, data) != int.from_bytes(block[-_CHECKSUM:], "little"):
            raise BadBlock(f"block {number} fails its checksum")
        yield data


def check(sealed: Bytes, offset: int) -> int:
    """The number of data bytes in these blocks, if all are sound."""
    return sum(map(len, unseal(sealed, offset)))


def pack(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join the sealed blocks of small chunks into full frames. A full frame passes through uncopied."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= FRAME:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


class Sealer:
    """Seals a chunk whose data comes in pieces of any size."""

    def __init__(self) -> None:
        self.size = 0
        self._held = bytearray()

    def add(self, data: Bytes) -> list[bytes]:
        """The frames that this piece completes."""
        view = memoryview(data)
        frames = []
        while view:
            room = FRAME - len(self._held)
            piece, view = view[:room], view[room:]
            self.size += len(piece)
            if len(piece) == FRAME:
                frames.append(seal(piece, self.size - FRAME))
            else:
                self._held += piece
                if len(self._held) == FRAME:
                    frames += self.finish()
        return frames

    def finish(self) -> list[bytes]:
        held, self._held = self._held, bytearray()
        return [seal(memoryview(held), self.size - len(held))] if held else []


class Frames:
    """Cuts a stream of frames, each of whole blocks, back into the chunks that it carries."""

    def __init__(self, frames: Iterable[bytes]) -> None:
        self._frames = iter(frames)
        self._rest = memoryview(b"")

    def take(self, size: int) -> Iterator[memoryview]:
        """The sealed blocks that hold the next `size` bytes of data."""
        wanted = sealed_size(size)
        while wanted:
            if not self._rest:
                self._rest = memoryview(next(self._frames, b""))
                if not self._rest:
                    raise BadBlock("the data ends early")
            piece, self._rest = self._rest[:wanted], self._rest[wanted:]
            wanted -= len(piece)
            yield piece
