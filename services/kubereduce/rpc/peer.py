"""Calls to one server: a single try each, with a deadline, that fails with one of our own errors."""

from collections.abc import Generator, Iterable, Iterator

import grpc
from msgspec import msgpack

from kubereduce.errors import KubereduceError
from kubereduce.names import split_address
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Unreachable, WireError, unpack_error
from kubereduce.rpc.methods import Download, Method, Reply, Request, Role, Upload
from kubereduce.rpc.wire import DIRECT_OPTIONS, ERROR_HEADER, MAX_MESSAGE_BYTES, PATH_PREFIX, TUNNEL_OPTIONS

CALL_SECONDS = 30.0
STREAM_SECONDS = 3600.0


class Peer:
    """The server at `address`, which must prove that it has `role`. `tunnel` is dialled in its place."""

    def __init__(self, address: str, role: Role, credentials: Credentials, tunnel: str | None = None) -> None:
        pod, target = split_address(address)
        self.address = address
        self._name = pod or target
        self._channel = grpc.secure_channel(
            tunnel or target,
            grpc.ssl_channel_credentials(credentials.ca, credentials.key, credentials.certificate),
            [*(TUNNEL_OPTIONS if tunnel else DIRECT_OPTIONS), ("grpc.ssl_target_name_override", role.host)],
        )

    def call(self, method: Method[Request, Reply], request: Request, timeout: float = CALL_SECONDS) -> Reply:
        message = _encode(method.name, request)
        try:
            reply: bytes = self._channel.unary_unary(PATH_PREFIX + method.name)(message, timeout)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        return msgpack.decode(reply, type=method.reply)

    def download(
        self, method: Download[Request], request: Request, timeout: float = STREAM_SECONDS
    ) -> Generator[bytes, None, None]:
        message = _encode(method.name, request)
        stream = self._channel.unary_stream(PATH_PREFIX + method.name)(message, timeout)
        try:
            yield from stream
        except grpc.RpcError as error:
            raise self._explain(error) from None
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
            reply: bytes = self._channel.stream_unary(PATH_PREFIX + method.name)(messages(), timeout)
        except grpc.RpcError as error:
            raise (failures[0] if failures else self._explain(error)) from None
        if failures:
            raise failures[0]
        return msgpack.decode(reply, type=method.reply)

    def close(self) -> None:
        self._channel.close()

    def _explain(self, error: grpc.RpcError) -> KubereduceError:
        for key, value in error.trailing_metadata() or ():
            if key == ERROR_HEADER and isinstance(value, bytes):
                return unpack_error(msgpack.decode(value, type=WireError))
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return Unreachable(f"{self._name} did not answer in time.")
        cause = (error.details() or error.code().name).rpartition("last error: ")[2]
        return Unreachable(f"Cannot reach {self._name}: {cause}")


def _encode(name: str, request: object) -> bytes:
    message = msgpack.encode(request)
    if len(message) > MAX_MESSAGE_BYTES:
        raise KubereduceError(f"The request for {name} is over {MAX_MESSAGE_BYTES >> 20} MiB.")
    return message
