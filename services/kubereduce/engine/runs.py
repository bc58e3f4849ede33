"""Batches on the worker's own disk."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from kubereduce.engine.groups import Groups
from kubereduce.engine.workplace import Run
from kubereduce.frames import encode_frame, read_frame


class RunWriter:
    """Many runs share one file, so that descriptors never run out."""

    def __init__(self, file: IO[bytes], frame_bytes: int) -> None:
        self._file, self._frame_bytes = file, frame_bytes
        self.digest = 0

    def write(self, batches: Iterable[Groups]) -> Run:
        start = self._file.tell()
        for batch in batches:
            for piece in batch.cut(self._frame_bytes):
                header, body = encode_frame(piece.to_frame())
                self._file.write(header)
                self._file.write(body)
                self.digest = zlib.crc32(header, self.digest)  # the header holds the body's checksum
        self._file.flush()
        return Run(Path(self._file.name), start, self._file.tell() - start)


def read_run(run: Run) -> Iterator[Groups]:
    position = run.offset
    while position < run.offset + run.length:
        with run.path.open("rb") as file:
            file.seek(position)
            frame, position = read_frame(file), file.tell()
        yield Groups.from_frame(frame)
