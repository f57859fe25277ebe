"""The scrape loop: scrapes one target at its interval, and marks its series stale when it is removed."""

import asyncio
import math
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, TypeVarTuple

from yarl import URL

from pipeline.component import BYTES_PER_POINT, MAX_POINTS_ON_THE_LOOP, Consumer, Context
from pipeline.component.description import LastScrape
from pipeline.data.batch import Batch
from pipeline.errors import ConsumeError
from pipeline.net.http.client import BodyTooLargeError, HttpError
from pipeline.runtime.tasks import log_fault
from pipeline.store.targets import JobTargets, TargetEvent, TargetReport
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import without_password
from receivers.prometheus.convert.converter import ParsedScrape, ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.scrape.client import ScrapeClient
from receivers.prometheus.scrape.loss_report import report_losses
from receivers.prometheus.scrape.scheduler import ScrapeScheduler
from receivers.prometheus.target import Target

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

# Scrapes are spread over the interval, but start on shared ticks, because waking the event loop once for
# several targets costs far less than waking it for each.
_TICK_MS = 100
_LONG_TICK_MS = 250  # Used when the interval holds enough of these ticks to spread the load.
_MIN_LONG_TICKS = 20
_TIMESTAMP_TOLERANCE_MS = 2  # A scrape this close to its due time gets that timestamp, which compresses better.
_LOG_FAILURE_AGAIN_AFTER = 60.0


@dataclass(frozen=True)
class Assignment:
    """What the pool wants a loop to scrape. It is replaced when the job or the target changes."""

    job: ScrapeJob
    target: Target
    client: ScrapeClient
    limit_error: str | None = None  # If set, every scrape fails with this error, without a request.


