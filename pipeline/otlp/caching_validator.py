"""Spares a resource's metrics the vetting when they come again with only their numbers changed."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from pipeline.otlp.decoded_size import SizeCheck, swells
from pipeline.otlp.metric_template import ATTRIBUTE_TAG, DATA_FIELDS, FIXED64, fields_of
from pipeline.otlp.validate import Validator
from pipeline.protobuf import wire
from pipeline.protobuf.descriptors import describe_messages, message_classes

_SHALLOW = {"Request": {"entries": (1, "*bytes")}, "Entry": {"resource": (1, "bytes")}}
_Request, _Entry = message_classes(describe_messages("entries", _SHALLOW), *_SHALLOW)
_BUCKET_COUNTS = 9, 6  # The fields of a histogram, and of its points' counts.
_ATTRIBUTE_FIELDS = {5: 7, 7: 7, 9: 9, 10: 1, 11: 7}  # In a point, by the field of its kind of metric.

_MAX_BYTES = 16 << 20  # About 150,000 points. Past it, new ones are vetted each time.
_BYTES_PER_SHAPE, _BYTES_PER_NUMBER = 500, 40
# A shape costs more to learn than to vet. So it must seem to have come twice in a row, and one that keeps changing is
# tried ever more rarely.
_MISSES_TO_LEARN_AT = frozenset(2 * 4**power for power in range(16))


@dataclass(slots=True)
class _Shape:
    """The bytes around the numbers of one resource's metrics."""

    learnt: tuple[struct.Struct, bytes, int] | None = None  # What picks them, their digest, and the points.
    weight: int = _BYTES_PER_SHAPE
    misses: int = 0
    sample: int = 0  # From the miss before it is to be learnt.
    is_used: bool = True


class CachingValidator(Validator):
    """May be used on the loop and beside it at once: a race loses an answer, and never gives a wrong one."""

    def __init__(self) -> None:
        super().__init__("metrics")
        self._shapes: dict[tuple[int, int], _Shape] = {}  # By the hash of the resource, and the length.
        self._weight = 0

    def count(self, body: bytes, size_check: SizeCheck | None = None) -> int | None:
        if size_check:
            size_check.down_to("ResourceMetrics")
        try:
            request = _Request.FromString(body)
            entries = [(entry, self._shape_of(entry)) for entry in request.entries]
        except DecodeError:
            return None
        # Unknown fields show in the size, which costs less than a list of them.
        if sum(len(wire.header(1, len(entry))) + len(entry) for entry, _ in entries) != len(body):
            return None
        count, new = 0, []
        for entry, shape in entries:
            if (learnt := shape.learnt) and _digest(learnt[0], entry) == learnt[1]:
                count, shape.misses = count + learnt[2], 0
            else:
                new.append((entry, shape))
        if not new:
            return count
        if size_check:
            size_check.check()
        vetted = super().count(body if len(new) == len(entries) else b"".join([wire.message(1, one) for one, _ in new]))
        if vetted is None:
            return None
        for entry, shape in new:
            shape.misses += 1
            if shape.misses + 1 in _MISSES_TO_LEARN_AT:
                shape.sample = _sample(entry)
            elif shape.misses in _MISSES_TO_LEARN_AT and self._weight < _MAX_BYTES and shape.sample == _sample(entry):
                self._learn(shape, entry)
        return count + vetted

    def evict_idle(self) -> None:
        """All that has not come since the last call."""
        self._shapes = shapes = {key: shape for key, shape in list(self._shapes.items()) if shape.is_used}
        kept = list(shapes.values())
        for shape in kept:
            shape.is_used = False
        self._weight = sum(shape.weight for shape in kept)

    def _shape_of(self, entry: bytes) -> _Shape:
        key = xxh3_64_intdigest(_Entry.FromString(entry).resource), len(entry)
        if shape := self._shapes.get(key):
            shape.is_used = True
            return shape
        shape = _Shape()
        if self._weight < _MAX_BYTES:
            self._shapes[key] = shape
            self._weight += shape.weight
        return shape

    def _learn(self, shape: _Shape, entry: bytes) -> None:
        if swells(wire.message(1, entry), "metrics"):  # What is learnt skips the check of size.
            return
        codes, done, points = [], 0, 0
        for kind, point in _points(entry):
            points += 1
            for number, wire_type, start, stop in fields_of(entry, *point, ATTRIBUTE_TAG):
                if wire_type == FIXED64 or (kind, number) == _BUCKET_COUNTS:
                    codes.append(f"{start - done}s{stop - start}x")
                    done = stop
        weight = _BYTES_PER_SHAPE + _BYTES_PER_NUMBER * len(codes)
        if self._weight + weight - shape.weight <= _MAX_BYTES:
            around = struct.Struct(f"<{''.join(codes)}{len(entry) - done}s")
            self._weight += weight - shape.weight
            shape.learnt, shape.weight = (around, _digest(around, entry), points), weight


def _digest(around: struct.Struct, entry: bytes) -> bytes:
    return xxh3_128_digest(b"".join(around.unpack(entry)))


def _sample(entry: bytes) -> int:
    """The hash of its first point's attributes."""
    kind, point = next(_points(entry), (0, (0, 0)))
    wanted = _ATTRIBUTE_FIELDS.get(kind)
    return hash(tuple([entry[start:stop] for number, _, start, stop in fields_of(entry, *point) if number == wanted]))


def _points(entry: bytes) -> Iterator[tuple[int, tuple[int, int]]]:
    """For each, the field of its kind of metric, and where it starts and stops."""

    def inside(span: tuple[int, int], wanted: int) -> Iterator[tuple[int, int]]:
        return ((start, stop) for number, _, start, stop in fields_of(entry, *span) if number == wanted)

    for scope in inside((0, len(entry)), 2):
        for metric in inside(scope, 2):
            for kind, _, start, stop in fields_of(entry, *metric):
                if kind in DATA_FIELDS:
                    yield from ((kind, point) for point in inside((start, stop), 1))
