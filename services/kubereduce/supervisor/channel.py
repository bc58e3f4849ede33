"""What a supervisor and its task process say to each other, as msgpack with a length in front."""

import struct

from msgspec import Struct, msgpack

from kubereduce.scheduler.events import Finished, Progressed
from kubereduce.tasks import JobContext, Task

LENGTH = struct.Struct("<Q")


class Setup(Struct, frozen=True):
    """The first message to a task process."""

    job: JobContext
    folder: str
    working_directory: str
    site: str  # module:Class
    import_paths: list[str]


class Assignment(Struct, frozen=True):
    attempt: str
    task: Task


Report = Progressed | Finished


def pack(message: Setup | Assignment | Report) -> bytes:
    body = msgpack.encode(message)
    return LENGTH.pack(len(body)) + body


def take_message(received: bytearray) -> bytes | None:
    """Removes the first message, if all of it has come."""
    if len(received) < LENGTH.size:
        return None
    end = LENGTH.size + LENGTH.unpack_from(received)[0]
    if len(received) < end:
        return None
    body = bytes(received[LENGTH.size : end])
    del received[:end]
    return body
