"""A map attempt's file: its runs, then an index of which partition each belongs to."""

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from kubereduce.engine.workplace import OutputsLost, Run
from kubereduce.tasks import MapOutput

_ENTRY = struct.Struct("<QQQ")  # partition, offset, length
_TAIL = struct.Struct("<QQ")  # the index's length and checksum
_SEED = b"index"  # so that zeros do not pass for an empty one


class DamagedIndex(OSError):
    pass


def output_path(folder: Path, attempt: str) -> Path:
    return folder / f"{attempt}.map"


def write_index(file: IO[bytes], entries: Sequence[tuple[int, int, int]]) -> None:
    index = b"".join(_ENTRY.pack(*entry) for entry in entries)
    file.write(index + _tail_of(index))


def _tail_of(index: bytes) -> bytes:
    return _TAIL.pack(len(index), zlib.crc32(_SEED + index))


def runs_of(path: Path, partition: int) -> list[Run]:
    """One partition's runs, oldest first."""
    with path.open("rb") as file:
        end = file.seek(max(0, file.seek(0, 2) - _TAIL.size))
        tail = file.read()
        length = min(int.from_bytes(tail[:8], "little"), end)
        file.seek(end - length)
        index = file.read(length)
    if tail != _tail_of(index):
        raise DamagedIndex(f"The index of {path} is damaged")
    entries = _ENTRY.iter_unpack(index)
    return [Run(path, offset, length) for owner, offset, length in entries if owner == partition]


def local_runs(folder: Path, output: MapOutput, partition: int) -> list[Run]:
    """The runs of an output that is on this worker's own disk."""
    try:
        return runs_of(output_path(folder, output.attempt), partition)
    except (FileNotFoundError, DamagedIndex):
        raise OutputsLost([output]) from None
