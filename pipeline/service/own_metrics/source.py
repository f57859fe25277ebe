"""Exposes our meters as opentelemetry-sdk instruments, for the periodic readers."""

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.metrics import Histogram, Observation
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricsData
from opentelemetry.sdk.resources import Resource

from pipeline.telemetry.meters import Labels, Meter, Meters
from pipeline.version import COMMAND, __version__

_UNITS = {"seconds": "s", "bytes": "By"}


class MetricSource:
    def __init__(self, meters: Meters, resource: Mapping[str, str], readers: Sequence[InMemoryMetricReader]) -> None:
        self._declared: set[str] = set()
        self._meters = meters
        self._provider = MeterProvider(readers, Resource(resource), AlwaysOffExemplarFilter(), shutdown_on_exit=False)
        self._sdk = self._provider.get_meter(COMMAND, __version__)
        self._histograms: dict[str, Histogram] = {}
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
