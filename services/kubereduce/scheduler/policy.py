"""The scheduler's numbers, and the rules that need nothing but numbers."""

from dataclasses import dataclass
from math import ceil

from kubereduce.sizes import MIB
from kubereduce.spec import MAX_REDUCERS

_LEAST_REDUCER_BYTES = MIB
_MOST_REDUCER_BYTES = 256 * MIB
_MEMORY_PER_INPUT_BYTE = 16
_MANY_REDUCERS = 256


@dataclass(frozen=True)
class Policy:
    node_wait_seconds: float = 3.0  # a worker idles this long before it takes input from its rack
    rack_wait_seconds: float = 1.0  # and this much longer before it takes any
    moved_share: float = 0.03  # of map tasks, which may run away from their input just to even out the end
    rejoin_seconds: float = 15.0  # a new master waits for the workers that hold map output
    system_attempts: int = 8  # of a task that a disk or a server fails
    fetch_attempts: int = 8  # of a map task whose output reducers cannot get
    first_backoff_seconds: float = 0.5
    longest_backoff_seconds: float = 30.0
    backup_after_seconds: float = 1.0  # a younger attempt may only be starting up
    backup_check_seconds: float = 0.25

    def backoff_seconds(self, failures: int) -> float:
        doublings = min(failures - 1, 16)
        return min(self.first_backoff_seconds * (1 << doublings), self.longest_backoff_seconds)

    def deserves_backup(self, elapsed: float, fraction: float, typical: float) -> bool:
        """Whether a fresh attempt, taking the `typical` seconds, would likely finish first."""
        if elapsed < self.backup_after_seconds:
            return False
        if not 0 < fraction < 1:
            return elapsed > 1.5 * typical
        # The second test catches an attempt that hangs when it is nearly done.
        return elapsed * (1 - fraction) / fraction > 1.5 * typical or elapsed > 3 * typical


def default_reducers(input_bytes: int, slots: int, memory_bytes: int) -> int:
    """One for a tiny input, then one a slot, then full waves of them.

    A reducer is fastest when it sorts in memory. But each map task writes a run for each reducer, so past
    a few hundred they grow in size first, and only then in number.
    """
    sorting_in_memory = ceil(input_bytes * _MEMORY_PER_INPUT_BYTE / memory_bytes)
    wanted = max(
        min(sorting_in_memory, max(_MANY_REDUCERS, 4 * slots)), ceil(input_bytes / _MOST_REDUCER_BYTES)
    )
    return max(1, min(ceil(wanted / slots) * slots, ceil(input_bytes / _LEAST_REDUCER_BYTES), MAX_REDUCERS))
