"""What a task process does differently in a worker pod: it fetches map output, and counts its reads."""

import os
import random
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from msgspec import msgpack

from kubereduce.connect import from_environment
from kubereduce.dfs.client.locality import take_bytes_read
from kubereduce.engine.mapoutput import local_runs
from kubereduce.engine.workplace import OutputsLost, Run
from kubereduce.errors import KubereduceError
from kubereduce.rpc.workers import FETCH_RUNS, FetchRuns, RunLengths
from kubereduce.tasks import JobContext, MapOutput, MapTask, Split, Stats, Task

ADDRESS_VARIABLE = "KUBEREDUCE_WORKER_ADDRESS"

_PARALLEL_FETCHES = 5
_TRIES = 2  # mapping again costs far more than asking again


class ClusterSite:
    def __init__(self, job: JobContext, folder: Path) -> None:
        self._uid, self._folder = job.id, folder
        self._address = os.environ[ADDRESS_VARIABLE]
        self._connection = from_environment()

    def fetch(self, outputs: Sequence[MapOutput], partition: int, copies: Path) -> list[list[Run]]:
        attempts_by_worker: dict[str, list[str]] = {}
        for output in outputs:
            attempts_by_worker.setdefault(output.worker, []).append(output.attempt)
        own = attempts_by_worker.pop(self._address, [])
        others = list(attempts_by_worker)
        random.Random(partition).shuffle(others)  # or every reducer would start at the same worker
        copies.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(_PARALLEL_FETCHES) as pool:
            fetches = [
                pool.submit(
                    self._fetch_from,
                    worker,
                    FetchRuns(self._uid, attempts_by_worker[worker], partition),
                    copies / f"fetched-{number}",
                )
                for number, worker in enumerate(others)
            ]
            runs = {name: local_runs(self._folder, MapOutput(name, self._address), partition) for name in own}
            for fetch in fetches:
                runs |= fetch.result()
        if lost := [output for output in outputs if output.attempt not in runs]:
            raise OutputsLost(lost)
        return [runs[output.attempt] for output in outputs]

    def account(self, task: Task, stats: Stats) -> None:
        read = take_bytes_read()
        if isinstance(task, MapTask):
            stats.locality = locality(task.split, read)

    def _fetch_from(self, worker: str, request: FetchRuns, copy: Path) -> dict[str, list[Run]]:
        """What could not be had is left out. A fault of this worker's own disk is raised."""
        for _ in range(_TRIES):
            try:
                return self._download(worker, request, copy)
            except KubereduceError:
                continue
        return {}

    def _download(self, worker: str, request: FetchRuns, copy: Path) -> dict[str, list[Run]]:
        with (
            closing(self._connection.worker(worker).download(FETCH_RUNS, request)) as blocks,
            copy.open("wb") as file,
        ):
            lengths = msgpack.decode(next(blocks), type=RunLengths)
            file.writelines(blocks)
            received = file.tell()
        runs: dict[str, list[Run]] = {}
        offset = 0
        for attempt, of_attempt in zip(request.attempts, lengths, strict=True):
            if of_attempt is not None:
                runs[attempt] = []
                for length in of_attempt:
                    runs[attempt].append(Run(copy, offset, length))
                    offset += length
        if received != offset:
            raise KubereduceError(f"{worker} sent {received} bytes of map output, not {offset}.")
        return runs


def locality(split: Split, read: dict[str, int]) -> dict[str, int]:
    """The split's bytes, shared out as the DFS reads of its task were. Other stores are remote.

    A task reads a little more than its split, such as the end of its last line, or less, as of Parquet.
    """
    pieces = [piece for piece in split.pieces if (piece.source or piece.path).startswith("dfs://")]
    in_dfs = Split(pieces).size
    shares = Counter({"remote": split.size - in_dfs})
    if total := sum(read.values()):
        shares.update({place: in_dfs * size // total for place, size in read.items()})
        shares[max(read, key=read.__getitem__)] += split.size - shares.total()  # lost in rounding
    return dict(+shares)
