"""The base class for receivers that poll, like the Collector's scraperhelper.

A receiver yields one `Scraper` for each thing that it polls. A scraper fetches data and records it as points.
This module keeps the schedule, logs failures, reuses layouts and sends staleness markers.
"""

import asyncio
from collections.abc import Iterable, Mapping
from itertools import repeat
from types import MappingProxyType
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from pipeline.component import Context, Intake, Source
from pipeline.config.settings import Duration, Settings, require
from pipeline.data.attributes import Attributes, Value
from pipeline.data.batch import Batch, Chunk, IntColumn, compact
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.errors import ConsumeError, PipelineError
from pipeline.runtime.tasks import Tasks, log_fault

_Fetched = TypeVar("_Fetched")
_AttributePairs: TypeAlias = tuple[tuple[str, str], ...]

_LOG_FAILURE_AGAIN_AFTER = 300.0
_NO_STRINGS: Mapping[str, str] = MappingProxyType({})


class PollError(PipelineError):
    """The poll failed, or its result cannot be trusted."""


class PollingSettings(Settings):
    collection_interval: Duration = 60.0
    initial_delay: Duration = 1.0
    timeout: Duration = 0.0  # 0 means collection_interval, so that a source that hangs still counts as down.

    def __post_init__(self) -> None:
        require(self.collection_interval > 0, "must be positive", "collection_interval")


class MetricPoints(dict[_AttributePairs, float]):
    def record(self, value: float, attributes: Mapping[str, str] = _NO_STRINGS) -> None:
        """Set the value of one series. Give its attributes in the same order at every poll."""
        self[tuple(attributes.items())] = value


class MetricsBuilder:
    """Collects the points of one poll."""

    def __init__(self) -> None:
        self.resources: dict[Attributes, dict[Descriptor, MetricPoints]] = {}
        self.set_resource({})

    def set_resource(self, attributes: Mapping[str, Value]) -> None:
        """Put the metrics that follow under this resource."""
        self._metrics = self.resources.setdefault(Attributes(attributes), {})

    def gauge(self, name: str, description: str = "", unit: str = "") -> MetricPoints:
        return self._metrics.setdefault(Descriptor(name, MetricType.GAUGE, description, unit), MetricPoints())

    def sum(self, name: str, description: str = "", unit: str = "", *, monotonic: bool = True) -> MetricPoints:
        """A cumulative sum. Its start time is the time at which the receiver started."""
        descriptor = Descriptor(name, MetricType.SUM, description, unit, Temporality.CUMULATIVE, monotonic)
        return self._metrics.setdefault(descriptor, MetricPoints())


class Scraper(Generic[_Fetched]):
    """Polls one source. Each scraper has its own schedule, so a slow one delays no other."""

    subject = "the source"  # Completes the log line "Failed to poll ...".
    log_fields = _NO_STRINGS
    transport = ""  # The label on the receiver's counts of accepted and refused points.

    async def fetch(self) -> _Fetched:
        """Do the I/O of one poll. It is cancelled at the timeout. Raises PollError."""
        raise NotImplementedError

    def record(self, fetched: _Fetched, metrics: MetricsBuilder) -> None:
        """Record every current series, with no I/O. A series that is left out goes stale. Raises PollError."""
        raise NotImplementedError

    def record_failure(self, metrics: MetricsBuilder) -> None:
        """Record what a failed poll reports, such as `up` = 0. All other series go stale."""

    def estimate_points(self, fetched: _Fetched) -> int:
        """Return the rough size of the data. If it is large, `record` runs on the worker thread."""
        return 0

    async def close(self) -> None:
        """Called at shutdown, after the last poll."""


class PollingReceiver(Source):
    Settings: ClassVar[type[PollingSettings]] = PollingSettings
    SCOPE: ClassVar[tuple[str, str]] = ("", "")  # The name and version of the instrumentation scope.

    def __init__(self, settings: PollingSettings, context: Context) -> None:
        super().__init__(context)
        self.settings = settings
        self._tasks = Tasks(context.log)
        self._loops: list[_PollLoop] = []

    def scrapers(self) -> Iterable[Scraper[Any]]:
        """Create the scrapers. Called once, at start. Raises StartError."""
        raise NotImplementedError

    async def start(self) -> None:
        # If a later scraper fails to start, shutdown still finds the earlier ones here and closes them.
        self._loops.extend(_PollLoop(scraper, self) for scraper in self.scrapers())
        for loop in self._loops:
            loop.task = self._tasks.spawn(loop.run(), f"poll {loop.scraper.subject}")

    async def shutdown(self) -> None:
        for loop in self._loops:
            loop.stop()
        await self._tasks.wait()
        for loop in self._loops:
            await loop.scraper.close()


