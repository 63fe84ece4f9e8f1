"""The connection to the broker. No other module knows the MQTT client.

Each connection gets a new client, which subscribes again and publishes the retained messages again,
so a broker may forget everything when it restarts.
"""

import asyncio
import contextlib
import logging
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

from mqttium import MQTTProtocolVersion
from mqttium.api import AsyncClient, Properties, PublishMessage, PublishReceipt
from mqttium.errors import (
    ConnectError,
    ConnectRefusedError,
    FlowControlError,
    MalformedPacketError,
    MQTTError,
    NotConnectedError,
    PublishRejectedError,
    SubscribeError,
)

from beliefd.service.addresses import Broker
from beliefd.service.throttle import Throttle

log = logging.getLogger(__name__)

_FIRST_DELAY, _LONGEST_DELAY = 0.1, 5.0
_TIMEOUT, _SHORT_TIMEOUT = 10.0, 3.0
_SESSION_SECONDS = 24 * 3600
_FAR_BEHIND, _FULL = 10_000, 1_000_000  # messages waiting
_WRONG_VERSION = (0x01, 0x84)
_REASONS = dict.fromkeys((0x04, 0x05, 0x86), "it refused the username or the password") | {
    0x87: "it refused the username or the password, or this client",
    0x8E: 'another client has the same "client_id"',
    0x9A: "it does not keep retained messages, which beliefd needs",
    0x9B: "it does not offer QoS 1, which beliefd needs",
}


