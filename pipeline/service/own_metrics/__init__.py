"""Serves the collector's own metrics for Prometheus to scrape, or pushes them."""

import asyncio
import time
import uuid
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pipeline.component import Component, Context, Listener
from pipeline.net.address import join_host_port
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import HttpServerSettings
from pipeline.runtime import memory
from pipeline.service.own_metrics.page import OwnMetricsPage
from pipeline.service.telemetry_settings import PeriodicSettings, TelemetrySettings
from pipeline.telemetry.meters import Meter
from pipeline.version import COMMAND, __version__

if TYPE_CHECKING:
    from pipeline.service.own_metrics.push import Pusher

_UPTIME = Meter("process_uptime", "counter", "Time since the collector started.", "seconds")
_CPU = Meter("process_cpu_seconds", "counter", "User and system CPU time.", "seconds")
_RSS = Meter("process_memory_rss", "gauge", "Resident set size.", "bytes")
_TASKS = Meter("process_tasks", "gauge", "Tasks on the event loop.")


class OwnMetrics(Component):
    def __init__(self, settings: TelemetrySettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._pages = settings.metrics.pages(by_default=not context.embedded)
        self._servers: list[HttpServer] = []
        self._pushers: list[Pusher] = []

    def listeners(self) -> Iterable[Listener]:
        return self._pages

    async def start(self) -> None:
        pushes = self._settings.metrics.pushes()
        if not (self._pages or pushes):
            return
        self._observe_the_process()
        identity = {"service.instance.id": str(uuid.uuid4()), "service.name": COMMAND, "service.version": __version__}
        attributes = identity | dict(self._settings.resource_attributes())
        resource = {key: str(value) for key, value in attributes.items() if value is not None}
        if pushes:
            self._push(pushes, resource)
        for listener, settings in self._pages.items():
            page = OwnMetricsPage(self.context.meters, resource, settings)
            server = HttpServerSettings(endpoint=join_host_port(listener.host, listener.port))
            self._servers.append(HttpServer(page.serve, server, self.context))
            await self._servers[-1].start()

    def _observe_the_process(self) -> None:
        meters, clock = self.context.meters, self.context.clock
        started = clock.monotonic()
        meters.observe(_UPTIME, lambda: clock.monotonic() - started)
        meters.observe(_CPU, time.process_time)
        meters.observe(_RSS, lambda: memory.resident_and_shared()[0])
        meters.observe(_TASKS, lambda: len(asyncio.all_tasks()))

    def _push(self, pushes: Iterable[PeriodicSettings], resource: dict[str, str]) -> None:
        # The SDK costs start-up time and memory, and most collectors do not push.
        from pipeline.service.own_metrics.push import MetricSource, Pusher

        self._pushers.extend(Pusher(settings, self.context) for settings in pushes)
        source = MetricSource(self.context.meters, resource, [pusher.reader for pusher in self._pushers])
        for pusher in self._pushers:
            pusher.start(source.collect)

    async def shutdown(self) -> None:
        for server in self._servers:
            await server.stop()
        await asyncio.gather(*(pusher.stop() for pusher in self._pushers))
