"""OTLP's service, HTTP path and message classes for each signal."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from pipeline.data.signals import Signal

# The fields that OTLP's JSON has in hex, under both of their names, and their sizes in bytes.
ID_SIZES = {"traceId": 16, "trace_id": 16, "spanId": 8, "span_id": 8, "parentSpanId": 8, "parent_span_id": 8}


@dataclass(frozen=True)
class OtlpService:
    stem: str  # As in MetricsService and ExportMetricsServiceRequest.
    path: str  # The URL path for OTLP/HTTP.
    items: str  # The field name of the items that a batch's size counts.

    @property
    def item_name(self) -> str:
        return self.items.replace("_", " ")

    @property
    def service(self) -> str:
        """The full name of the gRPC service."""
        return f"opentelemetry.proto.collector.{self.stem.lower()}.v1.{self.stem}Service"

    @cached_property
    def request(self) -> Any:
        return self._message_class("Request")

    @cached_property
    def response(self) -> Any:
        return self._message_class("Response")

    def _message_class(self, part: str) -> Any:
        """Imports on first use, as a collector that only scrapes and exports does not need the protobuf library."""
        module = import_module(f"{self.service.rpartition('.')[0]}.{self.stem.lower()}_service_pb2")
        return getattr(module, f"Export{self.stem}Service{part}")


OTLP: dict[Signal, OtlpService] = {
    "metrics": OtlpService("Metrics", "/v1/metrics", "data_points"),
    "logs": OtlpService("Logs", "/v1/logs", "log_records"),
    "traces": OtlpService("Trace", "/v1/traces", "spans"),
}
