"""Exporters for opentelemetry-sdk that feed the `app` receiver of an embedded collector."""

import logging
from collections.abc import Sequence
from typing import Any, ClassVar

from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.logs import export as logs
from opentelemetry.sdk.metrics import export as metrics
from opentelemetry.sdk.metrics.view import Aggregation
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace import export as traces

from pipeline.errors import PipelineError
from pipeline.library.collector import Collector, host_of
from pipeline.library.otlp import Request, decoded
from pipeline.library_queues import otel_context
from pipeline.telemetry.log import to_python_logging

__all__ = ["LogRecordExporter", "MetricExporter", "SpanExporter"]

_TIMEOUT = 10.0  # The wait for room in a full queue. The SDK's own exporters use the same timeout.


class _SdkExporter:
    """Queues data without waiting for the pipeline, which could deadlock. The SDK calls it with locks held, such as a
    logging handler's, and from any thread at a flush. The collector's loop may be waiting for either.
    """

    _SIGNAL: ClassVar[str]

    def __init__(self, collector: Collector, *, receiver: str | None = None) -> None:
        """Raises UsageError if no pipeline of this signal has that receiver."""
        self._host = host_of(collector)
        self._inbox = self._host.inbox(receiver, self._SIGNAL)

    def force_flush(self, timeout_millis: float = 30_000) -> bool:
        """Whether all that was exported has entered the pipeline. On the collector's own loop it cannot wait."""
        if self._host.is_forked():  # Only the parent process delivers what is queued.
            return False
        return self._inbox.flush(timeout_millis / 1000 if self._host.may_block() else 0)

    def shutdown(self, timeout_millis: float = 30_000, **_: Any) -> None:
        """Do nothing. The collector keeps running, and delivers what is queued."""

    def _post(self, request: Request, count: int) -> bool:
        try:
            self._host.check_process()
            self._inbox.post(decoded(request), None, _TIMEOUT if self._host.may_block() else 0)
        except PipelineError as error:
            with otel_context.attached(otel_context.COLLECTOR):
                fields = {"error": str(error), "dropped_items": count}
                to_python_logging(logging.ERROR, f"The SDK's {self._SIGNAL} were not taken", fields)
            return False
        return True


class MetricExporter(_SdkExporter, metrics.MetricExporter):
    """For a PeriodicExportingMetricReader."""

    _SIGNAL = "metrics"

    def __init__(
        self,
        collector: Collector,
        *,
        receiver: str | None = None,
        preferred_temporality: dict[type, metrics.AggregationTemporality] | None = None,
        preferred_aggregation: dict[type, Aggregation] | None = None,
    ) -> None:
        super().__init__(collector, receiver=receiver)
        metrics.MetricExporter.__init__(self, preferred_temporality, preferred_aggregation)

    def export(
        self, metrics_data: metrics.MetricsData, timeout_millis: float = 10_000, **_: Any
    ) -> metrics.MetricExportResult:
        scopes = (scope for resource in metrics_data.resource_metrics for scope in resource.scope_metrics)
        points = sum(len(metric.data.data_points) for scope in scopes for metric in scope.metrics)
        is_taken = self._post(encode_metrics(metrics_data), points)
        return metrics.MetricExportResult.SUCCESS if is_taken else metrics.MetricExportResult.FAILURE


class SpanExporter(_SdkExporter, traces.SpanExporter):
    """For a BatchSpanProcessor or a SimpleSpanProcessor."""

    _SIGNAL = "traces"

    def export(self, spans: Sequence[ReadableSpan]) -> traces.SpanExportResult:
        is_taken = self._post(encode_spans(spans), len(spans))
        return traces.SpanExportResult.SUCCESS if is_taken else traces.SpanExportResult.FAILURE


class LogRecordExporter(_SdkExporter, logs.LogRecordExporter):
    """For a BatchLogRecordProcessor or a SimpleLogRecordProcessor. It leaves out what a collector logs."""

    _SIGNAL = "logs"

    def export(self, batch: Sequence[ReadableLogRecord]) -> logs.LogRecordExportResult:
        records = [record for record in batch if not _is_own(record)]
        is_taken = not records or self._post(encode_logs(records), len(records))
        return logs.LogRecordExportResult.SUCCESS if is_taken else logs.LogRecordExportResult.FAILURE


def _is_own(record: ReadableLogRecord) -> bool:
    """Whether a collector logged the record. A QueueHandler loses the context, so check logger and fields too."""
    scope, written = record.instrumentation_scope, record.log_record
    is_our_line = scope is not None and scope.name == "pipeline" and "fields" in (written.attributes or ())
    return is_our_line or otel_context.is_collector(written.context)
