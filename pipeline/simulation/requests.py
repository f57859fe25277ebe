"""Reads saved OTLP JSON: one request, or one per line as the file exporter writes them."""

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.config.settings import require
from pipeline.data.batch import Batch
from pipeline.errors import SettingError
from pipeline.otlp.decode import decode_request
from pipeline.otlp.json_format import parse_message


def read_requests(otlp_json: bytes) -> list[Batch]:
    """Raises SettingError."""
    lines = [line.strip() for line in otlp_json.splitlines() if line.strip()]
    is_one_per_line = all(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    batches = [_batch(body) for body in (lines if is_one_per_line else [otlp_json])]
    # The parser ignores unknown keys, so any JSON object would be accepted as an empty request.
    require(any(batch.chunks for batch in batches), "this is not OTLP JSON: it has no resourceMetrics")
    return batches


def _batch(body: bytes) -> Batch:
    request = ExportMetricsServiceRequest()
    try:
        parse_message(body, request, is_json=True)
        return decode_request(request)
    except DecodeError as error:
        raise SettingError(f"this is not OTLP JSON: {error}") from None
