"""Publishes made-up telemetry, as devices would."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec

from beliefd.model.definition import Model
from beliefd.readings.times import format_time
from beliefd.service.addresses import Broker
from beliefd.service.link import Link
from beliefd.telemetry.topics import ASSET, as_level


@asynccontextmanager
async def visiting(broker: Broker, *subscription: Any) -> AsyncIterator[Link]:
    """A link for a short job, given the arguments of `Link.run`. Raises `ConnectionError` if it cannot connect."""
    link = Link(broker, f"beliefd{secrets.token_hex(8)}")
    task = asyncio.create_task(link.run(*subscription))
    try:
        await link.tried.wait()
        if not link.ready.is_set():
            raise ConnectionError(f"broker {broker}: {link.problem}")
        yield link
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class Feed:
    """A JSON object for each asset and slice, with its stamp under "time"."""

    def __init__(self, link: Link, model: Model, topic: str, assets: Sequence[str], names: Sequence[str]) -> None:
        """`names` are the variables to send."""
        self._link = link
        self._topics = [topic.replace(ASSET, as_level(asset)) for asset in assets]
        self._fields = [(name, list(model.variables).index(name), model.variables[name].states) for name in names]

    async def publish(self, rows: Sequence[Sequence[float]], time: int) -> None:
        """`rows` has every variable of the model, for each asset."""
        stamp = format_time(time)
        for topic, row in zip(self._topics, rows, strict=True):
            fields = {
                name: states[int(row[column])] if states else row[column] for name, column, states in self._fields
            }
            await self._link.send(topic, msgspec.json.encode({"time": stamp} | fields))
