"""The demo: an embedded broker, simulated pumps, the real daemon, and a table fed by its reports."""

import asyncio
import itertools
import json
import time
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from beliefd.cli.signals import stop_on_signals
from beliefd.cli.tables import fleet_table
from beliefd.files.document import Document
from beliefd.inference.sampling import Sampler
from beliefd.model.load import SHIPPED
from beliefd.network.lower import lower
from beliefd.readings.times import SECOND
from beliefd.service.addresses import free_port
from beliefd.service.config import read_config
from beliefd.service.daemon import Daemon
from beliefd.service.feed import Feed, visiting
from beliefd.service.link import Message

_TOPIC = "plant/{asset}/telemetry"
_CONFIG = """
broker: embedded:{broker}
http: 127.0.0.1:{http}
monitors:
  pump:
    model: {model}
    inputs:
      - {{topic: "{topic}", time: time}}
"""
_PUMPS = [f"p{number}" for number in range(1, 7)]
# Real pumps take weeks to wear, so the demo breaks them by the clock: (second, pump, variable, state).
_FAULTS = [
    (3, "p2", "health", "worn"),
    (8, "p4", "probe", "broken"),
    (16, "p5", "health", "failed"),
    (35, "p2", "health", "failed"),
    (50, "p6", "health", "worn"),
]


class Demo:
    def __init__(self) -> None:
        model = json.dumps(str(SHIPPED / "pump.yaml"))
        text = _CONFIG.format(broker=free_port(), http=free_port(), topic=_TOPIC, model=model)
        self._config = read_config(Document(text, "demo"))
        self._model = self._config.monitors[0].model
        self._daemon = Daemon(self._config)
        self._sampler = Sampler(lower(self._model), len(_PUMPS), seed=1)
        self._sampler.draw(1)
        self._reports: dict[str, Any] = {}
        self._console = Console()

    async def run(self, seconds: float | None) -> None:
        stop, finished = stop_on_signals(), asyncio.Event()
        daemon = asyncio.create_task(self._daemon.run(finished))
        show = asyncio.create_task(self._show())
        stopped = asyncio.create_task(stop.wait())
        await asyncio.wait([daemon, show, stopped], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for task in (show, stopped):
            task.cancel()
        await asyncio.wait([show])
        finished.set()
        await daemon
        if not show.cancelled():
            show.result()

    async def _show(self) -> None:
        await self._daemon.link.ready.wait()
        async with visiting(self._config.broker, ["beliefd/pump/+/report"], self._receive) as link:
            feed = Feed(link, self._model, _TOPIC, _PUMPS, self._model.reading_names)
            start = int(time.time())
            with Live(console=self._console, auto_refresh=False) as live:
                for second in itertools.count():
                    await asyncio.sleep(start + second - time.time())
                    self._break_pumps(second)
                    await feed.publish(self._sampler.draw(1).tolist(), (start + second) * SECOND)
                    await asyncio.sleep(0.2)
                    live.update(self._view(second), refresh=True)
                    if not self._console.is_terminal and second % 5 == 0:  # where `Live` shows only the end
                        self._console.print(self._view(second), "")

    def _receive(self, message: Message) -> None:
        report = json.loads(message.payload)
        self._reports[report["asset"]] = report

    def _break_pumps(self, second: int) -> None:
        for when, pump, name, state in _FAULTS:
            if when == second:
                index = self._model.variables[name].states.index(state)
                self._sampler.state[_PUMPS.index(pump), self._sampler.names.index(name)] = index

    def _view(self, second: int) -> Group:
        variables, reports = self._model.variables, self._reports
        rows = {
            pump: dict(zip(self._sampler.names, row, strict=True))
            for pump, row in zip(_PUMPS, self._sampler.state, strict=True)
        }
        faults = {
            pump: [f"{name} {variables[name].states[int(row[name])]}" for name in self._model.publish if row[name]]
            for pump, row in rows.items()
        }
        columns = {
            "real fault": {pump: ", ".join(found).replace("health ", "") or "none" for pump, found in faults.items()},
            "mm/s": {pump: f"{row['vibration']:.1f}" for pump, row in rows.items()},
            "°C": {pump: f"{row['thermometer']:.0f}" for pump, row in rows.items()},
        }
        table = fleet_table(
            [reports[pump] for pump in _PUMPS if pump in reports], dict.fromkeys(self._model.publish, True), columns
        )
        latency = max((report.get("latency_ms", 0) for report in reports.values()), default=0)
        assert self._config.http
        return Group(
            Text(f"beliefd demo, {second} s. The daemon sees only the readings. Ctrl-C ends it.", "bold"),
            table,
            Text(f"latency  {latency:.2f} ms at most, from a message to its report"),
            Text(f"broker   {self._config.broker}, topics beliefd/#"),
            Text("metrics  http://{}:{}/metrics".format(*self._config.http)),
        )
