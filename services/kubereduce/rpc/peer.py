"""Calls to one server: a single try each, with a deadline, that fails with one of our own errors."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import cast

import grpc
from msgspec import msgpack

from kubereduce.errors import KubereduceError
from kubereduce.names import display_name, split_address
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Stalled, Unreachable, WireError, unpack_error
from kubereduce.rpc.methods import Download, Method, Reply, Request, Role, Upload
from kubereduce.rpc.stalls import Watch
from kubereduce.rpc.wire import ERROR_HEADER, MAX_MESSAGE_BYTES, PATH_PREFIX, channel_options

CALL_SECONDS = 30.0
STREAM_SECONDS = 3600.0
STALL_SECONDS = 45.0  # for a stream's next message
_TUNNEL_PATIENCE = 4  # times as long: several streams may share a slow uplink


class Peer:
    """The server at `address`, which must prove that it has `role`. `tunnel` is dialled in its place."""

    def __init__(self, address: str, role: Role, credentials: Credentials, tunnel: str | None = None) -> None:
        self.address = address
        self._name = display_name(address)
        self._called_at = time.monotonic()
        self._patience = _TUNNEL_PATIENCE if tunnel else 1
        self._channel = grpc.secure_channel(
            tunnel or split_address(address)[1],
            grpc.ssl_channel_credentials(credentials.ca, credentials.key, credentials.certificate),
            channel_options(role, tunnelled=tunnel is not None),
        )

    def call(self, method: Method[Request, Reply], request: Request, timeout: float = CALL_SECONDS) -> Reply:
        message = _encode(method.name, request)
        with self._explaining():
            send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(_path(method.name))
            reply = send(message, timeout)
        return msgpack.decode(reply, type=method.reply)

    def download(self, method: Download[Request], request: Request) -> Generator[bytes, None, None]:
        message, watch = _encode(method.name, request), Watch(STALL_SECONDS * self._patience)
        with self._explaining(watch):
            send: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(_path(method.name))
            stream = send(message, STREAM_SECONDS)
            with watch.over(stream.cancel):
                for block in stream:
                    watch.busy()
                    yield block
                    watch.waiting()

    def upload(
        self, method: Upload[Request, Reply], request: Request, blocks: Iterable[bytes], hops: int = 1
    ) -> Reply:
        """`blocks` is read on another thread. If it raises, the upload is broken off and that is raised.

        A chain gets more time for each of its `hops`, so the server that is blamed is the one that hangs.
        """
        failures: list[Exception] = []
        watch = Watch(STALL_SECONDS * self._patience * hops)

        def messages() -> Iterator[bytes]:
            try:
                for message in chain([_encode(method.name, request)], filter(None, blocks), [b""]):
                    watch.waiting()
                    yield message
                    if message:
                        watch.busy()
            except Exception as error:
                failures.append(error)
                watch.waiting()

        try:
            with self._explaining(watch):
                send: grpc.StreamUnaryMultiCallable[bytes, bytes]
                send = self._channel.stream_unary(_path(method.name))
                call = send.future(messages(), STREAM_SECONDS)
                with watch.over(call.cancel):
                    reply = call.result()
        finally:
            if failures:
                raise failures[0] from None
        return msgpack.decode(reply, type=method.reply)

    def is_disused(self) -> bool:
        """For so long that no call can still be under way."""
        return time.monotonic() - self._called_at > 2 * STREAM_SECONDS

    def close(self) -> None:
        self._channel.close()

    @contextmanager
    def _explaining(self, watch: Watch | None = None) -> Iterator[None]:
        self._called_at = time.monotonic()
        try:
            yield
        except (grpc.RpcError, grpc.FutureCancelledError) as error:
            if watch and watch.stalled:
                raise Stalled(f"{self._name} has stopped moving data.") from None
            if isinstance(error, grpc.RpcError):
                raise self._explain(error) from None
            raise Unreachable(f"The call to {self._name} was cancelled.") from None
        except ValueError as error:  # gRPC's word for a channel that another thread has closed
            raise Unreachable(f"Cannot reach {self._name}: {error}") from None

    def _explain(self, error: grpc.RpcError) -> KubereduceError:
        headers = dict(cast(Iterable[tuple[str, bytes]], error.trailing_metadata() or ()))
        if ERROR_HEADER in headers:
            return unpack_error(msgpack.decode(headers[ERROR_HEADER], type=WireError))
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return Unreachable(f"{self._name} did not answer in time.")
        cause = (error.details() or error.code().name).rpartition("last error: ")[2]
        return Unreachable(f"Cannot reach {self._name}: {cause}")


def _path(name: str) -> str:
    return PATH_PREFIX + name


def _encode(name: str, request: object) -> bytes:
    message = msgpack.encode(request)
    if len(message) > MAX_MESSAGE_BYTES:
        raise KubereduceError(f"The request for {name} is over {MAX_MESSAGE_BYTES >> 20} MiB.")
    return message
