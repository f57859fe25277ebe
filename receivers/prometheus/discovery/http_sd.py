"""Finds targets by polling a URL."""

import re
from functools import partial

from yarl import URL

from pipeline.component import Context
from pipeline.config.settings import require
from pipeline.gocompat.floats import plain_float_text
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.config.discovery_settings import HttpSdSettings
from receivers.prometheus.discovery.group_parser import ACCEPT_JSON, GroupParser
from receivers.prometheus.discovery.refresh import refresh_loop
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.target_groups import Publish

_JSON = re.compile(r'application/json(;\s*charset=("utf-8"|utf-8))?', re.IGNORECASE)


class HttpDiscoverer:
    def __init__(self, settings: HttpSdSettings, context: Context) -> None:
        self._url, self._interval, self._clock = URL(settings.url), settings.refresh_interval, context.clock
        self._headers = [*ACCEPT_JSON, ("X-Prometheus-Refresh-Interval-Seconds", plain_float_text(self._interval))]
        self._log = context.log.bind({"url": without_password(settings.url)})
        self._client = ScrapeClient(settings, context.clock, self._log)
        self._parser = GroupParser(settings.url, context)

    async def run(self, publish: Publish) -> None:
        poll = partial(self._poll, publish)
        try:
            await refresh_loop(poll, self._interval, self._clock, self._log, "Failed to discover targets by HTTP")
        finally:
            await self._client.close()

    async def _poll(self, publish: Publish) -> None:
        response = await self._client.get(self._url, self._headers, self._interval)
        kind = response.content_type.strip()
        require(_JSON.fullmatch(kind), f'the answer\'s Content-Type is "{kind}", not application/json')
        if (groups := await self._parser.groups_if_new(response.body)) is not None:
            publish({"answer": groups})
