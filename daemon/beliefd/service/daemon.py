"""The life of the daemon: start, serve, stop."""

import asyncio
import gc
import logging
from contextlib import AsyncExitStack

from beliefd.monitor.monitor import Monitor
from beliefd.service import http, metrics, systemd
from beliefd.service.config import Config
from beliefd.service.link import Link
from beliefd.service.pipeline import Pipeline
from beliefd.service.router import Router
from beliefd.telemetry.topics import OWN_PREFIX

log = logging.getLogger(__name__)

_TIMER_SECONDS = 0.1


class Daemon:
    def __init__(self, config: Config) -> None:
        """Compiles the monitors, which takes a while the first time."""
        self._config = config
        self.link = Link(config.broker, config.client_id, status=f"{OWN_PREFIX}status")
        self.pipelines: dict[str, Pipeline] = {}
        for found in (found.planned() for found in config.monitors):
            log.info("%s: preparing its filter (the first start compiles it, for up to half a minute)", found.name)
            systemd.notify(f"STATUS=compiling {found.name}")
            for warning in found.warnings():
                log.warning("%s: %s", found.name, warning)
            self.pipelines[found.name] = Pipeline(found, Monitor(found.name, found.model, found.settings), self.link)
        self._router = Router(list(self.pipelines.values()))

    async def run(self, stop: asyncio.Event) -> None:
        """Serve until `stop` is set. Raises `OSError` if a port cannot be had."""
        config, router = self._config, self._router
        async with AsyncExitStack() as stack:
            if config.broker.embedded:
                from beliefd.service.embedded import embedded_broker

                await stack.enter_async_context(embedded_broker(config.broker.port))
            if config.http:
                meters = [pipeline.meters for pipeline in self.pipelines.values()]
                app = http.application(
                    self.pipelines, self.link, metrics.registry(meters, self.link, lambda: router.unmatched)
                )
                log.info("metrics and API at %s", await stack.enter_async_context(http.serving(app, *config.http)))
            # The compiler leaves a million objects behind. Walking them again would pause a tick.
            gc.freeze()
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(job) for job in (self.link.run(config.filters, router.receive), self._keep_time())
                ]
                await stop.wait()
                log.info("stopping")
                systemd.notify("STOPPING=1")
                for pipeline in self.pipelines.values():
                    pipeline.tick()
                for task in tasks:
                    task.cancel()

    async def _keep_time(self) -> None:
        """Ticks that no message causes, and signs of life for systemd."""
        clock, interval, pinged, told = asyncio.get_running_loop().time, systemd.watchdog_interval(), 0.0, ""
        while True:
            for pipeline in self.pipelines.values():
                pipeline.tick_if_due()
                pipeline.tell_of_findings()
            status = f"connected to {self.link.broker}" if self.link.ready.is_set() else self.link.problem
            # A broker that is away must not fail the unit, so one attempt to reach it is enough.
            if self.link.tried.is_set() and status != told:
                systemd.notify("READY=1", f"STATUS={status}")
                told = status
            if interval and clock() - pinged >= interval - _TIMER_SECONDS:
                systemd.notify("WATCHDOG=1")
                pinged = clock()
            await asyncio.sleep(_TIMER_SECONDS)
