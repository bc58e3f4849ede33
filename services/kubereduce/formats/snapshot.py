"""A job's own view of its DFS input: copies that share the files' chunks, and that nobody else changes."""

import os
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from kubereduce.dfs.paths import SCRATCH
from kubereduce.formats import storage
from kubereduce.tasks import JobContext


class Copied(NamedTuple):
    source: str
    chunk_ends: list[int]


def dfs_scratch(job: JobContext) -> str:
    """A local run has its scratch folder on its own disk, so it gets a second one here."""
    return job.scratch if storage.is_dfs(job.scratch) else f"dfs://{SCRATCH}/local-{job.id}"


def take_snapshot(job: JobContext, paths: Sequence[str]) -> dict[str, Copied]:
    system, scratch = storage.filesystem(dfs_scratch(job))
    folder = f"{scratch}/input-{os.urandom(4).hex()}"  # a second try at planning leaves the first alone
    originals = {f"{folder}/{index}": path for index, path in enumerate(paths)}
    system.snapshot([(path, copy) for copy, path in originals.items()])
    return {
        originals[entry.path]: Copied(
            f"dfs://{entry.path}", list(accumulate(chunk.size for chunk in entry.chunks))
        )
        for entry in system.client.entries(folder, chunks=True)
    }
