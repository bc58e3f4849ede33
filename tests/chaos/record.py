"""What a run has seen: counts, violations with their evidence, and a line for each event."""

import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager

from kubereduce.dfs.errors import NotReady

_MOST_EVIDENCE = 100


class Violation(Exception):
    """A promise is broken."""


def require(holds, problem):
    if not holds:
        raise Violation(problem)


class Record:
    def __init__(self, folder, describe=str):
        """`describe` gives the state of the cluster, as text."""
        self.folder, self._describe = folder, describe
        self.counts, self.violations = Counter(), Counter()
        self._lock = threading.RLock()

    def say(self, text):
        with self._lock:
            print(time.strftime("%H:%M:%S"), text, flush=True)

    def count(self, what, amount=1):
        with self._lock:
            self.counts[what] += amount

    def violation(self, text, detail=""):
        """One that repeats is only counted."""
        with self._lock:
            self.violations[text] += 1
            number = len(self.violations)
            if self.violations[text] > 1 or number > _MOST_EVIDENCE:
                return
            self.say(f"VIOLATION {number}: {text}")
        try:
            state = self._describe()
        except Exception:
            state = traceback.format_exc()
        (self.folder / f"violation-{number}.txt").write_text(f"{text}\n{detail}\n{state}")

    @contextmanager
    def watching(self, what, may_be_refused=False):
        """Nothing that goes wrong inside ends the run. An outage that says so breaks no promise."""
        try:
            yield
        except Exception as error:
            text = f"{what}: {type(error).__name__}: {' '.join(str(error).split())[:500]}"
            if may_be_refused and isinstance(error, ConnectionError | NotReady):
                self.count("refused in an outage")
                self.say(f"refused {text}")
            else:
                self.violation(text, traceback.format_exc())

    def summary(self):
        lines = [f"{amount:>12,} {what}" for what, amount in sorted(self.counts.items())]
        lines.append(f"{len(self.violations):>12,} violations")
        return "\n".join(lines + [f"{times:>12,} x {text}" for text, times in self.violations.items()])
