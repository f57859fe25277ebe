"""OTLP's service, HTTP path and message classes for each signal."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from pipeline.data.signals import Signal


class OtlpService(NamedTuple):
    stem: str  # As in MetricsService and ExportMetricsServiceRequest.
    path: str  # The URL path for OTLP/HTTP.
    items: str  # The field name of the items that a batch's size counts.

    @property
    def item_name(self) -> str:
        return self.items.replace("_", " ")

    @property
    def service(self) -> str:
        """The full name of the gRPC service."""
        return f"{_package(self.stem)}.{self.stem}Service"

    @property
    def request(self) -> Any:
        """The class of the request message."""
        return _message(self.stem, "Request")

    @property
    def response(self) -> Any:
        return _message(self.stem, "Response")


def _package(stem: str) -> str:
    return f"opentelemetry.proto.collector.{stem.lower()}.v1"


@cache
def _message(stem: str, part: str) -> Any:
    """Imports on first use, as a collector that only scrapes and exports does not need the protobuf library."""
    return getattr(import_module(f"{_package(stem)}.{stem.lower()}_service_pb2"), f"Export{stem}Service{part}")


OTLP: dict[Signal, OtlpService] = {
    "metrics": OtlpService("Metrics", "/v1/metrics", "data_points"),
    "logs": OtlpService("Logs", "/v1/logs", "log_records"),
    "traces": OtlpService("Trace", "/v1/traces", "spans"),
}