class ScrapeLoop:
    def __init__(
        self, assignment: Assignment, intake: Consumer, targets: JobTargets, context: Context, cache: ScrapeCache | None
    ) -> None:
        self._intake, self._targets, self._context = intake, targets, context
        self.assignment: Assignment | None = assignment  # None while the target is removed; it may come back.
        self.is_delivering = False
        self.last: LastScrape | None = None
        self._stopping = False
        self._began_ms = math.inf  # When the last scrape began. Infinite if the last interval had none.
        self.cache = cache or ScrapeCache()
        self._configure(assignment)
        self._has_scraped = cache is not None
        self._failure: tuple[str, float] | None = None

    async def run(self, delay: float) -> None:
        """Scrape until the target is removed, and then send end-of-run staleness markers."""
        clock, throttle, due_ms = self._context.clock, self._scheduler.throttle, 0
        if delay:
            await clock.sleep(delay)
        while not self._stopping:
            due_ms, tick = self._next_tick(due_ms)
            await tick
            if self.last is None:
                await self._wait_as_new_target()
            if turn := throttle.start():
                await turn
            if self.assignment:
                await self.scrape(due_ms)
                continue
            self._began_ms = math.inf
            # Wait, so that a collector that took over the target can write newer points first.
            await clock.sleep(self._current.target.interval * 1.1)
            if self.assignment is None:
                await self.mark_stale(due_ms)
                if self.assignment is None:
                    self._targets.end(self._key)
                    return
                self.cache = ScrapeCache()
                self._configure(self.assignment)

    async def mark_stale(self, time_ms: int) -> None:
        """Send a staleness marker for each of the target's series, and for `up`."""
        if self._has_scraped:
            self.is_delivering = True
            markers = await self._compute(len(self.cache.live), self._converter.end_of_run_staleness, time_ms)
            await self._deliver(markers)
            self.is_delivering = False

    @cached_property
    def _scheduler(self) -> ScrapeScheduler:
        # Looked up late, because the constructor may run outside the event loop.
        return ScrapeScheduler.of(self._context)

    @property
    def target(self) -> Target:
        return self.assignment.target if self.assignment else self._current.target

    def stop_after_this_scrape(self) -> None:
        self._stopping = True

    async def scrape(self, due_ms: int = 0) -> None:
        assert self.assignment
        if self.assignment is not self._current:
            self._configure(self.assignment)
        clock = self._context.clock
        now_ms, started = clock.time_ns() // 10**6, clock.monotonic()
        time_ms = due_ms if abs(now_ms - due_ms) <= _TIMESTAMP_TOLERANCE_MS else now_ms
        self._began_ms = max(now_ms, due_ms)
        target, is_up, is_delivered = self._current.target, False, False
        try:
            scrape = await self._fetch()
            self.is_delivering = True
            duration = clock.monotonic() - started
            if (points := self._converter.cost_of(scrape)) <= MAX_POINTS_ON_THE_LOOP:
                batch, cause, losses = self._converter.convert(scrape, time_ms, duration)
            else:
                batch, cause, losses = await self._compute(points, self._converter.convert, scrape, time_ms, duration)
            self.last = LastScrape(time_ms / 1000, duration, batch.size, cause)
            self._has_scraped = True
            if cause or self._failure:
                self._log_health(cause)
            if losses:
                report_losses(losses, self._current.job.logged_losses, target.url, self._context, self._log)
            is_delivered = await self._deliver(batch)
            is_up = not cause
        except Exception as error:  # A bug in one scrape must not stop the loop.
            log_fault(self._log, error)
            self.last = LastScrape(time_ms / 1000, clock.monotonic() - started, 0, "internal error; see the log")
        finally:
            self.is_delivering = False
        # Report a successful scrape only if its points were delivered. Otherwise a scaler would think they ended.
        report = None
        if self._targets.is_watched and (is_delivered or not is_up):
            event = TargetEvent.UP if is_up else TargetEvent.DOWN
            report = TargetReport(self._key, event, target.labels, target.interval, time_ms)
        self._targets.scraped(self._key, report, clock.monotonic())

    def _configure(self, assignment: Assignment) -> None:
        job, target = assignment.job, assignment.target
        self._current, self._key = assignment, target.key
        self._converter = ScrapeConverter(job, target, self.cache, memoize=self._context.memoize)
        self._headers = job.headers(target.timeout)
        self._url: URL | None = None
        self._interval_ms = round(target.interval * 1000)
        tick_ms = _LONG_TICK_MS if self._interval_ms >= _LONG_TICK_MS * _MIN_LONG_TICKS else _TICK_MS
        phase_ms = zlib.crc32(repr((job.name, target.identity)).encode()) % self._interval_ms
        self._phase_ms = phase_ms // tick_ms * tick_ms

    @property
    def _log(self) -> Log:
        job, target = self._current.job, self._current.target
        return self._context.log.bind({"job": job.name, "target": without_password(target.url)})

    async def _wait_as_new_target(self) -> None:
        await self._scheduler.throttle.admit_new_target(self._current.target.interval)

    def _next_tick(self, last_ms: int) -> tuple[int, Awaitable[None]]:
        """Return the next scrape's due time, and what to wait for. Due times follow the wall clock, across restarts.

        If some passed during a slow scrape, the last of them runs at once, as in Prometheus.
        """
        interval_ms, now_ms = self._interval_ms, self._context.clock.time_ns() / 10**6
        # A timer may fire slightly early. That must not run the same scrape twice.
        after_ms = last_ms if 0 <= last_ms - now_ms < interval_ms else int(now_ms)
        due_ms = after_ms + interval_ms - (after_ms - self._phase_ms) % interval_ms
        if due_ms - interval_ms > self._began_ms:
            return due_ms - interval_ms, asyncio.sleep(0)
        return due_ms, self._scheduler.wait(interval_ms, due_ms, (due_ms - now_ms) / 1000)

    async def _fetch(self) -> ParsedScrape:
        current = self._current
        if current.limit_error:
            return ParsedScrape.failed(current.limit_error)
        try:
            if self._url is None:
                self._url = URL(current.target.url, encoded=True)
            response = await current.client.get(
                self._url, self._headers, current.target.timeout, current.job.settings.body_size_limit
            )
        except (HttpError, ValueError) as error:
            return ParsedScrape.failed(str(error), -1 if isinstance(error, BodyTooLargeError) else 0)
        if (points := len(response.body) // BYTES_PER_POINT) <= MAX_POINTS_ON_THE_LOOP:
            return self._converter.read(response.body, response.content_type)
        return await self._compute(points, self._converter.read, response.body, response.content_type)

    async def _compute(self, points: int, work: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        if points <= MAX_POINTS_ON_THE_LOOP:
            return work(*arguments)
        async with self._scheduler.worker:
            return await self._context.compute(points, work, *arguments)

    async def _deliver(self, batch: Batch) -> bool:
        if turn := self._scheduler.throttle.deliver(batch.size):
            await turn
        try:
            await self._intake.consume(batch)
        except ConsumeError as error:
            self._log.error("Scrape commit failed", error=str(error), dropped_items=batch.size)
            return False
        return True

    def _log_health(self, error: str | None) -> None:
        """Log every failing target, however many there are, but not at every scrape."""
        if error:
            now = self._context.clock.monotonic()
            cause = error.partition(": '")[0]  # Ignore the quoted line, whose numbers change at every scrape.
            if self._failure is None or self._failure[0] != cause or now >= self._failure[1]:
                self._failure = cause, now + _LOG_FAILURE_AGAIN_AFTER
                self._log.unsampled().log_only().warning("Failed to scrape Prometheus endpoint", error=error)
        elif self._failure:
            self._failure = None
            self._log.unsampled().info("Scraping the Prometheus endpoint works again")
