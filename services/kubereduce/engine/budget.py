"""How a task process shares out its `--memory`."""

from dataclasses import dataclass

from kubereduce.sizes import GIB, KIB, MIB

_INTERPRETER_BYTES = 112 * MIB  # Python with Arrow and NumPy loaded, and the job's records as objects
_COPIES = 5  # the buffer, its joined copy, a hash table, the result, and what the allocator keeps


@dataclass(frozen=True)
class Budget:
    memory_bytes: int

    @property
    def buffer_bytes(self) -> int:
        """Pairs that are grouped at once."""
        share = max((self.memory_bytes - _INTERPRETER_BYTES) // _COPIES, self.memory_bytes // 32)
        return min(share, GIB)  # row numbers, and the offsets of some Arrow types, have 31 bits

    @property
    def table_bytes(self) -> int:
        """Input that a `@batch` function gets at once."""
        return min(self.buffer_bytes // 8, 4 * MIB)

    @property
    def frame_bytes(self) -> int:
        return min(self.buffer_bytes // 32, 2 * MIB)

    @property
    def objects_bytes(self) -> int:
        """Data that is turned into Python objects at once: little, so that they stay in the CPU's cache."""
        return min(self.buffer_bytes // 32, 256 * KIB)

    @property
    def sorted_frame_bytes(self) -> int:
        """Smaller, since a merge holds two frames of each run."""
        return min(self.frame_bytes // 2, 512 * KIB)

    @property
    def merge_width(self) -> int:
        return min(self.buffer_bytes // (6 * self.sorted_frame_bytes), 64)
