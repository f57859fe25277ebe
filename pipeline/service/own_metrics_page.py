"""The plain meters, collected through opentelemetry-sdk and written as a Prometheus page."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from aiohttp import web
from opentelemetry.metrics import Histogram, Observation
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import HistogramDataPoint, InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from pipeline.exposition import write
from pipeline.meters import Labels, Meter, Meters
from pipeline.net.http_server import Handler
from pipeline.service.telemetry_settings import PageSettings
from pipeline.version import COMMAND, __version__


class Page:
    def __init__(self, meters: Meters, resource: Mapping[str, Any]) -> None:
        identity = {"service.instance.id": str(uuid.uuid4()), "service.name": COMMAND, "service.version": __version__}
        self._target = {
            write.legacy_name(key): str(value)
            for key, value in (identity | dict(resource)).items()
            if value is not None
        }
        self._meters = meters
        self._reader = InMemoryMetricReader()
        self._provider = MeterProvider(
            [self._reader], Resource.get_empty(), AlwaysOffExemplarFilter(), shutdown_on_exit=False
        )
        self._sdk = self._provider.get_meter(COMMAND, __version__)
        self._known: dict[str, Meter] = {}
        self._histograms: dict[str, Histogram] = {}
        meters.on_record = self._record

    def handler(self, settings: PageSettings) -> Handler:
        async def serve(request: web.BaseRequest) -> web.Response:
            if request.path != "/metrics":
                return web.Response(status=404, text="404 page not found\n")
            return web.Response(
                body="".join(self._lines(settings)).encode(), headers={"Content-Type": write.CONTENT_TYPE}
            )

        return serve

    def _record(self, meter: Meter, value: float, labels: Labels) -> None:
        if meter.name not in self._known:
            self._known[meter.name] = meter
            self._histograms[meter.name] = self._sdk.create_histogram(
                meter.name, explicit_bucket_boundaries_advisory=meter.bounds
            )
        self._histograms[meter.name].record(value, dict(labels))

    def _observe(self, meter: Meter) -> None:
        self._known[meter.name] = meter
        readings = self._meters.readings[meter]
        create: Any = (
            self._sdk.create_observable_counter if meter.kind == "counter" else self._sdk.create_observable_gauge
        )
        # Of a copy, as another thread may add to it.
        create(meter.name, [lambda _: [Observation(read(), dict(labels)) for labels, read in readings.copy().items()]])

    def _lines(self, settings: PageSettings) -> Iterator[str]:
        for meter in list(self._meters.readings):
            if meter.name not in self._known:
                self._observe(meter)
        data = self._reader.get_metrics_data()
        metrics = [
            m for resource in (data.resource_metrics if data else ()) for s in resource.scope_metrics for m in s.metrics
        ]
        scope = {} if settings.without_scope_info else {"otel_scope_name": COMMAND, "otel_scope_version": __version__}
        for metric in sorted(metrics, key=lambda metric: metric.name):
            meter = self._known[metric.name]
            name = _exposed_name(meter, settings)
            yield write.family(name, meter.kind, meter.description)
            point: Any
            for point in metric.data.data_points:
                labels = dict(sorted({**point.attributes, **scope}.items()))
                if isinstance(point, HistogramDataPoint):
                    yield from write.histogram(
                        name, labels, point.explicit_bounds, point.bucket_counts, point.sum, point.count
                    )
                else:
                    yield write.sample(name, labels, point.value)
        yield write.family("target_info", "gauge", "Target metadata")
        yield write.sample("target_info", self._target, 1)


def _exposed_name(meter: Meter, settings: PageSettings) -> str:
    name = f"otelcol_{meter.name}"
    if not settings.without_units and meter.unit and not name.endswith(meter.unit):
        name += f"_{meter.unit}"
    return f"{name}_total" if meter.kind == "counter" and not settings.without_type_suffix else name
