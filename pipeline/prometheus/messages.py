"""The messages of io.prometheus.client, from their public field numbers."""

from xxhash import xxh3_128_digest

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
_TEXT_LABELS = {
    "LabelPair": {"name": (1, "string"), "value": (2, "string")},
    "Exemplar": MESSAGES["Exemplar"] | {"label": (1, "*LabelPair")},
}
[TextFamily] = message_classes(describe_messages("prometheus", MESSAGES | _TEXT_LABELS), "MetricFamily")

# What is left of a family of histograms without its counts and sums. Of an exemplar or a time, only that it is there.
_OUTLINE_FIELDS = {
    "Exemplar": (),
    "Bucket": ("upper_bound", "exemplar"),
    "BucketSpan": ("offset", "length"),
    "Histogram": ("bucket", "schema", "zero_threshold", "negative_span", "positive_span", "exemplars"),
    "Metric": ("label", "histogram"),
    "MetricFamily": tuple(MESSAGES["MetricFamily"]),
}
_OUTLINE = {name: {field: MESSAGES[name][field] for field in fields} for name, fields in _OUTLINE_FIELDS.items()}
_OUTLINE["Histogram"]["negative_delta"] = (10, "*bool")  # Enough to tell that there are none.
_OUTLINE["Metric"]["timestamp_ms"] = (6, "bool")
[_Outline] = message_classes(describe_messages("prometheus", _OUTLINE), "MetricFamily")


def outline_digest(message: bytes) -> bytes:
    """The protobuf library compares labels and spans this way in a fraction of the time that we take to read them."""
    outline = _Outline.FromString(message)
    outline.DiscardUnknownFields()
    return xxh3_128_digest(outline.SerializeToString())
