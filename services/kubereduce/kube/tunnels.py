"""Reaches pods from a machine that reaches only the API server: a local socket for each, port-forwarded.

The `kubernetes` package's own port-forward hands nothing over while a download keeps coming.
"""

import asyncio
import shutil
import socket
import ssl
import tempfile
import threading
import weakref
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import quote, urlsplit
from urllib.request import proxy_bypass

import aiohttp

from kubereduce.kube.session import Session
from kubereduce.names import display_name, split_address
from kubereduce.rpc.errors import Refused, Unreachable

_PROTOCOL = "v4.channel.k8s.io"  # a message starts with its channel; a channel starts with the port's 2 bytes
_DATA, _ERROR = 0, 1
_READ_BYTES = 256 << 10
_DIAL_SECONDS = 10


class PortForwards:
    """Each connection to a local socket gets a websocket of its own, so one that drops is dialled anew."""

    def __init__(self, api: Session, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._tls = _tls_context(api)
        self._folder = tempfile.mkdtemp(prefix="kubereduce-", dir="/tmp")  # short, and ours alone
        self._remove_folder = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._sockets = 0
        self._problems: dict[str, Unreachable | Refused] = {}
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def target(self, address: str) -> str:
        self._sockets += 1
        path = f"{self._folder}/{self._sockets}"
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        listener.listen()
        asyncio.run_coroutine_threadsafe(self._listen(listener, address), self._loop)
        return f"unix:{path}"

    def problem(self, address: str) -> Unreachable | Refused | None:
        return self._problems.get(address)

    def close(self) -> None:
        if self._remove_folder.alive:
            self._remove_folder()
            self._loop.call_soon_threadsafe(self._closing.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    async def _listen(self, listener: socket.socket, address: str) -> None:
        forward = partial(self._forward, address)
        with closing(await asyncio.start_unix_server(forward, sock=listener, limit=_READ_BYTES)):
            await self._closing.wait()

    async def _forward(
        self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with suppress(asyncio.CancelledError):  # we are closing, and asyncio would log a handler that ends so
            # The local end closes first: the websocket may wait seconds for a server that is gone.
            async with aiohttp.ClientSession() as session, AsyncExitStack() as last:
                with closing(writer):
                    try:
                        websocket = await asyncio.wait_for(self._dial(session, address), _DIAL_SECONDS)
                        last.push_async_callback(websocket.close)
                        self._problems.pop(address, None)
                        await _relay(reader, writer, websocket)
                    except (aiohttp.ClientError, OSError) as error:
                        self._problems[address] = _explain(display_name(address), error)

    async def _dial(self, session: aiohttp.ClientSession, address: str) -> aiohttp.ClientWebSocketResponse:
        pod, target = split_address(address)
        settings = self._api.configuration
        return await session.ws_connect(
            f"{settings.host}/api/v1/namespaces/{self._namespace}/pods/{quote(pod, safe='')}/portforward",
            params={"ports": target.rpartition(":")[2]},
            protocols=[_PROTOCOL],
            headers=await asyncio.to_thread(self._api.headers),  # may run the kubeconfig's login command
            ssl=self._tls,
            server_hostname=settings.tls_server_name,
            proxy=None if proxy_bypass(urlsplit(settings.host).netloc) else settings.proxy,
        )


async def _relay(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, websocket: aiohttp.ClientWebSocketResponse
) -> None:
    async def send() -> None:
        while data := await reader.read(_READ_BYTES):
            await websocket.send_bytes(bytes([_DATA]) + data)

    async def receive() -> None:
        opened: set[int] = set()
        async for message in websocket:
            if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                continue
            channel = message.data[0]
            data = message.data[1 if channel in opened else 3 :]
            opened.add(channel)
            if channel == _ERROR and data:
                raise ConnectionError(data.decode(errors="replace"))
            writer.write(data)
            await writer.drain()

    directions = [asyncio.create_task(send()), asyncio.create_task(receive())]
    try:
        await next(asyncio.as_completed(directions))
    finally:
        for direction in directions:
            direction.cancel()
        await asyncio.gather(*directions, return_exceptions=True)


def _explain(pod: str, error: Exception) -> Unreachable | Refused:
    status = error.status if isinstance(error, aiohttp.WSServerHandshakeError) else None
    if status == HTTPStatus.FORBIDDEN:
        return Refused(
            f"You may not port-forward to {pod}. docs/submit.md lists the rights that a user needs."
        )
    if status == HTTPStatus.NOT_FOUND:
        return Unreachable(f"There is no pod {pod}.")
    if status:
        return Unreachable(
            f"The API server answered {status} to a port-forward to {pod}. Is the pod running?"
        )
    return Unreachable(f"Cannot reach {pod}: {str(error) or 'the port-forward timed out'}")


def _tls_context(api: Session) -> ssl.SSLContext:
    settings = api.configuration
    context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 turns down CAs that kubectl accepts
    if not settings.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if settings.cert_file:
        context.load_cert_chain(settings.cert_file, settings.key_file)
    return context
