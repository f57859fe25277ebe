"""Makes a template of a ResourceMetrics, in which the fixed-width numbers of its points may vary."""

import struct
from collections.abc import Iterator

from pipeline.otlp.parts import DATA_FIELDS
from pipeline.protobuf.fields import FIXED64, LENGTH_DELIMITED, WireError, find_fields, iter_fields, read_varint
from pipeline.protobuf.template import Template, fixed_codes

ATTRIBUTE_FIELDS = {5: 7, 7: 7, 9: 9, 10: 1, 11: 7}  # A point's attributes field, by Metric's data field.
_BUCKET_COUNTS = 9, 6  # The field numbers of Metric.histogram and HistogramDataPoint.bucket_counts.
_BYTES_PER_NUMBER = 40
# Most resources come again, so a new one of such a length gets a template at once. For a shorter one that would save
# too little, and a longer one is more likely a backlog that is sent once.
LENGTHS_AT_FIRST_SIGHT = range(2048, 1 << 20)


def template_of(entry: bytes) -> tuple[Template, int, int] | None:
    """Returns it with its memory size and the number of points, or None for a field that we cannot step over.

    Protobuf must have accepted the entry.
    """
    codes, done, points = [], 0, 0
    # Many metrics have the same points, so the latest of each type and length is tried before the points are walked.
    latest: dict[tuple[int, int], tuple[str, int, int]] = {}
    structs: dict[str, struct.Struct] = {}
    try:
        for field, start, stop in data_fields(entry):
            own, count, other = latest.get((field, stop - start), ("", 0, 0))
            if own:
                fixed = (structs.get(own) or structs.setdefault(own, struct.Struct(own))).unpack_from
            if not own or fixed(entry, start) != fixed(entry, other):
                own, count, _ = latest[field, stop - start] = *_walk(entry, field, start, stop), start
            codes.append(f"{start - done}s{own}")
            done, points = stop, points + count
    except WireError:
        return None
    whole = "".join(codes) + f"{len(entry) - done}s"
    return Template.of_codes(entry, whole), _BYTES_PER_NUMBER * whole.count("s"), points


def data_fields(entry: bytes) -> Iterator[tuple[int, int, int]]:
    """Yields the number, start and stop of each metric's data field."""
    for scope in find_fields(entry, (0, len(entry)), 2):
        for metric in find_fields(entry, scope, 2):
            for field, wire_type, start, stop in iter_fields(entry, *metric):
                if field in DATA_FIELDS and wire_type == LENGTH_DELIMITED:
                    yield field, start, stop


def _walk(entry: bytes, field: int, start: int, stop: int) -> tuple[str, int]:
    """Returns the `struct` codes for the fixed parts of a data field, and the number of its points."""
    edges, points, attribute_tag = [start], 0, ATTRIBUTE_FIELDS[field] << 3 | LENGTH_DELIMITED
    for number, wire_type, at, end in iter_fields(entry, start, stop):
        if number != 1 or wire_type != LENGTH_DELIMITED:
            continue
        points += 1
        while at < end:
            tag = entry[at]
            if tag == attribute_tag and (size := entry[at + 1]) < 0x80:
                at += size + 2
            elif tag & 0x87 == FIXED64:
                edges += at + 1, (at := at + 9)
            elif tag & 0x87 == LENGTH_DELIMITED:
                size, first = read_varint(entry, at + 1)
                at = first + size
                if (field, tag >> 3) == _BUCKET_COUNTS:
                    edges += first, at
            else:
                *_, at = next(iter_fields(entry, at, end))
    return fixed_codes([*edges, stop]), points
