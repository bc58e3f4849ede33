"""Between NumPy and Arrow without copies, and without the import of pandas that `pa.array` makes."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Offsets: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


def integers(values: Offsets) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


def binaries(data: bytes | memoryview, bounds: Offsets) -> pa.Array:
    return strings(data, bounds).view(pa.large_binary())


def literal(data: bytes) -> pa.Scalar:
    return binaries(data, np.array([0, len(data)]))[0]


def mask(flags: pa.Array) -> Mask:
    """Of booleans with no nulls."""
    if not len(flags):
        return np.zeros(0, np.bool_)
    bits = np.unpackbits(np.frombuffer(flags.buffers()[1], np.uint8), bitorder="little")
    return bits[flags.offset : flags.offset + len(flags)].view(np.bool_)


def contents(values: pa.Array) -> pa.Buffer:
    """The bytes of a large binary array, end to end."""
    if not len(values):
        return pa.py_buffer(b"")
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
    return data[int(bounds[0]) : int(bounds[-1])]


def strings(data: bytes | memoryview, bounds: Offsets) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(bounds)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)


def bounds_of(lengths: Offsets) -> Offsets:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def flags(values: Mask) -> pa.Array:
    bits = pa.py_buffer(np.packbits(values, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
