"""A few columns as one checksummed run of bytes: the unit of spill files and of `pairs` files."""

import struct
from collections.abc import Sequence
from typing import IO

import google_crc32c
import pyarrow as pa

from kubereduce.columns import Column
from kubereduce.errors import KubereduceError

HEADER = struct.Struct("<QII")  # the body's length, and a CRC32C each of that length and of the body


class DamagedFrame(KubereduceError):
    pass


def write_frame(file: IO[bytes], columns: Sequence[Column]) -> int:
    """Returns the bytes written. The columns have one length, and any types."""
    header, body = encode_frame(columns)
    file.write(header)
    file.write(body)
    return len(header) + len(body)


def encode_frame(columns: Sequence[Column]) -> tuple[bytes, pa.Buffer]:
    batch = pa.RecordBatch.from_arrays(list(columns), [str(i) for i in range(len(columns))])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    body = sink.getvalue()
    return HEADER.pack(len(body), _checksum_of(len(body)), google_crc32c.value(body)), body


def _checksum_of(length: int) -> int:
    checksum: int = google_crc32c.value(length.to_bytes(8))
    return checksum


def read_frame(file: IO[bytes]) -> list[Column]:
    header = file.read(HEADER.size)
    if len(header) < HEADER.size:
        raise DamagedFrame("the file is cut short")
    length, length_checksum, checksum = HEADER.unpack(header)
    if length_checksum != _checksum_of(length):
        raise DamagedFrame("the file is damaged")
    body = file.read(length)
    if len(body) < length or google_crc32c.value(body) != checksum:
        raise DamagedFrame("the file is cut short or damaged")
    return list(pa.ipc.open_stream(body).read_next_batch().columns)
