"""Calls to one server: a single try each, with a deadline, that fails with one of our own errors."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import cast

import grpc
from msgspec import msgpack

from kubereduce.errors import KubereduceError
from kubereduce.names import display_name, split_address
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Unreachable, WireError, unpack_error
from kubereduce.rpc.methods import Download, Method, Reply, Request, Role, Upload
from kubereduce.rpc.wire import ERROR_HEADER, MAX_MESSAGE_BYTES, PATH_PREFIX, channel_options

CALL_SECONDS = 30.0
STREAM_SECONDS = 3600.0


class Peer:
    """The server at `address`, which must prove that it has `role`. `tunnel` is dialled in its place."""

    def __init__(self, address: str, role: Role, credentials: Credentials, tunnel: str | None = None) -> None:
        self.address = address
        self._name = display_name(address)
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

    def download(
        self, method: Download[Request], request: Request, timeout: float = STREAM_SECONDS
    ) -> Generator[bytes, None, None]:
        message = _encode(method.name, request)
        with self._explaining():
            send: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(_path(method.name))
            stream = send(message, timeout)
            try:
                yield from stream
            finally:
                stream.cancel()

    def upload(
        self,
        method: Upload[Request, Reply],
        request: Request,
        blocks: Iterable[bytes],
        timeout: float = STREAM_SECONDS,
    ) -> Reply:
        """`blocks` is read on another thread. If it raises, the upload is broken off and that is raised."""
        failures: list[Exception] = []

        def messages() -> Iterator[bytes]:
            try:
                yield _encode(method.name, request)
                yield from filter(None, blocks)
                yield b""
            except Exception as error:
                failures.append(error)

        try:
            with self._explaining():
                send: grpc.StreamUnaryMultiCallable[bytes, bytes]
                send = self._channel.stream_unary(_path(method.name))
                reply = send(messages(), timeout)
        finally:
            if failures:
                raise failures[0] from None
        return msgpack.decode(reply, type=method.reply)

    def close(self) -> None:
        self._channel.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._explain(error) from None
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
