"""Puts, appends and reads, and the ledger of what was acknowledged. A name determines its bytes."""

import hashlib
import threading
from collections import Counter
from itertools import count

from tests.chaos.record import require

FOLDER, LOG = "/kept/files", "/kept/log"
_SIZES = (1, 1000, 70_000, 300_000, 1_500_000)  # up to several chunks
_MOST_FILES = 120  # so that the servers have as much to keep at the end as early on
_FOR_GOOD = 30  # the first files are never removed


def content(path, size):
    return hashlib.shake_128(path.encode()).digest(size)


def entry(writer, number):
    digest = content(f"{writer} {number}", 256)
    return f"{writer} {number} {digest[: digest[0]].hex()}\n".encode()


def check_log(data, acknowledged, earlier):
    """`acknowledged`: each writer's numbers before the read began. `earlier`: what the last read gave."""
    require(
        data.startswith(earlier), f"the log's first {len(earlier)} bytes are not as they were read before"
    )
    found = []
    for line in data.splitlines(keepends=True):
        name = tuple(line.decode(errors="replace").split(" ")[:2])
        require(len(name) == 2 and line == entry(*name), f"the log has a torn entry: {line[:40]}")
        found.append(name)
    twice = [name for name, times in Counter(found).items() if times > 1]
    require(not twice, f"the log repeats {twice[:5]}")
    for writer, numbers in acknowledged.items():
        wanted = set(numbers)
        present = [int(number) for who, number in found if who == writer and int(number) in wanted]
        lost = sorted(wanted.difference(present))
        require(present == numbers, f"the log has {writer}'s entries out of order, or has lost {lost[:5]}")


class Ledger:
    """One thread puts, one reads the log, and each writer of the log has its own."""

    def __init__(self, dfs, record):
        self._dfs, self._record = dfs, record
        self._lock = threading.Lock()
        self._numbers = count()
        self._sizes = {}  # of files that must be there
        self._in_doubt = {}  # of files whose put or removal got no answer: whole, or absent
        self._appended = {}
        self._log = b""

    def put(self, chance):
        path, size = f"{FOLDER}/{next(self._numbers)}", chance.randint(0, chance.choice(_SIZES))
        # A put or a rename that was done twice would fail.
        first = chance.choice([path, f"{path}.draft"])
        self._in_doubt |= {path: size, first: size}
        self._dfs.pipe_file(first, content(path, size), mode="create")
        if first != path:
            self._dfs.replace(first, path, overwrite=False)
            del self._in_doubt[first]
            self._record.count("renames")
        with self._lock:
            self._sizes[path] = self._in_doubt.pop(path)
        self._record.count("puts")
        self._record.count("bytes put", size)
        if len(self._sizes) > _MOST_FILES:
            self._remove(chance.choice(list(self._sizes)[_FOR_GOOD:]))

    def append(self, dfs, writer):
        number = next(self._numbers)
        with dfs.open(LOG, "ab") as log:
            log.write(entry(writer, number))
        with self._lock:
            self._appended.setdefault(writer, []).append(number)
        self._record.count("appends")

    def read(self, chance):
        with self._lock:
            files = list(self._sizes.items())
        if not files:
            return
        path, size = chance.choice(files)
        part = chance.choice([(0, size), sorted(chance.randint(0, size) for _ in range(2))])
        try:
            self._check(path, size, *part)
        except FileNotFoundError:
            if path in self._sizes:
                raise

    def read_log(self):
        with self._lock:
            acknowledged = {writer: list(numbers) for writer, numbers in self._appended.items()}
        if acknowledged:
            data = self._dfs.cat_file(LOG)
            earlier, self._log = self._log, data
            check_log(data, acknowledged, earlier)
            self._record.count("reads of the log")

    def audit(self):
        """Reads everything, while nothing writes."""
        for path in sorted({*self._dfs.find(FOLDER), *self._sizes}):
            with self._record.watching(f"audit of {path}"):
                size = (self._sizes | self._in_doubt).get(path)
                require(size is not None, "it was removed or renamed, and is back")
                self._check(path, size)
        self.read_log()

    def _remove(self, path):
        """Read first, so that a removal hides no loss."""
        self._check(path, self._sizes[path])
        with self._lock:
            self._in_doubt[path] = self._sizes.pop(path)
        self._dfs.client.remove([path], recursive=False, skip_trash=True)
        del self._in_doubt[path]
        self._record.count("removals")

    def _check(self, path, size, start=None, end=None):
        wanted = content(path.removesuffix(".draft"), size)[start:end]
        require(self._dfs.cat_file(path, start, end) == wanted, f"{path} has wrong bytes in {start}:{end}")
        self._record.count("reads")
