"""Serves routes over mutual TLS, and checks the caller's role before a handler runs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NoReturn, Self, cast

import grpc
from msgspec import DecodeError, msgpack

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.metrics import rpc as metrics
from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.errors import Refused, Unreachable, pack_error
from kubereduce.rpc.methods import Download, Method, Role, Route
from kubereduce.rpc.threads import ElasticPool
from kubereduce.rpc.wire import ERROR_HEADER, MAX_MESSAGE_BYTES, PATH_PREFIX, SERVER_OPTIONS

log = Log(__name__)


def _unknown_method() -> KubereduceError:
    return KubereduceError("The server does not know this call. Do both sides run the same version?")


class Server(grpc.GenericRpcHandler):
    """`missing` makes the error for a call that has no route."""

    def __init__(
        self,
        listen: str,
        credentials: Credentials,
        routes: Iterable[Route],
        missing: Callable[[], KubereduceError] = _unknown_method,
    ) -> None:
        self._handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {}
        self._missing: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(
            lambda _, context: _abort(context, missing())
        )
        self.add(routes)
        metrics.loaded_certificates(credentials.certificate, credentials.ca)
        threads = cast(ThreadPoolExecutor, ElasticPool("call"))  # gRPC only submits to it
        self._server = grpc.server(threads, [self], options=SERVER_OPTIONS)
        tls = grpc.ssl_server_credentials(
            [(credentials.key, credentials.certificate)], credentials.ca, require_client_auth=True
        )
        try:
            self.port = self._server.add_secure_port(listen, tls)
        except RuntimeError:
            raise KubereduceError(f"Cannot listen on {listen}. Is another server using it?") from None

    def add(self, routes: Iterable[Route]) -> None:
        self._handlers |= {PATH_PREFIX + route.method.name: _handler(route) for route in routes}

    def start(self) -> Self:
        self._server.start()
        return self

    def stop(self, grace: float = 0) -> None:
        self._server.stop(grace).wait()

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        return self._handlers.get(handler_call_details.method, self._missing)


class _Caller:
    def __init__(self, context: grpc.ServicerContext) -> None:
        self._context = context
        (name,) = cast(list[bytes], context.auth_context()["x509_common_name"])
        self.role = Role(name.decode())

    def active(self) -> bool:
        return self._context.is_active()


def _handler(route: Route) -> "grpc.RpcMethodHandler[bytes, bytes]":
    method, decode = route.method, msgpack.Decoder(route.method.request).decode

    @contextmanager
    def answering(context: grpc.ServicerContext) -> Iterator[_Caller]:
        try:
            with metrics.timed_call(method.name):
                caller = _Caller(context)
                if caller.role not in method.roles:
                    raise Refused(f"The role {caller.role} may not call {method.name}.")
                yield caller
        except KubereduceError as error:
            _abort(context, error)
        except Exception as error:
            log.exception("call failed", method=method.name)
            _abort(context, KubereduceError(f"{method.name} failed on the server: {error!r}"))

    def parse(message: bytes) -> object:
        try:
            return decode(message)
        except DecodeError as error:
            raise KubereduceError(f"A bad request for {method.name}: {error}") from None

    def call(message: bytes, context: grpc.ServicerContext) -> bytes:
        with answering(context) as caller:
            reply = msgpack.encode(route.handler(parse(message), caller))
            if len(reply) > MAX_MESSAGE_BYTES:
                raise KubereduceError(f"The reply to {method.name} is over {MAX_MESSAGE_BYTES >> 20} MiB.")
            return reply

    def download(message: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        with answering(context) as caller:
            yield from route.handler(parse(message), caller)

    def upload(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        with answering(context) as caller:
            blocks = _until_end_mark(messages)
            return msgpack.encode(route.handler(parse(next(blocks, b"")), blocks, caller))

    if isinstance(method, Method):
        return grpc.unary_unary_rpc_method_handler(call)
    if isinstance(method, Download):
        return grpc.unary_stream_rpc_method_handler(download)
    return grpc.stream_unary_rpc_method_handler(upload)


def _until_end_mark(messages: Iterator[bytes]) -> Iterator[bytes]:
    """gRPC can show a broken stream as one that ended, so a whole upload ends with an empty message."""
    try:
        for message in messages:
            if not message:
                return
            yield message
    except grpc.RpcError:
        pass
    raise Unreachable("The sender went away in the middle of an upload.")


def _abort(context: grpc.ServicerContext, error: KubereduceError) -> NoReturn:
    context.set_trailing_metadata(((ERROR_HEADER, msgpack.encode(pack_error(error))),))
    refused = isinstance(error, Refused)
    context.abort(grpc.StatusCode.PERMISSION_DENIED if refused else grpc.StatusCode.ABORTED, "")
