"""Pushes the collector's own metrics through opentelemetry-exporter-otlp."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from opentelemetry.metrics import Observation
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, Histogram, MeterProvider, ObservableCounter
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    InMemoryMetricReader,
    MetricExporter,
    MetricExportResult,
    MetricsData,
)
from opentelemetry.sdk.resources import Resource

from pipeline.component import Context
from pipeline.errors import StartError, describe
from pipeline.net.grpc.fork import start_grpc
from pipeline.runtime.tasks import Tasks
from pipeline.runtime.threads import ThreadPool
from pipeline.service.telemetry_settings import PeriodicSettings, PushSettings
from pipeline.telemetry.meters import Labels, Meter, Meters
from pipeline.telemetry.redaction import without_password
from pipeline.version import COMMAND, __version__

_TIMEOUT_AT_SHUTDOWN = 2.0
_AS_DELTAS: dict[str, tuple[type, ...]] = {"delta": (Histogram, ObservableCounter), "lowmemory": (Histogram,)}
_UNITS = {"seconds": "s", "bytes": "By"}


class MetricSource:
    """Exposes our meters as opentelemetry-sdk instruments."""

    def __init__(self, meters: Meters, resource: Mapping[str, str], readers: Sequence[InMemoryMetricReader]) -> None:
        self._declared: set[str] = set()
        self._meters = meters
        self._provider = MeterProvider(readers, Resource(resource), AlwaysOffExemplarFilter(), shutdown_on_exit=False)
        self._sdk = self._provider.get_meter(COMMAND, __version__)
        self._histograms: dict[str, Any] = {}
        meters.on_record = self._record

    def collect(self, reader: InMemoryMetricReader) -> MetricsData | None:
        """Call this on the event loop, which updates the readings."""
        for meter in list(self._meters.readings):
            if meter.name not in self._declared:
                self._observe(meter)
        return reader.get_metrics_data()

    def _record(self, meter: Meter, value: float, labels: Labels) -> None:
        if meter.name not in self._histograms:
            self._histograms[meter.name] = self._sdk.create_histogram(
                **self._declare(meter), explicit_bucket_boundaries_advisory=meter.bounds
            )
        self._histograms[meter.name].record(value, dict(labels))

    def _observe(self, meter: Meter) -> None:
        def observations(_: object) -> list[Observation]:
            # Iterate over a copy, because another thread may add entries.
            return [Observation(read(), dict(labels)) for labels, read in self._meters.readings[meter].copy().items()]

        if meter.kind == "counter":
            self._sdk.create_observable_counter(**self._declare(meter), callbacks=[observations])
        else:
            self._sdk.create_observable_gauge(**self._declare(meter), callbacks=[observations])

    def _declare(self, meter: Meter) -> dict[str, Any]:
        self._declared.add(meter.name)
        return {"name": meter.full_name, "unit": _UNITS.get(meter.unit, meter.unit), "description": meter.description}


class Pusher:
    """Replaces the SDK's periodic reader, which would read the meters on its thread while the loop updates them."""

    def __init__(self, settings: PeriodicSettings, context: Context) -> None:
        """Raises StartError."""
        self._settings, self._context, otlp = settings, context, settings.exporter.otlp
        try:
            self._exporter = (_over_grpc if otlp.protocol == "grpc" else _over_http)(otlp, settings.timeout_seconds())
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        deltas = _AS_DELTAS.get(otlp.temporality_preference, ())
        self.reader = InMemoryMetricReader(dict.fromkeys(deltas, AggregationTemporality.DELTA))
        self._thread = ThreadPool(1, "pipeline-own-metrics")
        self._tasks = Tasks(context.log)
        self._collect: Callable[[InMemoryMetricReader], MetricsData | None] = lambda _: None

    def start(self, collect: Callable[[InMemoryMetricReader], MetricsData | None]) -> None:
        self._collect = collect
        self._tasks.spawn(self._keep_pushing(), "own metrics")

    async def stop(self) -> None:
        await self._tasks.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._push(), _TIMEOUT_AT_SHUTDOWN)
        self._exporter.shutdown()  # Stops its retries.
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)

    async def _keep_pushing(self) -> None:
        while True:
            await self._context.clock.sleep((self._settings.interval or 60_000) / 1000)
            await self._push()

    async def _push(self) -> None:
        if data := self._collect(self.reader):
            result = await asyncio.wrap_future(self._thread.submit(self._exporter.export, data))
            if result is not MetricExportResult.SUCCESS:
                endpoint = without_password(self._settings.exporter.otlp.endpoint)
                self._context.log.warning("Failed to push the collector's own metrics", endpoint=endpoint)


def _over_grpc(settings: PushSettings, timeout: float) -> MetricExporter:
    import grpc
    from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter

    start_grpc()
    url = settings.url()
    roots, key, chain = (Path(path).read_bytes() if path else None for path in settings.tls_files())
    return OTLPMetricExporter(
        url.host_port_subcomponent,
        insecure=url.scheme == "http",
        credentials=grpc.ssl_channel_credentials(roots, key, chain),
        headers={name.lower(): value for name, value in settings.headers.items()},
        timeout=timeout,
        compression=grpc.Compression.Gzip if settings.compression == "gzip" else None,
    )


def _over_http(settings: PushSettings, timeout: float) -> MetricExporter:
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

    url = settings.url()
    roots, key, chain = (str(Path(path).resolve(strict=True)) if path else None for path in settings.tls_files())
    return OTLPMetricExporter(
        str(url.with_path("/v1/metrics") if url.path == "/" else url),
        certificate_file=roots,
        client_key_file=key,
        client_certificate_file=chain,
        headers=dict(settings.headers),
        timeout=timeout,
        compression=Compression.Gzip if settings.compression == "gzip" else Compression.NoCompression,
    )
