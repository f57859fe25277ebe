"""Small OTLP requests, and a refusal."""

from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from pipeline.data.batch import Batch
from pipeline.otlp.encode import encode_batch


def gauges(**values):
    """A list gives a point for each of its values, numbered in the attribute `row`."""
    request = ExportMetricsServiceRequest()
    metrics = request.resource_metrics.add().scope_metrics.add().metrics
    for name, given in values.items():
        points = metrics.add(name=name).gauge.data_points
        for row, value in enumerate(given if isinstance(given, list) else [given]):
            points.add(as_double=value, attributes=[{"key": "row", "value": {"string_value": str(row)}}])
    return request


def whole_gauges(**values):
    """With a resource and a scope, as SDKs send them. A relay passes these on as bytes."""
    request = gauges(**values)
    request.resource_metrics[0].resource.SetInParent()
    request.resource_metrics[0].scope_metrics[0].scope.SetInParent()
    return request


def logs(*bodies):
    records = [{"body": {"string_value": body}} for body in bodies]
    return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])


def spans(*names):
    return ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [{"name": name} for name in names]}]}])


def retry_after(code, message, seconds):
    """The trailing metadata with which a gRPC server names a delay."""
    detail = Any()
    detail.Pack(RetryInfo(retry_delay={"seconds": seconds}))
    status = Status(code=code.value[0], message=message, details=[detail])
    return (("grpc-status-details-bin", status.SerializeToString()),)


def encode_chunk(chunk):
    return encode_batch(Batch([chunk], "metrics"))  # The encoder takes the signal from the layout.
