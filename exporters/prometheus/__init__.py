"""Serves the latest value of each series, for Prometheus to scrape.

`translate` names a layout's series, `accumulator` holds their latest points, and `exposition` writes the page.
"""

import gzip
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import TypeAlias

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response

from exporters.prometheus.accumulator import Accumulator, LatestPoint, PointProblems
from exporters.prometheus.exposition import ExpositionWriter, choices, negotiate
from exporters.prometheus.translate import ExposedLayout, LayoutTranslator
from pipeline.component import Context, Listener
from pipeline.config.settings import Duration, require
from pipeline.data.batch import Batch, Chunk
from pipeline.delivery.exporter import Exporter, Request
from pipeline.delivery.problems import IDENTICAL, IDENTICAL_MESSAGE, ProblemReporter
from pipeline.delivery.settings import QueueSettings
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import HttpServerSettings
from pipeline.prometheus.names import UTF8_STRATEGIES
from pipeline.prometheus.translate import TranslationSettings, Translator
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.meters import Meter

_Translated: TypeAlias = list[tuple[ExposedLayout, Chunk]]

_HELD = Meter("exporter_prometheus_series", "gauge", "Series that the exporter holds.")
_MIN_SWEEP_INTERVAL = 1.0
_REFUSED = Meter("exporter_prometheus_failed_translations", "counter", "Points that have no form on the page.")
_HIDDEN = Meter(
    "exporter_prometheus_hidden_series",
    "counter",
    "Series left off a page, as their name was taken.",
    loss="name_taken",
)
_RENAMED = Meter("exporter_prometheus_changed_names", "counter", "Names that are not on the page as they came.")
_MAX_CHANGED_NAMES = 10_000  # Further names are not reported.


class PrometheusSettings(TranslationSettings, HttpServerSettings):
    const_labels: Mapping[str, str] = field(default_factory=dict)
    send_timestamps: bool = False
    metric_expiration: Duration = 300.0
    enable_open_metrics: bool = False
    without_scope_info: bool = False
    sending_queue: QueueSettings | None = None

    def __post_init__(self) -> None:
        require(self.endpoint.strip(), "is required", "endpoint")
        for name in self.const_labels:
            require(name and not name.startswith("__"), "is not a label name that may be used", "const_labels", name)


class PrometheusExporter(Exporter[_Translated]):
    Settings = PrometheusSettings
    NEEDS_FRESH_DATA = True

    def __init__(self, settings: PrometheusSettings, context: Context) -> None:
        super().__init__(context, settings.sending_queue)
        self._settings = settings
        translator = Translator(settings.namespace, settings.translation_strategy, settings.resource_labels())
        self._layouts = LayoutTranslator(translator, settings.const_labels, with_scope=not settings.without_scope_info)
        self._accumulator = Accumulator(settings.metric_expiration)
        self._server = HttpServer(self._serve, settings, context)
        self._sweeping = Tasks(context.log)
        self._refused = ProblemReporter(_REFUSED, "Some points cannot be served", context)
        self._identical = ProblemReporter(IDENTICAL, IDENTICAL_MESSAGE, context)
        self._hidden = ProblemReporter(_HIDDEN, "Some series are left off the page", context)
        self._renamed = context.meters.count(_RENAMED, exporter=context.id)
        self._reported_names: set[str] = set()
        context.meters.observe(_HELD, lambda: len(self._accumulator), exporter=context.id)

    def listeners(self) -> Iterable[Listener]:
        return [self._server.listener]

    async def open(self) -> None:
        if not self._settings.add_metric_suffixes and not self._settings.translation_strategy:
            self.context.log.warning(
                "add_metric_suffixes has no effect; set translation_strategy: UnderscoreEscapingWithoutSuffixes"
            )
        await self._server.start()
        self._sweeping.spawn(self._sweep(), "series expiry")

    async def _sweep(self) -> None:
        """Expire series on a timer. Scrapes and points may both have stopped while memory_limiter waits for memory."""
        while True:
            await self.context.clock.sleep(max(self._settings.metric_expiration / 2, _MIN_SWEEP_INTERVAL))
            self._accumulator.sweep(self.context.clock.monotonic())

    async def close(self) -> None:
        await self._sweeping.cancel()
        await self._server.stop()

    def encode(self, batch: Batch) -> Sequence[Request[_Translated]]:
        return [Request([(self._layouts.translate(chunk.layout), chunk) for chunk in batch.chunks], batch.size)]

    async def send(self, payload: _Translated) -> int:
        """Runs on the event loop, so the accumulator needs no lock."""
        now, problems = self.context.clock.monotonic(), PointProblems([], [])
        for translated, chunk in payload:
            problems.left_out.extend(translated.problems)
            self._accumulator.add(translated, chunk, now, problems)
            if translated.renamed:
                self._report_names(translated.renamed)
        self._refused.report(problems.left_out)
        self._identical.report(problems.identical)
        return len(problems.left_out)

    def _report_names(self, renamed: dict[str, str]) -> None:
        new = {old: name for old, name in renamed.items() if old not in self._reported_names}
        renamed.clear()
        if new and len(self._reported_names) < _MAX_CHANGED_NAMES:
            self._reported_names.update(new)
            self._renamed.value += len(new)
            self.context.log.unsampled().info("Some names are changed on the page", names=new)

    async def _serve(self, request: BaseRequest) -> Response:
        if request.path != "/metrics":
            return Response(status=404, text="404 page not found\n")
        form = negotiate(request.headers.get("Accept", ""), open_metrics=self._settings.enable_open_metrics)
        headers = {"Content-Type": form.content_type}
        if compress := "gzip" in dict(choices(request.headers.get("Accept-Encoding", ""))):
            headers["Content-Encoding"] = "gzip"
        has_utf8 = self._settings.translation_strategy in UTF8_STRATEGIES
        page = ExpositionWriter(
            form, self._layouts.target_info, with_times=self._settings.send_timestamps, has_utf8=has_utf8
        )
        entries = self._accumulator.live(self.context.clock.monotonic())
        body = await self.context.compute(len(entries), _body, page, entries, compress)
        self._hidden.report(page.hidden)
        return Response(body=body, headers=headers)


def _body(page: ExpositionWriter, entries: list[LatestPoint], compress: bool) -> bytes:
    text = page.render(entries)
    return gzip.compress(text, compresslevel=1) if compress else text
