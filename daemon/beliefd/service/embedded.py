"""A small broker inside the process, for the demo and a first try."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from beliefd.service.addresses import LOOPBACK


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[None]:
    """MQTT 3.1.1 on loopback, without a login."""
    from amqtt.broker import Broker  # slow to import, and seldom wanted

    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise OSError(
            f'the embedded broker cannot listen on port {port}. Choose another, as in "embedded:1884"'
        ) from None
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()
