"""Gets jobs and targets from the OpenTelemetry Operator's target allocator."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from yarl import URL

from pipeline.component import Context
from pipeline.config.decode import Decoder
from pipeline.config.node import KeyPath, Node, key_text
from pipeline.config.settings import require
from pipeline.errors import SettingError
from pipeline.net.http.client import HttpClient
from pipeline.net.http.prometheus_settings import HttpClientConfig, TlsConfig
from pipeline.net.proxy import Proxy
from pipeline.runtime.tasks import Tasks
from pipeline.store.targets import JobTargets, ScrapeTargets
from pipeline.telemetry.meters import Meter
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.config.settings import AllocatorSettings, JobSettings, PrometheusSettings, TargetPollSettings
from receivers.prometheus.discovery.group_parser import ACCEPT_JSON, GroupParser, read_json
from receivers.prometheus.discovery.refresh import refresh_loop
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.scrape.pool import ScrapePool
from receivers.prometheus.target_groups import TargetGroup

_SKIPPED = Meter("receiver_prometheus_skipped_jobs", "gauge", "Jobs from the target allocator that cannot be honoured.")
_JOB_IS_SKIPPED = "A job from the target allocator is skipped"
_SOURCE = "allocator"


class Allocation(NamedTuple):
    """A job's JSON as the allocator served it, and its active target groups."""

    job_json: Any
    groups: Sequence[TargetGroup]


