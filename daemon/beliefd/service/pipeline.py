"""One monitor between the broker and the broker: payloads in, a tick, reports and advice out.

Every line in the loops here runs once per message, and together they cost more than the filter.
"""

import asyncio
import logging
import struct
from time import time_ns

from beliefd.monitor.monitor import Dropped, Monitor
from beliefd.readings.columns import Inbox
from beliefd.readings.times import NO_TIME, format_duration
from beliefd.service.link import Link, Message
from beliefd.service.metrics import STAGES, Meters
from beliefd.service.monitor_config import MonitorConfig
from beliefd.service.outbox import Outbox
from beliefd.service.throttle import Throttle
from beliefd.telemetry.payloads import NoReadingError, decoder

log = logging.getLogger(__name__)

_MOST_QUEUED = 1024
# After this long without a tick (ns), a message is probably alone, and waiting for company only adds delay.
_IDLE = 100_000
_MESSAGES_BETWEEN_FOLDS = 4096
_FIRST_FINDING = (
    "%s: a message gave the hidden variable %s, which is believed as a person's finding."
    ' If a device means something else by that key, write "fields: {%s: finding}" on its input.'
)


class Pipeline:
    def __init__(self, config: MonitorConfig, monitor: Monitor, link: Link) -> None:
        self.config, self.monitor = config, monitor
        self.meters = Meters(monitor)
        self.outbox = Outbox(monitor, link, self.meters)
        readings, statements = map(config.model.states_of, (config.model.reading_names, config.settings.statements))
        self._decoders = [decoder(found, readings, statements) for found in config.inputs]
        self._inbox = Inbox(len(readings) + len(statements), _MOST_QUEUED)
        self._throttle = Throttle(log)
        self._unstated = set(statements) - {*config.model.choices, *config.model.outcomes}
        self._unstated -= {name for found in config.inputs for name in (*found.fields, found.variable)}
        self._queue: list[tuple[Message, int, str, int]] = []
        self._scheduled = False
        self._rested_at = self._until_fold = 0
        self._observers = [self.meters.stages[stage].observe for stage in STAGES]

    def receive(self, message: Message, source: int, asset: str, arrival: int) -> None:
        """`arrival` is in ns."""
        self._queue.append((message, source, asset, arrival))
        if len(self._queue) >= _MOST_QUEUED or (not self._scheduled and arrival - self._rested_at > _IDLE):
            self.tick()
        elif not self._scheduled:
            self._schedule()

    def tell_of_findings(self) -> None:
        """Once for each variable, because a device may have a key of that name and mean no such thing."""
        for name, count in self.monitor.statements().items():
            if count and name in self._unstated:
                self._unstated.remove(name)
                log.warning(_FIRST_FINDING, self.monitor.name, name, name)

    def tick_if_due(self) -> None:
        if self.monitor.next_due <= time_ns() // 1000:
            self.tick()

    def tick(self) -> None:
        monitor, (_, decoding, filtering, deciding, publishing) = self.monitor, self._observers
        began, rows = time_ns(), len(self._queue)
        self._decode(began)
        decoded = time_ns()
        monitor.filter(self._inbox.take(), decoded // 1000)
        filtered = time_ns()
        outcome = monitor.decide()
        decided = time_ns()
        self.outbox.publish(outcome)
        self._rested_at = time_ns()
        decoding(decoded - began)
        filtering(filtered - decoded)
        deciding(decided - filtered)
        publishing(self._rested_at - decided)
        self.meters.rows.observe(rows)
        self._until_fold -= rows or 1
        if self._until_fold < 0:
            self._until_fold = _MESSAGES_BETWEEN_FOLDS
            self.meters.fold()
        for dropped in outcome.dropped:
            self._warn_of(dropped)
        if (monitor.is_behind or monitor.next_due <= decoded // 1000) and not self._scheduled:
            self._schedule()

    def _schedule(self) -> None:
        self._scheduled = True
        asyncio.get_running_loop().call_soon(self._scheduled_tick)

    def _scheduled_tick(self) -> None:
        self._scheduled = False
        self.tick()

    def _decode(self, now: int) -> None:
        queue, self._queue = self._queue, []
        decoders, numbers, add = self._decoders, self.monitor.assets, self._inbox.add
        waited, aged = self._observers[0], self.meters.age.observe
        for message, source, asset, arrival in queue:
            waited(now - arrival)
            arrival //= 1000
            payload = message.payload
            try:
                time, index, values, problem = decoders[source](payload, arrival)
                if time != NO_TIME:
                    aged(arrival - time)
                if time != NO_TIME or index != NO_TIME:
                    key = hash((source, message.topic, payload))
                else:  # a redelivery keeps its packet identifier, and QoS 0 has neither
                    key = hash((source, message.topic, payload, message.mid)) if message.mid else 0
                add(values, numbers[asset], source, time, arrival, index, key, message.retain, message.dup)
            except (ValueError, struct.error) as error:
                outcome = "empty" if isinstance(error, NoReadingError) else "invalid"
                self.meters.refused[outcome] += 1
                self._throttle.warn(
                    (source, outcome), "%s: nothing taken from %.200s: %s", self.monitor.name, message.topic, error
                )
                continue
            if problem:
                self.meters.bad_values += 1
                self._throttle.warn(
                    (source, "value"), "%s: a value left out of %.200s: %s", self.monitor.name, message.topic, problem
                )

    def _warn_of(self, dropped: Dropped) -> None:
        clock = ""
        if (offset := dropped.clock_offset) is not None:
            side = "behind" if offset < 0 else "ahead of"
            clock = f" Its stamp is {format_duration(abs(offset))} {side} the daemon's clock."
        message = "%s: a message of %.80s from %s came too late, and was dropped.%s"
        self._throttle.warn((dropped.source, "late"), message, self.monitor.name, dropped.asset, dropped.source, clock)
