"""A small broker inside the process, for the demo and a first try. It is slow to import."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import amqtt.broker

from beliefd.service.addresses import LOOPBACK

_SHUTDOWN_SECONDS = 3


class _Broker(amqtt.broker.Broker):  # type: ignore[misc]
    def __init__(self, port: int) -> None:
        listener = {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        super().__init__({"listeners": {"default": listener}, "plugins": plugins})
        self._writers: set[asyncio.StreamWriter] = set()

    async def stream_connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, **named: Any) -> None:
        self._writers.add(writer)
        try:
            await super().stream_connected(reader, writer, **named)
        except asyncio.CancelledError:
            pass  # asyncio would print it
        finally:
            self._writers.discard(writer)

    async def _client_message_loop(self, session: Any, handler: Any) -> None:
        """amqtt drops the messages that it has acknowledged but not passed on when their sender leaves."""
        wait_disconnect = handler.wait_disconnect

        async def wait_until_passed_on() -> Any:
            farewell = await wait_disconnect()
            while not session.delivered_message_queue.empty():
                await asyncio.sleep(0.001)
            await asyncio.sleep(0.001)
            return farewell

        handler.wait_disconnect = wait_until_passed_on
        await super()._client_message_loop(session, handler)

    async def shutdown(self) -> None:
        """amqtt would wait for ever for a client that has connected and said nothing."""
        for writer in self._writers:
            writer.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(super().shutdown(), _SHUTDOWN_SECONDS)


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[None]:
    """MQTT 3.1.1 on loopback, without a login."""
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise OSError(f'the embedded broker cannot have port {port}. Choose another, as in "embedded:1884"') from None
    broker = _Broker(port)
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()
