"""Cuts a large OTLP message into small ones, as protobuf holds the GIL for the whole of a parse."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias

from pipeline.data.signals import Signal
from pipeline.protobuf import wire
from pipeline.protobuf.fields import LENGTH_DELIMITED, Extent, WireError, iter_fields

# For each level from a message down to its points or records: the numbers of the fields that lead there.
Path: TypeAlias = Sequence[Collection[int]]

DATA_FIELDS = {5, 7, 9, 10, 11}  # Of Metric: gauge, sum, histogram, exponential_histogram and summary.
_TO_RECORDS = ({1}, {2}, {2})
PATHS: dict[Signal, Path] = {"metrics": (*_TO_RECORDS, DATA_FIELDS, {1}), "logs": _TO_RECORDS, "traces": _TO_RECORDS}
PART_SIZE = 2 << 20


class Part(NamedTuple):
    """Some of a message's items, with the own fields of each message around them, such as a metric's name."""

    content: bytes
    continued: int = 0  # How many of those messages, from the outermost, began in an earlier part.


def parts_of(message: bytes, path: Path, size: int = PART_SIZE) -> list[Part]:
    """The parts have about `size` bytes. A malformed or unusual message stays whole, for protobuf to judge."""
    try:
        return _parts(message, (0, len(message)), path, size)
    except (WireError, IndexError):
        return [Part(message)]


def _parts(data: bytes, extent: Extent, path: Path, size: int) -> list[Part]:
    if extent[1] - extent[0] <= size or not path:
        return [Part(data[slice(*extent)])]
    own, runs = split_fields(data, extent, path[0], size)
    # Each part repeats the own fields. And of several data fields, a later one may replace the others.
    if not runs or len(own) > size // 4 or (path[0] is DATA_FIELDS and len(runs) > 1):
        return [Part(data[slice(*extent)])]
    parts: list[Part] = []
    for run in runs:
        if run[1] - run[0] <= size:
            parts.append(Part(own + data[slice(*run)], bool(parts)))
            continue
        [(number, _, start, stop)] = iter_fields(data, *run)
        for content, continued in _parts(data, (start, stop), path[1:], size):
            parts.append(Part(own + wire.message(number, content), bool(parts) + continued))
    return parts


def split_fields(data: bytes, extent: Extent, numbers: Collection[int], size: int) -> tuple[bytes, list[Extent]]:
    """Returns a message's own fields, and the submessages with these numbers in runs. Raises WireError and IndexError.

    A run is longer than `size` only if it is a single field.
    """
    own, runs = bytearray(), []
    first = end = extent[0]
    for number, wire_type, _, stop in iter_fields(data, *extent):
        is_own = number not in numbers or wire_type != LENGTH_DELIMITED
        if first < end and (is_own or stop - first > size):
            runs.append((first, end))
            first = end
        if is_own:
            own += data[end:stop]
            first = stop
        end = stop
    if end != extent[1]:
        raise WireError("a field is truncated")
    return bytes(own), [*runs, (first, end)] if first < end else runs
