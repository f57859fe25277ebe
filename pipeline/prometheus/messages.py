"""The messages of io.prometheus.client, from their public field numbers."""

from typing import Any

from pipeline.protobuf.descriptors import describe_messages, message_classes

TYPES = ("COUNTER", "GAUGE", "SUMMARY", "UNTYPED", "HISTOGRAM", "GAUGE_HISTOGRAM")

# Strings are declared as bytes, so that we can report invalid UTF-8 ourselves.
_MESSAGES = {
    "LabelPair": {"name": (1, "bytes"), "value": (2, "bytes")},
    "Timestamp": {"seconds": (1, "int64"), "nanos": (2, "int32")},
    "Exemplar": {"label": (1, "*LabelPair"), "value": (2, "double"), "timestamp": (3, "Timestamp")},
    "Gauge": {"value": (1, "double")},
    "Counter": {"value": (1, "double"), "exemplar": (2, "Exemplar"), "created_timestamp": (3, "Timestamp")},
    "Quantile": {"quantile": (1, "double"), "value": (2, "double")},
    "Summary": {
        "sample_count": (1, "uint64"),
        "sample_sum": (2, "double"),
        "quantile": (3, "*Quantile"),
        "created_timestamp": (4, "Timestamp"),
    },
    "Bucket": {
        "cumulative_count": (1, "uint64"),
        "upper_bound": (2, "double"),
        "exemplar": (3, "Exemplar"),
        "cumulative_count_float": (4, "double"),
    },
    "BucketSpan": {"offset": (1, "sint32"), "length": (2, "uint32")},
    "Histogram": {
        "sample_count": (1, "uint64"),
        "sample_sum": (2, "double"),
        "bucket": (3, "*Bucket"),
        "sample_count_float": (4, "double"),
        "schema": (5, "sint32"),
        "zero_threshold": (6, "double"),
        "zero_count": (7, "uint64"),
        "zero_count_float": (8, "double"),
        "negative_span": (9, "*BucketSpan"),
        "negative_delta": (10, "*sint64"),
        "negative_count": (11, "*double"),
        "positive_span": (12, "*BucketSpan"),
        "positive_delta": (13, "*sint64"),
        "positive_count": (14, "*double"),
        "created_timestamp": (15, "Timestamp"),
        "exemplars": (16, "*Exemplar"),
    },
    "Metric": {
        "label": (1, "*LabelPair"),
        "gauge": (2, "Gauge"),
        "counter": (3, "Counter"),
        "summary": (4, "Summary"),
        "untyped": (5, "Gauge"),
        "timestamp_ms": (6, "int64"),
        "histogram": (7, "Histogram"),
    },
    "MetricFamily": {
        "name": (1, "bytes"),
        "help": (2, "bytes"),
        "type": (3, "MetricType"),
        "metric": (4, "*Metric"),
        "unit": (5, "bytes"),
    },
}


def _classes(*names: str, raw_labels: bool) -> list[Any]:
    raw = {"*LabelPair": "*bytes"} if raw_labels else {}
    messages = {
        message: {name: (number, raw.get(kind, kind)) for name, (number, kind) in fields.items()}
        for message, fields in _MESSAGES.items()
    }
    file = describe_messages("io.prometheus.client", messages)
    types = file.enum_type.add(name="MetricType")
    for number, name in enumerate(TYPES):
        types.value.add(name=name, number=number)
    return message_classes(file, *names)


MetricFamily, LabelPair = _classes("MetricFamily", "LabelPair", raw_labels=False)
# Leaves each label as bytes, so that a known series can be looked up without decoding its labels.
(RawLabelsFamily,) = _classes("MetricFamily", raw_labels=True)
