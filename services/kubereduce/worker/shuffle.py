"""Serves this worker's map output to the reducers of its job."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import msgpack

from kubereduce.engine.mapoutput import output_path, runs_of
from kubereduce.engine.workplace import Run
from kubereduce.metrics import worker as metrics
from kubereduce.rpc.methods import Caller, Route
from kubereduce.rpc.workers import FETCH_RUNS, FetchRuns, RunLengths
from kubereduce.sizes import MIB

_ATTEMPT_NAME = re.compile(r"[A-Za-z0-9_-]{1,200}")


def route(uid: str, folder: Path) -> Route:
    def fetch_runs(request: FetchRuns, _: Caller) -> Iterator[bytes]:
        # Another job's pod may have had this address, and its attempts have the same names.
        found = [
            _runs(folder, name, request.partition) if request.uid == uid else None
            for name in request.attempts
        ]
        lengths: RunLengths = [None if runs is None else [run.length for run in runs] for runs in found]
        yield msgpack.encode(lengths)
        for block in _blocks(chain.from_iterable(runs or () for runs in found)):
            metrics.SHUFFLE_BYTES.inc(len(block))
            yield block

    return FETCH_RUNS.route(fetch_runs)


def _runs(folder: Path, attempt: str, partition: int) -> list[Run] | None:
    if not _ATTEMPT_NAME.fullmatch(attempt):
        return None
    try:
        return runs_of(output_path(folder, attempt), partition)
    except OSError:
        return None


def _blocks(runs: Iterable[Run]) -> Iterator[bytes]:
    """Small runs share a message, since each message costs more than its bytes."""
    pieces: list[bytes] = []
    room = MIB
    for run in runs:
        try:
            file = run.path.open("rb", buffering=0)
        except FileNotFoundError:  # released meanwhile; the reader sees that the stream is short
            return
        with file:
            offset, end = run.offset, run.offset + run.length
            while piece := os.pread(file.fileno(), min(room, end - offset), offset):
                pieces.append(piece)
                offset, room = offset + len(piece), room - len(piece)
                if not room:
                    yield b"".join(pieces)
                    pieces, room = [], MIB
    if pieces:
        yield b"".join(pieces)
