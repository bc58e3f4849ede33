"""One step down a chain of servers, the same for the writer and for each server that passes chunks on."""

from collections.abc import Iterable

from kubereduce.rpc.chunks import WRITE, ChainBroken, Write
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Stalled, Unreachable


def send_down(connection: Connection, request: Write, frames: Iterable[bytes]) -> None:
    """Returns once the whole chain has synced."""
    first = request.chain[0]
    try:
        connection.chunkserver(first.address).upload(WRITE, request, frames, hops=len(request.chain))
    except Unreachable as error:
        raise ChainBroken(f"{first.name}: {error}", first.id, isinstance(error, Stalled)) from None
