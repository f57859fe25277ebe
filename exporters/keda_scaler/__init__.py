"""Stores recent samples and serves them to KEDA as an external scaler. `pipeline.store` defines the terms.

A poll enters at `over_grpc`. `trigger` and `query` parse it, and `answers` runs `evaluate`. That takes the matches from
`selection`, asks `no_match` about an empty result, and leaves sums to `totals` and `window_mean`. `over_time` and
`quantile` do the arithmetic on samples, `source_report` reports held sources, and `over_http` serves the debug routes.
"""

import asyncio
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from exporters.keda_scaler.answers import Answers
from exporters.keda_scaler.loop_thread import LoopThread
from exporters.keda_scaler.over_grpc import ScalerService
from exporters.keda_scaler.over_http import ScalerRoutes
from exporters.keda_scaler.query import parse
from exporters.keda_scaler.selection_cache import SelectionCache
from exporters.keda_scaler.source_report import SourceReport
from pipeline.component import Context, Listener
from pipeline.component.description import Description
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.delivery.exporter import Exporter, Request
from pipeline.errors import SettingError
from pipeline.net.grpc.transport import GrpcServer, check_tls_versions
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import HttpServerSettings, ServerTlsSettings
from pipeline.runtime.tasks import Tasks
from pipeline.store.ingest import Arrival, Ingest
from pipeline.store.limits import Limits, microseconds
from pipeline.store.store import Store
from pipeline.store.sweep import Sweep
from pipeline.store.targets import ScrapeTargets, TargetReport
from pipeline.store.write import SKIP_REASONS
from pipeline.telemetry.meters import Meter

_SERIES = Meter("scaler_series", "gauge", "Series that the scaler holds, ended and held ones too.")
_SKIPPED = Meter("scaler_skipped_samples", "counter", "Samples that the scaler did not store.")

_STALE_AFTER = 30.0
_SWEEPS_PER_RETENTION = 8
_MIN_SWEEP_INTERVAL = 0.1
_TIMEOUT_AT_SHUTDOWN = 1.0
_REPEAT_WARNING_AFTER = 600.0
_FORGET_TRIGGERS_AFTER = 600.0


class KedaScalerSettings(Settings):
    endpoint: str = ""
    http_endpoint: str = ""
    tls: ServerTlsSettings | None = None
    retention: Duration = 120.0
    stale_after: Duration | None = None
    max_series: Size = 200_000
    max_hold: Duration | None = None
    warm_up: Duration | None = None
    value_if_not_found: float | None = None
    match_missing_labels: bool = False

    def __post_init__(self) -> None:
        require(self.endpoint, "is required; kedify's is 0.0.0.0:4318, which is also the port of OTLP/HTTP", "endpoint")
        for key in ("retention", "stale_after", "max_series", "max_hold"):
            require(getattr(self, key) != 0, "must be greater than 0", key)
        require((self.stale_after or 0) <= self.retention, "must not be longer than retention", "stale_after")
        require(math.isfinite(self.value_if_not_found or 0), "must be a finite number", "value_if_not_found")
        if self.tls:
            check_tls_versions(self.tls, "tls")

    def grpc_tls(self) -> ServerTlsSettings | None:
        return self.tls

    def limits(self) -> Limits:
        stale_after = self.stale_after or min(_STALE_AFTER, self.retention)
        max_hold, warm_up = (None if one is None else microseconds(one) for one in (self.max_hold, self.warm_up))
        retention = max(1, microseconds(self.retention))
        return Limits(retention, microseconds(stale_after), self.max_series, max_hold, warm_up)