class TargetAllocatorClient:
    """Polls the allocator. If a poll fails, the known jobs and targets stay."""

    def __init__(
        self,
        settings: AllocatorSettings,
        receiver: PrometheusSettings,
        own_jobs: Collection[str],
        new_pool: Callable[[ScrapeJob], ScrapePool],
        context: Context,
    ) -> None:
        self._settings, self._receiver, self._context = settings, receiver, context
        self._own_jobs, self._new_pool = own_jobs, new_pool
        self._log = context.log.bind({"allocator": without_password(settings.endpoint)})
        self._base = str(URL(settings.endpoint)).rstrip("/")
        self._http = HttpClient(
            settings.tls.tls(), Proxy(settings.proxy_url, from_environment=True), follow_redirects=True, log=self._log
        )
        self._polling = settings.http_sd_config or TargetPollSettings()
        # An http_sd_config that only sets the interval keeps the allocator's own TLS and headers.
        needs_client = self._polling.tls_config != TlsConfig() or _has_credentials(self._polling)
        self._target_client = ScrapeClient(self._polling, context.clock, self._log) if needs_client else None
        self._tasks = Tasks(self._log)
        self._served: dict[str, Any] = {}
        self._skipped: dict[str, dict[str, str]] = {}  # By job, the log fields that say why.
        self._polls: dict[str, asyncio.Task[None]] = {}
        self.pools: dict[str, ScrapePool] = {}
        self._awaiting_jobs = JobTargets(ScrapeTargets.shared(context.shared), context.id, "the target allocator")
        self._awaiting_jobs.is_discovering = True
        context.meters.observe(_SKIPPED, lambda: len(self._skipped), receiver=context.id)

    def allocations(self) -> dict[str, Allocation]:
        return {
            name: Allocation(job_json, self.pools[name].groups().get(_SOURCE, ()))
            for name, job_json in self._served.items()
            if name in self._polls
        }

    async def start(self, inherited: Mapping[str, Allocation]) -> None:
        """Keep scraping what was allocated before a reload, until the allocator responds."""
        for name, (job_json, groups) in inherited.items():
            await self._apply_job(name, job_json, groups)
            self._served[name] = job_json
        self._tasks.spawn(self._refresh_loop(self._poll_jobs, self._settings.interval, "jobs"), "allocator jobs")

    async def stop(self) -> None:
        await self._tasks.cancel()
        self._awaiting_jobs.close()
        await self._http.close()
        if self._target_client:
            await self._target_client.close()

    async def _refresh_loop(self, poll: Callable[[], Awaitable[None]], interval: float, subject: str) -> None:
        log = self._log.bind({"asked_for": subject})
        await refresh_loop(poll, interval, self._context.clock, log, "Failed to poll the target allocator")

    async def _get(self, path: str, client: ScrapeClient | None = None) -> bytes:
        url, timeout = URL(self._base + path, encoded=True), self._settings.timeout or self._settings.interval
        if client:
            return (await client.get(url, ACCEPT_JSON, timeout)).body
        headers = list((self._settings.headers or {}).items())
        return (await self._http.request(url, ACCEPT_JSON, secret_headers=headers, timeout=timeout)).require_ok().body

    async def _poll_jobs(self) -> None:
        body = await self._get("/scrape_configs")
        require(body.strip(), "it is not ready yet")
        # The operator's relabel rules shard by $(SHARD). Left unexpanded, they would drop every target.
        served = read_json(body.replace(b"$(SHARD)", os.environ.get("SHARD", "0").encode()))
        require(isinstance(served, dict), "the answer is not a JSON object")
        for name in self._served.keys() - served.keys():
            self._skipped.pop(name, None)
            await self._remove_job(name)
        for name, job_json in served.items():
            if name not in self._served or job_json != self._served[name]:
                await self._apply_job(name, job_json)
                await asyncio.sleep(0)  # Yield to the event loop: a cluster may have hundreds of jobs.
        self._served = served
        for cause in self._skipped.values():
            self._log.once(is_new=False).error(_JOB_IS_SKIPPED, **cause)
        self._awaiting_jobs.close()
        for name in [name for name, pool in self.pools.items() if name not in self._polls and pool.is_idle]:
            await self.pools[name].stop()
            del self.pools[name]

    async def _apply_job(self, name: str, job_json: Any, inherited: Sequence[TargetGroup] = ()) -> None:
        self._context.rules.remove_generated(name)
        try:
            job = self._job(name, job_json)
        except Exception as error:  # One bad job must not stop the others.
            key = key_text(error.at) if isinstance(error, SettingError) else ""
            self._skipped[name] = {"job": name, "key": key, "error": str(error)}
            self._log.unsampled().log_only().error(_JOB_IS_SKIPPED, **self._skipped[name])
            await self._remove_job(name)
            return
        self._skipped.pop(name, None)
        if poll := self._polls.pop(name, None):
            poll.cancel()
        if name in self.pools:
            await self.pools[name].change_job(job)
        else:
            self.pools[name] = self._new_pool(job)
            self.pools[name].targets.is_discovering = True
            self._log.info("Scrape job added", job=name)
            await self._update_targets(name, inherited)
        self._polls[name] = self._tasks.spawn(self._poll_targets(name), f"allocator targets {name}")

    async def _remove_job(self, name: str) -> None:
        """Remove the job's targets. Its pool stays until the scrape loops have sent their staleness markers."""
        self._context.rules.remove_generated(name)
        if poll := self._polls.pop(name, None):
            poll.cancel()
            await self._update_targets(name, ())
            self.pools[name].targets.is_discovering = False

    def _job(self, name: str, job_json: Any) -> ScrapeJob:
        def warn(path: KeyPath, message: str) -> None:
            self._log.warning(
                "A setting of a job from the target allocator is ignored", job=name, key=key_text(path), cause=message
            )

        require(isinstance(job_json, dict), "it is not a JSON object")
        require(name not in self._own_jobs, "the collector's own config has a job of this name")
        # The allocator does the discovery. If we ran it too, every replica would scrape every target.
        own = {
            key: value for key, value in job_json.items() if key != "static_configs" and not key.endswith("_sd_configs")
        }
        settings = Decoder(warn, unknown_keys_warn=True).block(
            JobSettings, Node.of({"job_name": name} | own, "allocator"), ()
        )
        if override := self._settings.http_scrape_config:
            settings = replace(settings, **override.http_fields())
        elif '"<secret>"' in json.dumps(own):
            self._log.warning(
                "The target allocator withholds a job's secret; it sends secrets only over mTLS", job=name
            )
        location = self._context.rules.in_other_source(lambda _: _SOURCE, is_generated=True)
        return ScrapeJob(settings, self._receiver, location)

    async def _poll_targets(self, name: str) -> None:
        path = f"/jobs/{quote_plus(name)}/targets?collector_id={quote_plus(self._settings.identity)}"
        parser = GroupParser(self._base + path, self._context)

        async def poll() -> None:
            if (groups := await parser.groups_if_new(await self._get(path, self._target_client))) is not None:
                await self._update_targets(name, groups)
            self.pools[name].targets.is_discovering = False

        await self._refresh_loop(poll, self._polling.refresh_interval or 30.0, f"targets of {name}")

    async def _update_targets(self, name: str, groups: Sequence[TargetGroup]) -> None:
        await self.pools[name].update({_SOURCE: groups})
        self.pools[name].log_summary()


def _has_credentials(settings: HttpClientConfig) -> bool:
    if settings.basic_auth or settings.authorization or settings.oauth2:
        return True
    return bool(settings.bearer_token or settings.bearer_token_file or settings.http_headers or settings.proxy_url)
