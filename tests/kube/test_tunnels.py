"""Port-forwards, against a server that speaks the API server's websocket protocol."""

import asyncio
import gc
from contextlib import closing

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from kubernetes.client import Configuration

from kubereduce.kube.session import Session
from kubereduce.kube.tunnels import PortForwards

PORT, ADDRESS = b"\x58\x1b", "pod@10.0.0.1:7000"


def test_a_forward_that_breaks_says_why_and_is_closed_in_silence(caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    async def story():
        last_message = asyncio.get_running_loop().create_future()

        async def pod(request):
            websocket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
            await websocket.prepare(request)
            await websocket.send_bytes(b"\0" + PORT + (await websocket.receive_bytes())[1:].upper())
            await websocket.send_bytes(b"\1" + PORT + b"connection refused")
            last_message.set_result((await websocket.receive()).type)
            return websocket

        async with RawTestServer(pod) as server:
            settings = Configuration(f"http://127.0.0.1:{server.port}")
            api = Session(settings, in_pod=False)
            with closing(PortForwards(api, "space")) as forwards:
                reader, writer = await asyncio.open_unix_connection(
                    forwards.target(ADDRESS).removeprefix("unix:")
                )
                with closing(writer):
                    writer.write(b"hello")
                    assert await reader.read() == b"HELLO"
                assert "connection refused" in str(forwards.problem(ADDRESS))
                assert await asyncio.wait_for(last_message, 60) is web.WSMsgType.CLOSE

    asyncio.run(story())
    gc.collect()
    assert "Unclosed connection" not in caplog.text
