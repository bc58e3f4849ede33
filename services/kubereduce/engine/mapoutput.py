"""A map attempt's file: its runs, then an index of which partition each belongs to."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from kubereduce.engine.workplace import OutputsLost, Run
from kubereduce.tasks import MapOutput

_ENTRY = struct.Struct("<QQQ")  # partition, offset, length
_COUNT = struct.Struct("<Q")


def output_path(folder: Path, attempt: str) -> Path:
    return folder / f"{attempt}.map"


def write_index(file: IO[bytes], entries: Sequence[tuple[int, int, int]]) -> None:
    file.write(b"".join(_ENTRY.pack(*entry) for entry in entries) + _COUNT.pack(len(entries)))


def runs_of(path: Path, partition: int) -> list[Run]:
    """One partition's runs, oldest first."""
    with path.open("rb") as file:
        end = file.seek(-_COUNT.size, 2)
        (count,) = _COUNT.unpack(file.read())
        file.seek(end - count * _ENTRY.size)
        entries = _ENTRY.iter_unpack(file.read(count * _ENTRY.size))
    return [Run(path, offset, length) for owner, offset, length in entries if owner == partition]


def local_runs(folder: Path, outputs: Sequence[MapOutput], partition: int) -> list[Run]:
    """The runs of outputs that are on this worker's own disk."""
    runs = []
    for output in outputs:
        try:
            runs += runs_of(output_path(folder, output.attempt), partition)
        except FileNotFoundError:
            raise OutputsLost([output]) from None
    return runs
