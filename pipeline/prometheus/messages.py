"""The messages of io.prometheus.client, from their public field numbers."""

from pipeline.protobuf.descriptors import describe_messages, message_classes

TYPES = ("COUNTER", "GAUGE", "SUMMARY", "UNTYPED", "HISTOGRAM", "GAUGE_HISTOGRAM")

# Strings are declared as bytes, so that we can report invalid UTF-8 ourselves. So is each LabelPair, so that we can
# look up a known series without decoding its labels.
MESSAGES = {
    "LabelPair": {"name": (1, "bytes"), "value": (2, "bytes")},
    "Timestamp": {"seconds": (1, "int64"), "nanos": (2, "int32")},
    "Exemplar": {"label": (1, "*bytes"), "value": (2, "double"), "timestamp": (3, "Timestamp")},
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
        "label": (1, "*bytes"),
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
        "type": (3, "int32"),  # An index into TYPES.
        "metric": (4, "*Metric"),
        "unit": (5, "bytes"),
    },
}
MetricFamily, LabelPair = message_classes(describe_messages("prometheus", MESSAGES), "MetricFamily", "LabelPair")

# The same, but the library decodes the labels of exemplars, and refuses the whole family if one is not UTF-8.
TEXT_MESSAGES = MESSAGES | {
    "LabelPair": {"name": (1, "string"), "value": (2, "string")},
    "Exemplar": MESSAGES["Exemplar"] | {"label": (1, "*LabelPair")},
}
[TextFamily] = message_classes(describe_messages("prometheus", TEXT_MESSAGES), "MetricFamily")
