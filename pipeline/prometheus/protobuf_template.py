"""Finds the messages and the sample values in a protobuf page without decoding it."""

from collections.abc import Iterator

from pipeline.prometheus.lines import PageError
from pipeline.protobuf.fields import FIXED64, WireError, find_fields, read_varint
from pipeline.protobuf.template import NumberTemplate

_METRIC_FIELD = 4  # Of MetricFamily.
_VALUE_FIELD = 1  # Of Gauge, Counter and Untyped.


def delimited_messages(body: bytes) -> Iterator[bytes]:
    offset = 0
    while offset < len(body):
        try:
            size, offset = read_varint(body, offset)
        except WireError:
            raise PageError("the size of a message cannot be read") from None
        if offset + size > len(body):
            raise PageError("the page ends in the middle of a message; is it cut short, or in another format?")
        yield body[offset : offset + size]
        offset += size


def family_template(message: bytes, type_field: int) -> NumberTemplate | None:
    """message is a valid MetricFamily. Returns None unless each Metric has a value inside the field type_field."""
    numbers = []
    try:
        for metric in find_fields(message, (0, len(message)), _METRIC_FIELD):
            holders = find_fields(message, metric, type_field)
            offsets = [start for one in holders for start, _ in find_fields(message, one, _VALUE_FIELD, FIXED64)]
            if not offsets:
                return None
            numbers.append((offsets[-1], "d"))
    except WireError:
        return None
    return NumberTemplate(message, numbers)
