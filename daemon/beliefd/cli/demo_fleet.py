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
_FRAMES_PER_SECOND = 4  # each is one slice of the model, so the pumps' time runs fast
# A stamp later than its arrival would be taken at arrival, so the pumps' clock starts well behind ours.
# That makes no pump stale, which goes by when its messages arrive.
_HEAD_START = 365 * 86_400  # seconds
_STATES = ("health", "probe")
# Real pumps take weeks to wear, so the demo breaks them by the clock: (second, pump, variable, state).
_FAULTS = [
    (3, "p2", "health", "worn"),
    (8, "p4", "probe", "broken"),
    (18, "p5", "health", "worn"),
    (28, "p4", "probe", "working"),
    (36, "p1", "probe", "broken"),
    (50, "p6", "health", "worn"),
]


class Demo:
    def __init__(self) -> None:
        model = json.dumps(str(SHIPPED / "pump.yaml"))
        text = _CONFIG.format(broker=free_port(), http=free_port(), topic=_TOPIC, model=model)
        self._config = read_config(Document(text, "demo"))
        self._model = self._config.monitors[0].model
        assert isinstance(self._model.step, int)
        self._step = self._model.step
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
            start, first = time.monotonic(), int(time.time() - _HEAD_START) * SECOND // self._step
            with Live(console=self._console, auto_refresh=False) as live:
                for frame in itertools.count():
                    second, stamp = frame / _FRAMES_PER_SECOND, (first + frame) * self._step
                    # After days, when the head start is used up, it goes on in real time.
                    await asyncio.sleep(max(start + second - time.monotonic(), stamp / SECOND - time.time()))
                    self._break_pumps(second)
                    await feed.publish(self._sampler.draw(1).tolist(), stamp)
                    await asyncio.sleep(0.5 / _FRAMES_PER_SECOND)  # for the reports
                    live.update(self._view(second), refresh=True)
                    if not self._console.is_terminal and second % 5 == 0:  # where `Live` shows only the end
                        self._console.print(self._view(second), "")

    def _receive(self, message: Message) -> None:
        report = json.loads(message.payload)
        self._reports[report["asset"]] = report

    def _break_pumps(self, second: float) -> None:
        for when, pump, name, state in _FAULTS:
            if when == second:
                index = self._model.variables[name].states.index(state)
                self._sampler.state[_PUMPS.index(pump), self._sampler.names.index(name)] = index

    def _view(self, second: float) -> Group:
        variables, reports = self._model.variables, self._reports
        rows = {
            pump: dict(zip(self._sampler.names, row, strict=True))
            for pump, row in zip(_PUMPS, self._sampler.state, strict=True)
        }
        faults = {
            pump: [f"{name} {variables[name].states[int(row[name])]}" for name in _STATES if row[name]]
            for pump, row in rows.items()
        }
        columns = {
            "real fault": {pump: ", ".join(found).replace("health ", "") or "none" for pump, found in faults.items()},
            "reads": {pump: f"{row['thermometer']:3.0f} °C" for pump, row in rows.items()},
            "believed": {pump: f"{r['belief']['temperature']['mean']:.1f} °C" for pump, r in reports.items()},
        }
        table = fleet_table(
            [reports[pump] for pump in _PUMPS if pump in reports], dict.fromkeys(_STATES, True), columns
        )
        latency = max((report.get("latency_ms", 0) for report in reports.values()), default=0)
        assert self._config.http
        return Group(
            Text(f"beliefd demo, {second:.0f} s. The daemon sees only the readings. Ctrl-C ends it.", "bold"),
            Text(f"Time is sped up {_FRAMES_PER_SECOND * self._step // SECOND} times."),
            table,
            Text(f"latency  {latency:.2f} ms at most, from a message to its report"),
            Text(f"broker   {self._config.broker}, topics beliefd/#"),
            Text("metrics  http://{}:{}/metrics".format(*self._config.http)),
        )
