"""The input: a saved page, OTLP JSON, or a URL that is fetched as a scrape would."""

import asyncio
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from yarl import URL

from pipeline.cli.explain.changes import listed
from pipeline.errors import PipelineError, SettingError, describe
from pipeline.net.address import checked_url
from pipeline.net.http.client import HttpError
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.runtime.clock import Clock
from pipeline.simulation.pages import ScrapeResponse, read_saved
from pipeline.simulation.targets import SimulatedJob
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.target import Target


class ExplainInput:
    """Raises PipelineError. A URL has no page until the job that fetches it is known."""

    def __init__(self, given: str) -> None:
        self.url = given if "://" in given else None
        self.name = without_password(given) if self.url else "standard input" if given == "-" else given
        self.page: ScrapeResponse | None = None
        self.notes: list[str] = []
        try:
            if self.url:
                checked_url(given)
                return
            self.page, undone = read_saved(sys.stdin.buffer.read() if given == "-" else Path(given).read_bytes())
        except SettingError as error:
            raise PipelineError(f"{self.name}: {error}") from None
        except OSError as error:
            hint = "; a URL starts with http://" if re.match(r"[\w.-]+:\d+(/|$)", given) else ""
            raise PipelineError(f"cannot read {describe(error)}{hint}") from None
        if undone:
            self.notes.append(f"Saved with {listed(undone, 3)}. That is undone here, though not in a scrape.")

    @property
    def address(self) -> str | None:
        return urlsplit(self.url).netloc.rpartition("@")[2] if self.url else None

    def fetch(self, job: SimulatedJob, settings: HttpClientConfig, target: Target) -> ScrapeResponse:
        """A URL with no path gets the job's path and parameters."""
        assert self.url
        parts, own = urlsplit(self.url), urlsplit(target.url)
        url = self.url if parts.path or parts.query else parts._replace(path=own.path, query=own.query).geturl()
        self.name = without_password(url)

        async def get() -> ScrapeResponse:
            client = ScrapeClient(settings, Clock(), job.context.log)
            try:
                headers, limit = job.job.headers(target.timeout), job.job.settings.body_size_limit
                response = await client.get(URL(url), headers, target.timeout, limit)
            finally:
                await client.close()
            return ScrapeResponse(response.body, response.content_type)

        try:
            return asyncio.run(get())
        except (HttpError, ValueError) as error:
            raise PipelineError(f"cannot fetch {self.name}: {error}") from None
