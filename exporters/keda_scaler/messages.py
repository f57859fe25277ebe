"""The messages of KEDA's externalscaler package, from their public field numbers."""

from google.protobuf import descriptor_pb2

from pipeline.protobuf.descriptors import describe_messages, message_classes

SERVICE = "externalscaler.ExternalScaler"

_MESSAGES = {
    "ScaledObjectRef": {"name": (1, "string"), "namespace": (2, "string"), "scalerMetadata": (3, "map")},
    "IsActiveResponse": {"result": (1, "bool")},
    "GetMetricSpecResponse": {"metricSpecs": (1, "*MetricSpec")},
    "MetricSpec": {"metricName": (1, "string"), "targetSize": (2, "int64"), "targetSizeFloat": (3, "double")},
    "GetMetricsRequest": {"scaledObjectRef": (1, "ScaledObjectRef"), "metricName": (2, "string")},
    "GetMetricsResponse": {"metricValues": (1, "*MetricValue")},
    "MetricValue": {"metricName": (1, "string"), "metricValue": (2, "int64"), "metricValueFloat": (3, "double")},
}
_METHODS = {
    "IsActive": ("ScaledObjectRef", "IsActiveResponse"),
    "StreamIsActive": ("ScaledObjectRef", "IsActiveResponse"),
    "GetMetricSpec": ("ScaledObjectRef", "GetMetricSpecResponse"),
    "GetMetrics": ("GetMetricsRequest", "GetMetricsResponse"),
}


def _file() -> descriptor_pb2.FileDescriptorProto:
    file = describe_messages("externalscaler", _MESSAGES)
    service = file.service.add(name="ExternalScaler")
    for name, (request, response) in _METHODS.items():
        types = {"input_type": f".externalscaler.{request}", "output_type": f".externalscaler.{response}"}
        service.method.add(name=name, server_streaming=name.startswith("Stream"), **types)
    return file


ScaledObjectRef, IsActiveResponse, GetMetricSpecResponse, GetMetricsRequest, GetMetricsResponse = message_classes(
    _file(), "ScaledObjectRef", "IsActiveResponse", "GetMetricSpecResponse", "GetMetricsRequest", "GetMetricsResponse"
)
POOL = ScaledObjectRef.DESCRIPTOR.file.pool
