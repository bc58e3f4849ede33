"""Text with known answers, and jobs that the operator's tests can hold and let go."""

import random
from collections import Counter

from tests.e2e.sites import wait_for

COUNT = """
from kubereduce import Sum
def mapper(offset, line):
    for word in line.split():
        yield word, 1
reducer = Sum
"""
# Runs until the file that params.gate names exists in the DFS.
HELD_COUNT = f"""{COUNT}
import time, fsspec
from kubereduce import stream, task
@stream
def mapper(records):
    while not fsspec.filesystem("dfs").exists(task.params["gate"]):
        time.sleep(0.5)
    for _, line in records:
        for word in line.split():
            yield word, 1
"""


def write_books(folder, words_each=60_000):
    """Returns the count of each word."""
    chance, counts = random.Random(1), Counter()
    vocabulary = ["".join(chance.choices("abcdefghijKLM", k=chance.randint(2, 9))) for _ in range(5000)]
    folder.mkdir()
    for name in "abcd":
        words = chance.choices(vocabulary, [1 / rank for rank in range(1, 5001)], k=words_each)
        counts.update(words)
        lines = (" ".join(words[start : start + 12]) + "\n" for start in range(0, len(words), 12))
        (folder / f"{name}.txt").write_text("".join(lines))
    return counts


def put_books(site, folder, path, words_each=60_000):
    counts = write_books(folder / "books", words_each)
    site.kubereduce("fs", "put", folder / "books", path)
    return counts


def counts_in(site, job):
    lines = site.kubereduce("fs", "cat", f"/out/{job}/part-*").stdout.splitlines()
    return Counter({word: int(count) for word, count in map(str.split, lines)})


def start_held(site, name, path, **spec):
    site.apply_job(name, HELD_COUNT, [path], params={"gate": f"/gates/{name}"}, **spec)
    return wait_workers(site, name, spec["workers"])


def let_go(site, name):
    site.kubereduce("fs", "mkdir", "-p", f"/gates/{name}")


def wait_workers(site, name, count, other_than=()):
    """The names of the job's pods, once exactly so many have joined and no other is left."""

    def joined():
        status = site.job(name).get("status", {})
        assert status.get("phase") not in ("Complete", "Failed"), status
        names = {pod["metadata"]["name"] for pod in site.pods("worker", job=name)}
        return status.get("workers") == len(names) == count and names.isdisjoint(other_than) and sorted(names)

    return wait_for(f"{count} workers of {name}", joined)


def wait_no_pods(site, name):
    wait_for(f"the pods of {name} to go", lambda: not site.pods("worker", job=name))


def uids(site, *components):
    pods = [pod["metadata"] for component in components for pod in site.pods(component)]
    return {pod["name"]: pod["uid"] for pod in pods}
