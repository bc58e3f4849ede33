"""Jobs whose answers are worked out here, in plain Python. They sleep, so that faults find them at work."""

from collections import Counter, defaultdict
from itertools import count

from tests.chaos.record import require
from tests.e2e.operator_jobs import write_books
from tests.e2e.sites import wait_for

BOOKS = "/kept/books"
_JOB_SECONDS = 900

# Each key starts with the job's name, so the output of an earlier job cannot pass for this one's.
CODE = """
import time
from kubereduce import Step, Sum, stream, task

name, shape = task.params["name"], task.params["shape"]

@stream
def words(records):
    time.sleep(1.5)
    for offset, line in records:
        task.count("lines")
        for word in line.split():
            yield f"{name} {word}", offset if shape == "index" else 1

@stream
def listed(groups):
    time.sleep(4)
    for key, values in groups:
        yield key, list(values)

@stream
def shorter(records):
    time.sleep(3)
    for key, amount in records:
        yield key[:-1], amount

steps = {
    "count": [Step(mapper=words, reducer=Sum)],
    "index": [Step(mapper=words, reducer=listed)],
    "stems": [Step(mapper=words, reducer=Sum), Step(mapper=shorter, reducer=Sum, total_order=True)],
}[shape]
"""
SHAPES = ("count", "index", "stems")


def answers(books):
    """The values of each shape's keys, and the number of lines."""
    places, stems, lines = defaultdict(list), Counter(), 0
    for book in sorted(books.iterdir()):
        offset = 0
        for line in book.read_text().splitlines(keepends=True):
            for word in line.split():
                places[word].append(offset)
                stems[word[:-1]] += 1
            offset += len(line)
            lines += 1
    counts = {word: len(offsets) for word, offsets in places.items()}
    return {"count": counts, "index": places, "stems": stems}, lines


class Jobs:
    """One at a time. Each replaces the last one's output."""

    def __init__(self, site, dfs, record):
        self._site, self._dfs, self._record = site, dfs, record
        self._numbers = count()
        books = record.folder / "books"
        write_books(books, words_each=30_000)
        self._answers, self._lines = answers(books)
        dfs.put(str(books), BOOKS, recursive=True)

    def run(self, chance):
        number = next(self._numbers)
        shape = SHAPES[number % len(SHAPES)]
        name = f"{shape}-{number}"
        self._site.apply_job(
            name,
            CODE,
            [BOOKS],
            params={"name": name, "shape": shape},
            output={"path": "/out"},
            overwrite=True,
            workers=chance.randint(2, 3),
            reducers=chance.randint(1, 4),
            splitSize="64Ki",
            maxAttempts=1,  # no fault may be charged to the job
        )
        with self._record.watching(f"job {name}", may_be_refused=True):
            status = wait_for("its end", lambda: self._ended(name), _JOB_SECONDS, pause=3)
            require(status["phase"] == "Complete", [each["message"] for each in status["conditions"]])
            self.check(name, shape, status["counters"])
        self._site.request("DELETE", f"mapreducejobs/{name}")

    def check(self, name, shape, counters):
        parts = self._dfs.cat("/out/*")
        require(parts.pop("/out/_SUCCESS", None) is not None, "its output has no _SUCCESS")
        lines = b"".join(parts[path] for path in sorted(parts)).decode().splitlines()
        wanted = [f"{name} {key}\t{value}" for key, value in sorted(self._answers[shape].items())]
        if (lines if shape == "stems" else sorted(lines)) != wanted:
            (self._record.folder / f"{name}.output").write_text("\n".join(lines))
            require(False, f"a wrong answer, with {len(lines)} lines for {len(wanted)}")
        require(counters["lines"] == self._lines, f"it counted {counters['lines']} of {self._lines} lines")
        self._record.count("jobs")

    def _ended(self, name):
        status = self._site.job(name).get("status", {})
        return status.get("phase") in ("Complete", "Failed") and status