class Message(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> bytes: ...
    @property
    def retain(self) -> bool: ...
    @property
    def dup(self) -> bool: ...
    @property
    def mid(self) -> int | None: ...


Outgoing = tuple[str, bytes, bool]  # the arguments of `Link.publish`


class Debtor(Protocol):
    """Has messages for the broker, which it writes only when the link is ready for them."""

    def owe_retained(self) -> None:
        """The connection is new: the newest retained message of every topic is owed."""

    def pay(self) -> list[Outgoing]:
        """The next few of the messages that are owed, if there are any."""

    def write_off(self) -> None:
        """The connection is lost: nothing is owed."""


class Link:
    """Stays connected for as long as `run` runs. With a `status` topic, it also keeps its session."""

    def __init__(self, broker: Broker, client_id: str, status: str | None = None) -> None:
        self.broker, self._client_id, self._status = broker, client_id, status
        self._lasting = bool(status) and not broker.embedded
        self._tries_mqtt_5, self._owes_good_news = self._lasting, True
        self.ready = asyncio.Event()  # connected and subscribed
        self.tried = asyncio.Event()  # the first attempt is over, whatever came of it
        self.problem = "not connected yet"
        self.connections = self.merged = self.refused = 0
        self.debtors: list[Debtor] = []
        self.is_far_behind = False  # then debtors should owe their messages, until all of them are paid
        self._client: AsyncClient | None = None
        self._waiting: deque[Outgoing] = deque()
        self._wake = asyncio.Event()
        self._last_receipt: PublishReceipt | None = None
        self._lost_because: BaseException | None = None
        self._throttle = Throttle(log)

    async def run(self, filters: Iterable[str] = (), on_message: Callable[[Message], None] | None = None) -> None:
        delay, clock = _FIRST_DELAY, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                await self._serve(list(filters), on_message)
            except (MQTTError, OSError) as error:
                self.problem = _explain(error)
                if self._status:
                    told = self._throttle.warn(self.problem, "broker %s: %s. Trying again.", self.broker, self.problem)
                    self._owes_good_news |= told
            self.tried.set()
            delay = _FIRST_DELAY if clock() - began > 2 * _TIMEOUT else min(2 * delay, _LONGEST_DELAY)
            await asyncio.sleep(delay * random.uniform(0.5, 1))

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _FULL

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """At QoS 0, or retained at QoS 1. Without a connection it is dropped."""
        if self._client is None:
            return
        try:
            if not self._waiting:
                receipt = self._client.publish_nowait(topic, payload, qos=1 if retain else 0, retain=retain)
                if retain:
                    receipt.add_done_callback(partial(self._check, topic))
                return
        except (FlowControlError, NotConnectedError):
            pass
        except MQTTError as error:
            self._refused(topic, error)
            return
        self._waiting.append((topic, payload, retain))
        self.is_far_behind |= len(self._waiting) >= _FAR_BEHIND
        self._wake.set()

    async def send(self, topic: str, payload: bytes) -> None:
        """At QoS 1, waiting for room. Raises `ConnectionError` if there is no connection."""
        with self._or_lost() as client:
            self._last_receipt = await client.publish(topic, payload, qos=1)

    async def confirmed(self) -> None:
        """Wait until the broker has all that was sent. Raises `ConnectionError` if it never will."""
        with self._or_lost():
            if self._last_receipt:
                await self._last_receipt.wait()

    @contextlib.contextmanager
    def _or_lost(self) -> Iterator[AsyncClient]:
        with contextlib.suppress(MQTTError):
            if self._client:
                yield self._client
                return
        raise ConnectionError(f"broker {self.broker}: the connection was lost")

    def _on_disconnect(self, client: AsyncClient, error: BaseException | None) -> None:
        if client is self._client:
            self._lost_because = error
            self._wake.set()

    def _check(self, topic: str, receipt: PublishReceipt) -> None:
        if isinstance(error := receipt.exception(), PublishRejectedError):
            self._refused(topic, error)

    def _refused(self, topic: str, error: MQTTError) -> None:
        self.refused += 1
        self._throttle.warn("publish", "broker %s: cannot publish to %.200s: %s", self.broker, topic, _explain(error))

    async def _serve(self, filters: list[str], on_message: Callable[[Message], None] | None) -> None:
        """One connection, until it fails or is cancelled."""
        try:
            client, version = await self._connect(on_message)
            if filters:
                await client.subscribe(filters, qos=1)
            if self._status:
                self.publish(self._status, b"online", retain=True)
            for debtor in self.debtors:
                debtor.owe_retained()
            self.connections += 1
            self.ready.set()
            self.tried.set()
            # Once after each failure that was logged, so that the log never ends on an outdated one.
            if self._owes_good_news:
                log.info("connected to %s with MQTT %s", self.broker, version)
            self._owes_good_news = False
            while client.is_connected:
                self._wake.clear()
                await self._flush(client)
                await self._wake.wait()
            raise ConnectionError("the connection was lost")
        except (MQTTError, OSError):
            await asyncio.sleep(_FIRST_DELAY)  # a call may fail before the client has said why the connection went
            cause = self._lost_because
            if isinstance(cause, MalformedPacketError) and self._tries_mqtt_5:
                # The session would deliver that message again for ever. MQTT 3.1.1 has no properties to spoil.
                log.warning("a message has bad MQTT 5 properties (%s), so going on with MQTT 3.1.1", cause)
                self._tries_mqtt_5 = False
            if isinstance(cause, MQTTError | OSError):
                raise cause from None
            raise
        finally:
            self.ready.clear()
            await self._leave()

    async def _flush(self, client: AsyncClient) -> None:
        while client.is_connected:
            for debtor in self.debtors:
                self._waiting += debtor.pay()
            if not self._waiting:
                self.is_far_behind = False
                return
            for _ in range(len(self._waiting)):
                # Each stays on the list until it is out, so that no report can overtake it.
                topic, payload, retain = self._waiting[0]
                try:
                    sent = await client.publish(topic, payload, qos=int(retain), retain=retain)
                    sent.add_done_callback(partial(self._check, topic))
                except MQTTError as error:
                    if not client.is_connected:
                        return
                    self._refused(topic, error)
                self._waiting.popleft()
            await asyncio.sleep(0)  # or a client with room would keep the ticks waiting

    async def _leave(self) -> None:
        client, self._client, self.is_far_behind = self._client, None, False
        if client is None:
            return
        with contextlib.suppress(MQTTError, OSError):
            async with asyncio.timeout(_SHORT_TIMEOUT):
                if client.is_connected and self._status:
                    await self._flush(client)
                    await (await client.publish(self._status, b"offline", qos=1, retain=True)).wait()
        self._waiting.clear()
        for debtor in self.debtors:
            debtor.write_off()
        await client.disconnect()

    async def _connect(self, on_message: Callable[[Message], None] | None) -> tuple[AsyncClient, str]:
        """A lasting session is best had with MQTT 5. Some brokers that lack it refuse, and some just stay silent."""
        if self._tries_mqtt_5:
            try:
                return await self._connect_with(MQTTProtocolVersion.MQTTv5, _SHORT_TIMEOUT, on_message), "5"
            except (MQTTError, OSError) as error:
                refused = isinstance(error, ConnectRefusedError) and error.reason_code not in _WRONG_VERSION
                if refused or isinstance(error, ConnectError):
                    raise
        return await self._connect_with(MQTTProtocolVersion.MQTTv311, _TIMEOUT, on_message), "3.1.1"

    async def _connect_with(
        self, version: MQTTProtocolVersion, timeout: float, on_message: Callable[[Message], None] | None
    ) -> AsyncClient:
        broker, expiry = self.broker, Properties({"session_expiry_interval": _SESSION_SECONDS})
        # Set before it connects, because a session's backlog comes in right behind the broker's answer.
        self._client = client = AsyncClient(
            self._client_id,
            protocol=version,
            clean_start=not self._lasting,
            connect_properties=expiry if version is MQTTProtocolVersion.MQTTv5 else None,
            keepalive=20,
            username=broker.username,
            password=broker.password,
            will=PublishMessage(self._status, b"offline", qos=1, retain=True) if self._status else None,
            max_inbound_inflight=65535,  # mosquitto 2.0.11 overruns any smaller Receive Maximum
            max_write_queue_bytes=8 << 20,
            message_delivery="callback",
            connect_timeout=timeout,
            subscribe_timeout=_TIMEOUT,
        )
        client.on_message = on_message
        client.on_disconnect, self._lost_because = partial(self._on_disconnect, client), None
        secure = broker.scheme in ("mqtts", "wss") or None
        if broker.scheme in ("ws", "wss"):
            await client.connect_ws(str(broker), ssl=secure)
        else:
            await client.connect(broker.host, broker.port, ssl=secure)
        return client


def _explain(error: BaseException) -> str:
    if isinstance(error, PublishRejectedError) and error.reason_code == 0x87:
        return "this user may not write there"
    if reason := _REASONS.get(getattr(error, "reason_code", 0)):
        return reason
    if isinstance(error, SubscribeError):
        return f"it refused a subscription ({error})"
    return str(error) or type(error).__name__
