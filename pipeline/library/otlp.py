"""Converts a batch to and from the messages of opentelemetry-proto."""

from typing import Any, TypeAlias

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from pipeline.data.batch import Batch
from pipeline.data.batch_view import BatchView
from pipeline.data.checks import DataError
from pipeline.otlp.decode import decode_request
from pipeline.otlp.encode import encode_batch
from pipeline.otlp.services import OTLP

Request: TypeAlias = ExportMetricsServiceRequest | ExportLogsServiceRequest | ExportTraceServiceRequest


def from_otlp(request: Request, /) -> BatchView:
    """Raises DataError."""
    return BatchView(decoded(request))


def to_otlp(batch: BatchView, /) -> Any:
    """Return the Export...ServiceRequest for the batch's signal. Raises DataError."""
    data = frozen(batch)
    return OTLP[data.signal].request.FromString(encode_batch(data))


def decoded(request: Request) -> Batch:
    if not isinstance(request, Request):
        expected = "an OTLP request, such as ExportMetricsServiceRequest"
        raise DataError(f"expected {expected}, not {type(request).__name__}; from_records and parse_page make batches")
    try:
        return decode_request(request)
    except DecodeError as error:
        raise DataError(str(error)) from None


def frozen(batch: BatchView) -> Batch:
    if not isinstance(batch, BatchView):
        raise DataError(f"expected a BatchView, not {type(batch).__name__}")
    return batch.freeze()