class _ResourceState:
    """The series and the layout of one resource, kept from one poll to the next."""

    def __init__(self, attributes: Attributes, scope: Scope, start_time: int) -> None:
        self._scope, self._start_time = scope, start_time
        self.live: dict[Descriptor, MetricPoints] = {}
        self._rows: dict[Descriptor, dict[_AttributePairs, Attributes]] = {}
        self._layout = Layout(Resource(attributes), ())
        self._start_times: IntColumn = 0

    def chunk(self, recorded: Mapping[Descriptor, MetricPoints], time: int) -> Chunk:
        """Return the recorded points, and a staleness marker for each series that only the last poll had."""
        previous, live = self.live, {metric: points for metric, points in recorded.items() if points}
        self.live, empty = live, MetricPoints()
        sent = {metric: (live.get(metric, empty) | previous.get(metric, empty)).keys() for metric in live | previous}
        if sent != {metric: rows.keys() for metric, rows in self._rows.items()}:
            self._rebuild_layout(sent)
        values = [value for metric, rows in self._rows.items() for value in map(live.get(metric, empty).get, rows)]
        flags = compact([NO_RECORDED_VALUE if value is None else 0 for value in values])
        return Chunk(self._layout, values, time, self._start_times, flags)

    def _rebuild_layout(self, sent: Mapping[Descriptor, Iterable[_AttributePairs]]) -> None:
        # Series that stay keep their Attributes objects, on which processors memoize their results.
        previous, self._rows = self._rows, {}
        for metric, series in sent.items():
            known = previous.get(metric, {})
            self._rows[metric] = {
                pairs: known[pairs] if pairs in known else Attributes(dict(pairs)) for pairs in series
            }
        metrics = tuple(MetricLayout(metric, tuple(rows.values())) for metric, rows in self._rows.items())
        self._layout = Layout(self._layout.resource, (ScopeLayout(self._scope, metrics),))
        start_times: list[int] = []
        for metric, points in metrics:
            start_times += repeat(self._start_time if metric.type == MetricType.SUM else 0, len(points))
        self._start_times = compact(start_times)


class _PollLoop:
    def __init__(self, scraper: Scraper[Any], receiver: PollingReceiver) -> None:
        self.scraper, self._settings, self._context = scraper, receiver.settings, receiver.context
        self.task: asyncio.Task[None] | None = None
        self._intake = Intake(receiver, scraper.transport)
        self._log = self._context.log.bind(scraper.log_fields).unsampled()
        self._scope, self._start_time = Scope(*receiver.SCOPE), self._context.clock.time_ns()
        self._resources: dict[Attributes, _ResourceState] = {}
        self._is_delivering = self._is_stopping = False
        self._failure: tuple[str, float] | None = None  # The cause that was logged, and when to log it again.

    async def run(self) -> None:
        clock = self._context.clock
        due = clock.monotonic() + self._settings.initial_delay
        while not self._is_stopping:
            await clock.sleep(max(0.0, due - clock.monotonic()))
            metrics = await self._poll()
            self._is_delivering = True
            await self._deliver(metrics)
            self._is_delivering = False
            due = max(due + self._settings.collection_interval, clock.monotonic())  # Missed polls are skipped.

    def stop(self) -> None:
        """Cancel the loop, but let it finish delivering a batch."""
        self._is_stopping = True
        if self.task and not self._is_delivering:
            self.task.cancel()

    async def _poll(self) -> MetricsBuilder | None:
        """Return None if the poll failed."""
        scraper, metrics = self.scraper, MetricsBuilder()
        timeout = self._settings.timeout or self._settings.collection_interval
        try:
            async with asyncio.timeout(timeout):
                fetched = await scraper.fetch()
            await self._context.compute(scraper.estimate_points(fetched), scraper.record, fetched, metrics)
        except TimeoutError:
            self._log_failure(f"no complete response within {timeout:g}s")
        except PollError as error:
            self._log_failure(str(error))
        except Exception as error:  # A bug in one poll must not stop the loop.
            log_fault(self._log, error)
        else:
            if self._failure:
                self._failure = None
                self._log.info(f"Polling {scraper.subject} works again")
            return metrics
        return None

    async def _deliver(self, metrics: MetricsBuilder | None) -> None:
        try:
            if metrics is None:
                self.scraper.record_failure(metrics := MetricsBuilder())
            if (batch := self._batch(metrics)).size:
                await self._intake.consume(batch)
        except ConsumeError as error:
            message = f"The pipeline refused a poll of {self.scraper.subject}"
            self._context.log.error(message, error=str(error), dropped_items=batch.size)
        except Exception as error:
            log_fault(self._log, error)

    def _batch(self, metrics: MetricsBuilder) -> Batch:
        for resource, recorded in metrics.resources.items():
            if resource not in self._resources and any(recorded.values()):
                self._resources[resource] = _ResourceState(resource, self._scope, self._start_time)
        now = self._context.clock.time_ns()
        chunks = [state.chunk(metrics.resources.get(resource, {}), now) for resource, state in self._resources.items()]
        self._resources = {resource: state for resource, state in self._resources.items() if state.live}
        return Batch(chunks, "metrics")

    def _log_failure(self, cause: str) -> None:
        now = self._context.clock.monotonic()
        if self._failure is None or self._failure[0] != cause or now >= self._failure[1]:
            self._failure = cause, now + _LOG_FAILURE_AGAIN_AFTER
            self._log.warning(f"Failed to poll {self.scraper.subject}", error=cause)
