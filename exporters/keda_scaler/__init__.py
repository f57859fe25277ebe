"""Stores recent samples and serves them to KEDA as an external scaler. `pipeline.store` defines the terms.

A poll enters at `over_grpc`, and `trigger` reads it. `answers` runs `evaluation` through `polls`, and records the
result. `source_report` reports held sources, and `over_http` serves `prometheus_api` and kedify's routes.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from exporters.keda_scaler.answers import Answers
from exporters.keda_scaler.evaluation.selection_cache import SelectionCache
from exporters.keda_scaler.loop_thread import LoopThread
from exporters.keda_scaler.over_grpc import ScalerService
from exporters.keda_scaler.over_http import ScalerRoutes
from exporters.keda_scaler.polls import Polls
from exporters.keda_scaler.prometheus_api import PrometheusApi, QueryLimits
from exporters.keda_scaler.source_report import SourceReport
from pipeline.component import Context, Listener
from pipeline.component.description import Description
from pipeline.config.settings import Duration, Settings, Size, require
from pipeline.data.batch import Batch
from pipeline.delivery.exporter import Exporter, Request
from pipeline.errors import SettingError
from pipeline.gocompat import is_loopback
from pipeline.net.grpc.transport import GrpcServer, check_tls_versions
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import AuthSettings, HttpServerSettings, ServerTlsSettings
from pipeline.promql.parser import parse
from pipeline.store.feed import Feed, FeedTelemetry
from pipeline.store.limits import Limits, microseconds
from pipeline.store.querier import Querier
from pipeline.telemetry.meters import Meter

_SERIES = Meter("scaler_series", "gauge", "Series that the scaler holds, ended and held ones too.")
_SKIPPED = Meter("scaler_skipped_samples", "counter", "Samples that the scaler did not store.")
_FULL = "The scaler is full, so some queries have no answer. Filter what it is sent, or raise max_series."
_GRPC_IS_OPEN = (
    "auth guards only http_endpoint, and anyone who reaches endpoint can still query there. "
    "Put endpoint on localhost, or set tls::client_ca_file."
)

_STALE_AFTER = 30.0
_TIMEOUT_AT_SHUTDOWN = 1.0
_FORGET_TRIGGERS_AFTER = 600.0


class KedaScalerSettings(Settings):
    endpoint: str = ""
    http_endpoint: str = ""
    tls: ServerTlsSettings | None = None
    auth: AuthSettings | None = None
    query_timeout: Duration = 30.0
    query_max_samples: Size = 5_000_000
    retention: Duration = 120.0
    min_history: Duration = 0.0
    max_history: Duration = 4200.0
    max_history_samples: Size = 5_000_000
    stale_after: Duration | None = None
    max_series: Size = 200_000
    max_hold: Duration | None = None
    warm_up: Duration | None = None
    value_if_not_found: float | None = None
    match_missing_labels: bool = False

    def __post_init__(self) -> None:
        require(self.endpoint, "is required; kedify's is 0.0.0.0:4318, which is also the port of OTLP/HTTP", "endpoint")
        for key in ("retention", "stale_after", "max_series", "max_hold", "query_timeout", "query_max_samples"):
            require(getattr(self, key) != 0, "must be greater than 0", key)
        require((self.stale_after or 0) <= self.retention, "must not be longer than retention", "stale_after")
        require(math.isfinite(self.value_if_not_found or 0), "must be a finite number", "value_if_not_found")
        require(self.http_endpoint or not self.auth, "guards only http_endpoint, which is not set", "auth")
        if self.tls:
            check_tls_versions(self.tls, "tls")

    def grpc_tls(self) -> ServerTlsSettings | None:
        return self.tls

    def limits(self) -> Limits:
        stale_after = self.stale_after or min(_STALE_AFTER, self.retention)
        max_hold, warm_up = (None if one is None else microseconds(one) for one in (self.max_hold, self.warm_up))
        retention = max(1, microseconds(self.retention))
        history = microseconds(self.min_history), microseconds(self.max_history), self.max_history_samples
        return Limits(retention, microseconds(stale_after), self.max_series, max_hold, warm_up, *history)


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
        telemetry = FeedTelemetry(_SERIES, _SKIPPED, {"exporter": context.id}, _FULL)
        self._feed = Feed(context, settings.limits(), telemetry)
        self._use(SelectionCache(self._feed.store, match_missing_labels=settings.match_missing_labels))
        self._grpc_loop = LoopThread()

    def _use(self, selections: SelectionCache) -> None:
        settings, context, store = self._settings, self.context, self._feed.store
        self._store, self._selections = store, selections
        self._querier = Querier(store)
        self._report = SourceReport(store, selections, context)
        self._polls = Polls(store, settings.query_timeout, settings.query_max_samples)
        self._answers = Answers(store, selections, self._report, self._polls, context, settings.value_if_not_found)
        self._service = ScalerService(self._answers, self._is_ready, context.log)
        limits = QueryLimits(settings.query_timeout, settings.query_max_samples)
        self._api = PrometheusApi(self._querier, self._answers, limits, context)
        self._routes = ScalerRoutes(store, self._answers, self._api, context.clock)

    def _http_server(self, settings: KedaScalerSettings) -> HttpServer:
        listening = HttpServerSettings(endpoint=settings.http_endpoint, tls=settings.tls, auth=settings.auth)
        try:
            server = HttpServer(lambda request: self._routes.handle(request), listening, self.context, probe="/ready")
        except SettingError as error:
            raise (error if "auth" in error.at else SettingError(str(error), "http_endpoint")) from None
        has_client_ca = settings.tls and settings.tls.client_ca_file
        if settings.auth and not has_client_ca and not is_loopback(self._grpc.listener.host):
            self.context.log.warning(_GRPC_IS_OPEN)
        server.listener = server.listener._replace(keys=("http_endpoint",))
        return server

    def listeners(self) -> Iterable[Listener]:
        return [server.listener for server in (self._grpc, self._http) if server]

    def describe(self) -> Description:
        return super().describe()._replace(queries=self._answers.describe(), warnings=self._source_warnings())

    def transfer_state(self, successor: "KedaScalerExporter") -> None:
        self._feed.transfer_state(successor._feed)
        successor._use(self._selections)

    async def open(self) -> None:
        parse("0")  # Build the parser now, so that the first poll does not wait for it.
        self._begin()
        await self._grpc_loop.run(self._grpc.start(self._service.register))
        if self._http:
            await self._http.start()

    def ready(self) -> None:
        self._feed.sync_receivers()  # Only now is the whole graph running.

    async def close(self) -> None:
        await self._feed.stop()
        await self._polls.close()
        await self._grpc_loop.run(self._service.end_streams())
        await self._grpc_loop.run(self._grpc.stop(_TIMEOUT_AT_SHUTDOWN))
        await self._grpc_loop.close()
        if self._http:
            await self._api.close()
            await self._http.stop()
        self._answers.forget_idle(0)
        self._report.close()

    def encode(self, batch: Batch) -> Sequence[Request[Batch]]:
        return [Request(batch, batch.size)]

    async def send(self, payload: Batch) -> None:
        await self._feed.add(payload)

    def _begin(self) -> None:
        with self._store.lock:
            self._selections.match_missing_labels = self._settings.match_missing_labels
        self._feed.start(self._sweep_steps, self._check_triggers)

    def _is_ready(self) -> bool:
        with self._store.lock:
            return self._store.warm_up.is_ready(self._feed.now())

    def _source_warnings(self) -> Iterator[str]:
        with self._store.lock:
            self._report.refresh()
            cause = self._store.warm_up.cause(self._feed.now())
            warnings = [f"it is warming up: {cause}"] if cause else []
            warnings += [*self._report.warnings(), *self._answers.warnings()]
        yield from warnings

    def _check_triggers(self) -> None:
        self._answers.check_polling()
        self._answers.forget_idle(_FORGET_TRIGGERS_AFTER)

    def _sweep_steps(self, last: int) -> Iterator[None]:
        self._store.warm_up.is_ready(self._feed.now())
        yield from self._selections.refresh(self._feed.arrival(), last)
        yield from self._feed.expire(self._selections.held(), partial(setattr, self._report, "unreadable"))
        self._report.refresh()
        yield
        self._report.check_setup()
