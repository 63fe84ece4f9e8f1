"""One monitor's reports and advice, on their way to the broker.

Text is never kept for each asset: it would be several times the size of its figures. What may be
needed again is written again, for the API, for a new connection, and for a link that was far behind.
While it is, an asset is only marked as *owed* its newest report or advice.
"""

import struct
from array import array
from functools import lru_cache
from time import time_ns

import numpy as np
from numpy.typing import NDArray

from beliefd.monitor.monitor import Monitor, Outcome
from beliefd.monitor.reports import Reporter
from beliefd.readings.times import NO_TIME
from beliefd.service.link import Link, Outgoing
from beliefd.service.metrics import Meters
from beliefd.telemetry.topics import OWN_PREFIX, as_level

_REPORT, _ADVICE = 1, 2  # bits
_PORTION = 1024  # assets


@lru_cache(maxsize=1 << 14)
def _ending(microseconds: int) -> bytes:
    return b',"latency_ms":%.3f}' % (max(microseconds, 0) / 1000)


class Outbox:
    def __init__(self, monitor: Monitor, link: Link, meters: Meters) -> None:
        self._monitor, self._link, self._meters = monitor, link, meters
        self._reporter = Reporter(monitor)
        figures = monitor.assessment.advice
        self._packing = struct.Struct(f"2q{figures.stop - figures.start}d")  # of `Reporter.advice_figures`
        self._prefix, self._next_owed = f"{OWN_PREFIX}{monitor.name}/", 0
        # By asset number:
        self._levels: list[str] = []  # its name in a topic, which is mostly the very same text
        self._latencies = array("q")  # of its latest report, in µs
        self._advice = bytearray()
        self._owed = bytearray()
        self._reasons: dict[int, bytes] = {}  # for advice that calls for action
        link.debtors.append(self)

    def publish(self, outcome: Outcome) -> None:
        """Every line in this loop runs once per message."""
        prefix, levels, latencies, link = self._prefix, self._levels, self._latencies, self._link
        if len(levels) < len(self._monitor.assets):
            self._make_room()
        send, timed, far_behind = link.publish, self._meters.latency.observe, link.is_far_behind
        explained: set[int] | None = None
        for index, (report, asset, arrival, troubled, new_advice) in enumerate(self._reporter.reports(outcome)):
            if arrival == NO_TIME:
                report += b"}"
            else:
                timed(latency := time_ns() - arrival * 1000)
                latencies[asset] = latency = latency // 1000
                report += _ending(latency)
            if far_behind:
                link.merged += self._owed[asset] & _REPORT
                self._owed[asset] |= _REPORT
            else:
                send(f"{prefix}{levels[asset]}/report", report)
            if new_advice:
                explained = self._monitor.to_explain(outcome) if explained is None else explained
                self._advise(asset, outcome, index, far_behind, index in explained)
            if troubled:
                self._meters.conflicts += bool(outcome.conflict[index].any())

    def latest_report(self, name: str) -> bytes | None:
        asset = self._reported(name)
        return None if asset is None else self._latest_reports(np.array([asset]))[0]

    def explained_advice(self, name: str) -> bytes | None:
        """The advice as it now stands, with its reasons."""
        if (asset := self._reported(name)) is None or not self._monitor.model.decisions:
            return None
        latest = self._monitor.latest(np.array([asset]))
        return self._reporter.advice(latest, 0, self._reporter.why(latest.updates[0]))

    def owe_retained(self) -> None:
        if self._monitor.model.decisions:
            np.frombuffer(self._owed, np.uint8)[np.flatnonzero(self._monitor.advised)] |= _ADVICE

    def pay(self) -> list[Outgoing]:
        """The assets take turns, so that a busy one cannot keep the others waiting."""
        owed = np.frombuffer(self._owed, np.uint8)
        assets = np.flatnonzero(owed)
        assets = np.roll(assets, -np.searchsorted(assets, self._next_owed))[:_PORTION]
        if not len(assets):
            return []
        reported, advised = (assets[owed[assets] & kind > 0] for kind in (_REPORT, _ADVICE))
        owed[assets], self._next_owed = 0, assets[-1] + 1
        reports = zip(reported.tolist(), self._latest_reports(reported), strict=True)
        messages = [(f"{self._prefix}{self._levels[asset]}/report", report, False) for asset, report in reports]
        return messages + [self._latest_advice(asset) for asset in advised.tolist()]

    def write_off(self) -> None:
        self._owed = bytearray(len(self._owed))

    def _reported(self, name: str) -> int | None:
        asset = self._monitor.assets.get(name)
        return asset if asset is not None and self._monitor.advised[asset] else None

    def _make_room(self) -> None:
        names = self._monitor.assets.names[len(self._levels) :]
        self._levels += map(as_level, names)
        self._latencies.extend([0] * len(names))
        self._advice += bytes(len(names) * self._packing.size)
        self._owed += bytes(len(names))

    def _advise(self, asset: int, outcome: Outcome, index: int, far_behind: bool, explains: bool) -> None:
        """Unlike a report, advice that is still owed goes out before its successor, for as long as there is room."""
        link, update = self._link, outcome.updates[index]
        if self._owed[asset] & _ADVICE:
            if link.is_full:
                link.merged += 1
            else:
                link.publish(*self._latest_advice(asset))
        self._packing.pack_into(
            self._advice, asset * self._packing.size, *self._reporter.advice_figures(outcome, index)
        )
        self._reasons[asset] = (
            self._reporter.why(self._monitor.latest(np.array([asset])).updates[0]) if explains else b""
        )
        if far_behind:
            self._owed[asset] |= _ADVICE
        else:
            self._owed[asset] &= ~_ADVICE
            link.publish(*self._latest_advice(asset))
        if not (update["advice"] or update["acts_later"]):
            self._reasons.pop(asset, None)

    def _latest_advice(self, asset: int) -> Outgoing:
        figures = self._packing.unpack_from(self._advice, asset * self._packing.size)
        advice = self._reporter.advice_from(asset, self._reasons.get(asset, b""), *figures)
        return f"{self._prefix}{self._levels[asset]}/advice", advice, True

    def _latest_reports(self, assets: NDArray[np.int64]) -> list[bytes]:
        return [
            report + (b"}" if arrival == NO_TIME else _ending(self._latencies[asset]))
            for report, asset, arrival, _, _ in self._reporter.reports(self._monitor.latest(assets))
        ]