class KedaScalerExporter(Exporter[Batch]):
    Settings = KedaScalerSettings
    ANSWERS_QUERIES = True
    SIMULATED_BY = "pipeline.simulation.scaler:SimulatedScaler"
    NEEDS_FRESH_DATA = True

    def __init__(self, settings: KedaScalerSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._grpc = GrpcServer(settings.endpoint, settings.tls, log=context.log)
        self._http = self._http_server(settings) if settings.http_endpoint else None
        store = Store(settings.limits())
        self._use(store, SelectionCache(store, match_missing_labels=settings.match_missing_labels))
        self._writing = asyncio.Lock()  # A batch is stored in steps. Only readers may run between them.
        self._scrapers: frozenset[str] = frozenset()
        self._grpc_loop = LoopThread()
        self._sweeping = Tasks(context.log)
        self._next_warning = -math.inf
        self._skipped = {one: context.meters.count(_SKIPPED, exporter=context.id, reason=one) for one in SKIP_REASONS}
        context.meters.observe(_SERIES, lambda: self._store.size, exporter=context.id)

    def _use(self, store: Store, selections: SelectionCache) -> None:
        settings, context = self._settings, self.context
        self._store, self._selections = store, selections
        self._ingest = Ingest(store, self._count_skips)
        self._report = SourceReport(store, selections, context)
        self._answers = Answers(store, selections, self._report, context, settings.value_if_not_found)
        self._service = ScalerService(self._answers, self._is_ready, context.log)
        self._routes = ScalerRoutes(store, self._answers, context.clock)

    def _http_server(self, settings: KedaScalerSettings) -> HttpServer:
        listening = HttpServerSettings(endpoint=settings.http_endpoint, tls=settings.tls)
        try:
            server = HttpServer(lambda request: self._routes.handle(request), listening, self.context)
        except SettingError as error:
            raise SettingError(str(error), "http_endpoint") from None
        server.listener = server.listener._replace(keys=("http_endpoint",))
        return server

    def listeners(self) -> Iterable[Listener]:
        return [server.listener for server in (self._grpc, self._http) if server]

    def describe(self) -> Description:
        return super().describe()._replace(queries=self._answers.describe(), warnings=self._source_warnings())

    def transfer_state(self, successor: "KedaScalerExporter") -> None:
        successor._use(self._store, self._selections)
        successor._writing = self._writing

    async def open(self) -> None:
        parse("0")  # Build the parser now, so that the first poll does not wait for it.
        self._begin()
        await self._grpc_loop.run(self._grpc.start(self._service.register))
        if self._http:
            await self._http.start()

    def ready(self) -> None:
        self._sync_receivers()  # Only now is the whole graph running.

    async def close(self) -> None:
        await self._end()
        await self._grpc_loop.run(self._service.end_streams())
        await self._grpc_loop.run(self._grpc.stop(_TIMEOUT_AT_SHUTDOWN))
        await self._grpc_loop.close()
        if self._http:
            await self._http.stop()
        self._answers.forget_idle(0)
        self._report.close()

    def encode(self, batch: Batch) -> Sequence[Request[Batch]]:
        return [Request(batch, batch.size)]

    async def send(self, payload: Batch) -> None:
        async with self._writing:
            steps = self._ingest.add(payload, self._arrival())
            for _ in iter(partial(self._step, steps), False):
                await asyncio.sleep(0)

    def _begin(self) -> None:
        with self._store.lock:
            self._store.set_limits(self._settings.limits())
            self._selections.match_missing_labels = self._settings.match_missing_labels
        self._sync_receivers()
        ScrapeTargets.shared(self.context.shared).listeners.append(self._on_report)
        self._sweeping.spawn(self._sweep(), "series expiry")

    async def _end(self) -> None:
        await self._sweeping.cancel()
        listeners = ScrapeTargets.shared(self.context.shared).listeners
        listeners[:] = [listener for listener in listeners if listener != self._on_report]

    def _sync_receivers(self) -> None:
        """Find the receivers that feed us. This repeats, because a reload may change them and keep this exporter."""
        context = self.context
        topology = context.topology()
        receivers = topology.receivers_feeding(topology.exporting_to(context.id, "metrics"))
        self._scrapers = frozenset(name for name, receiver in receivers.items() if receiver.REPORTS_TARGETS)
        with self._store.lock:
            warm_up, targets = self._store.warm_up, ScrapeTargets.shared(context.shared)
            warm_up.delay = microseconds(context.rules.registry.batching_delay())
            warm_up.begin(self._now(), targets, self._scrapers, receives_otlp=receivers.keys() != self._scrapers)

    def _on_report(self, receiver: str, report: TargetReport) -> None:
        if receiver in self._scrapers or report.target in self._store.own_targets:
            with self._store.lock:
                self._ingest.report(report, self._arrival())

    def _now(self) -> int:
        return microseconds(self.context.clock.monotonic())

    def _arrival(self) -> Arrival:
        return Arrival(self._now(), self.context.clock.time_ns() // 1000)

    def _step(self, steps: Iterator[None]) -> bool:
        """Run one step under the store's lock. Return False when none is left."""
        with self._store.lock:
            return next(steps, False) is None

    def _is_ready(self) -> bool:
        with self._store.lock:
            return self._store.warm_up.is_ready(self._now())

    def _source_warnings(self) -> Iterator[str]:
        with self._store.lock:
            self._report.refresh()
            cause = self._store.warm_up.cause(self._now())
            warnings = [f"it is warming up: {cause}"] if cause else []
            warnings += [*self._report.warnings(), *self._answers.warnings()]
        yield from warnings

    async def _sweep(self) -> None:
        clock = self.context.clock
        while True:
            last = self._now()
            await clock.sleep(max(self._settings.retention / _SWEEPS_PER_RETENTION, _MIN_SWEEP_INTERVAL))
            self._answers.check_polling()
            self._answers.forget_idle(_FORGET_TRIGGERS_AFTER)
            self._sync_receivers()
            if self._scrapers <= (targets := ScrapeTargets.shared(self.context.shared)).started:
                targets.end_reload()  # If a reload only removed a receiver, no receiver is left to do this.
            steps, has_more = self._sweep_steps(last), True
            while has_more:
                async with self._writing:
                    has_more = self._step(steps)
                await asyncio.sleep(0)

    def _sweep_steps(self, last: int) -> Iterator[None]:
        self._store.warm_up.is_ready(self._now())
        yield from self._selections.refresh(self._now(), last)
        sweep = Sweep(self._store, self._selections.held(), self._now())
        yield from sweep.steps()
        self._report.unreadable = sweep.unreadable
        self._report.refresh()
        yield
        self._report.check_setup()

    def _count_skips(self, reason: str, count: int) -> None:
        self._skipped[reason].value += count
        if count and reason == "max_series" and (now := self.context.clock.monotonic()) >= self._next_warning:
            self._next_warning = now + _REPEAT_WARNING_AFTER
            self.context.log.warning(
                "The scaler is full, so some queries have no answer. Filter what it is sent, or raise max_series."
            )
