"""Simulated scrape targets with canned responses, behind the real jobs, relabelling and scrape loops."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

from pipeline.component import Consumer, Context
from pipeline.config.settings import require
from pipeline.net.http.client import BodyTooLargeError, HttpError, Response
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.rule_stats.registry import RuleLocation
from pipeline.simulation.loop import SimulatedLoop
from pipeline.simulation.pages import ScrapeResponse
from pipeline.store.targets import JobTargets, ScrapeTargets
from receivers.prometheus import PrometheusReceiver
from receivers.prometheus.config.settings import JobSettings, PrometheusSettings
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.scrape.loop import Assignment, ScrapeLoop
from receivers.prometheus.target import make_target

TARGET_DOWN = "the target is down"
_ANY_ADDRESS = "target:80"


class SimulatedJob(NamedTuple):
    receiver: str
    job: ScrapeJob
    is_allocated: bool  # An allocator's relabel rules are unknown, so the labels of its targets are taken as final.
    intake: Consumer
    context: Context
    targets: JobTargets

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def discovery(self) -> list[str]:
        """The keys, such as kubernetes_sd_configs, from which its targets get labels in production."""
        if self.is_allocated:
            return ["target_allocator"]
        return [key for key, value in vars(self.job.settings).items() if key.endswith("_sd_configs") and value]

    @property
    def static_targets(self) -> dict[str, Mapping[str, str]]:
        return {address: group.labels for group in self.job.settings.static_configs for address in group.targets}


class SimulatedPrometheus(PrometheusReceiver):
    """Builds the jobs of the real receiver, but is never started, so it discovers nothing."""

    def __init__(self, settings: PrometheusSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._targets: dict[str, JobTargets] = {}
        ScrapeTargets.shared(context.shared).started.add(context.id)

    @property
    def has_allocator(self) -> bool:
        return bool(self._settings.target_allocator)

    def jobs(self) -> list[SimulatedJob]:
        return [self._simulated(manager.job, is_allocated=False) for manager in self._managers.values()]

    def allocated_job(self, name: str) -> SimulatedJob:
        return self._simulated(ScrapeJob(JobSettings(job_name=name), self._settings), is_allocated=True)

    def _simulated(self, job: ScrapeJob, *, is_allocated: bool) -> SimulatedJob:
        context = self.context
        if job.name not in self._targets:
            self._targets[job.name] = JobTargets(ScrapeTargets.shared(context.shared), context.id, job.name)
        return SimulatedJob(context.id, job, is_allocated, self._intake, context, self._targets[job.name])

    def _add_jobs(self, jobs: Sequence[JobSettings], location: RuleLocation) -> None:
        super()._add_jobs([_without_missing_secrets(job) for job in jobs], location)


def _without_missing_secrets(job: JobSettings) -> JobSettings:
    if all(Path(path).exists() for path, _ in job.required_files() if path):
        return job
    return replace(job, **HttpClientConfig().http_fields())


class _UnjitteredScrapeLoop(ScrapeLoop):
    """Scrapes at its start and then every interval. A real loop adds an offset from the target's hash."""

    async def _wait_as_new_target(self) -> None:
        """A simulated scrape takes no time, so each one starts when it is due."""

    def _next_tick(self, last_ms: int) -> tuple[int, Awaitable[None]]:
        clock = self._context.clock
        now_ms, interval_ms = clock.time_ns() // 10**6, round(self._current.target.interval * 1000)
        wait_ms = interval_ms - (now_ms - last_ms) % interval_ms if last_ms else 0
        return now_ms + wait_ms, clock.sleep(wait_ms / 1000)


class SimulatedTarget:
    """Raises SettingError if relabelling produces an invalid target."""

    def __init__(self, job: SimulatedJob, labels: Mapping[str, str], address: str | None, loop: SimulatedLoop) -> None:
        static = job.static_targets
        self.address = address or labels.get("__address__") or next(iter(static), _ANY_ADDRESS)
        discovered = {**static.get(self.address, {}), **labels}
        self.target = make_target(job.job, self.address, discovered)  # None if relabel_configs drop it.
        self.answer: ScrapeResponse | None = None  # None while the target is down.
        self._loop, self._targets = loop, job.targets
        self._scraper: ScrapeLoop | None = None
        if self.target:
            assignment = Assignment(job.job, self.target, cast(ScrapeClient, self))
            self._scraper = _UnjitteredScrapeLoop(assignment, job.intake, job.targets, job.context, None)

    def scrape(self, answer: ScrapeResponse) -> None:
        """Scrape once, now."""
        require(self._scraper, "relabel_configs drop this target")
        self.answer = answer
        self._loop.run(cast(ScrapeLoop, self._scraper).scrape())

    def discover(self) -> None:
        """Announce the target to the scaler, which waits for its first scrape if it is still warming up."""
        if self._scraper and self._scraper.assignment:
            self._targets.add(self._scraper.target.key)

    def keep_scraping(self) -> None:
        """Scrape now and at each interval. Each scrape gets the current value of `answer`."""
        if self._scraper:
            self.discover()
            self._loop.spawn(self._scraper.run(0))

    def remove(self) -> None:
        """Act as if service discovery no longer lists the target."""
        if self._scraper:
            self._targets.remove([self._scraper.target.key], self._loop.clock.monotonic())
            self._scraper.assignment = None

    async def get(self, _url: object, _headers: object, _timeout: float, limit: int = 0) -> Response:
        """Stands in for ScrapeClient.get."""
        if self.answer is None:
            raise HttpError(TARGET_DOWN)
        if 0 < limit < len(self.answer.body):
            raise BodyTooLargeError(f"the body is larger than {limit} bytes; body_size_limit sets it")
        return Response(200, "OK", self.answer.content_type, self.answer.body)
