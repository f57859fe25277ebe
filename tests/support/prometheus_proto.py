"""MetricFamily with typed labels and named metric types, for writing protobuf pages."""

from pipeline.prometheus.messages import MESSAGES, TYPES
from pipeline.protobuf.descriptors import describe_messages, message_classes

_TYPED = {
    "Exemplar": {"label": (1, "*LabelPair")},
    "Metric": {"label": (1, "*LabelPair")},
    "MetricFamily": {"type": (3, "MetricType")},
}
_FILE = describe_messages("prometheus", {name: fields | _TYPED.get(name, {}) for name, fields in MESSAGES.items()})
_FILE.enum_type.add(name="MetricType", value=[{"name": name, "number": number} for number, name in enumerate(TYPES)])

[MetricFamily] = message_classes(_FILE, "MetricFamily")
