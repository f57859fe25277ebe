"""Splits a validated OTLP request in two without decoding it."""

from collections.abc import Container, Sequence

from pipeline.data.signals import Signal
from pipeline.otlp.metric_template import DATA_FIELDS
from pipeline.protobuf import wire
from pipeline.protobuf.fields import iter_fields

# The numbers of the fields that lead from a request down to its points or records.
_TO_RECORDS = ({1}, {2}, {2})
_TO_POINTS = (*_TO_RECORDS, DATA_FIELDS, {1})


def cut_request(body: bytes, signal: Signal, size: int) -> tuple[bytes, bytes]:
    """Returns the first size items, and the rest. Neither part may be empty."""
    halves = _cut(body, _TO_POINTS if signal == "metrics" else _TO_RECORDS, size)
    assert not isinstance(halves, int)
    return halves


def _cut(body: bytes, path: Sequence[Container[int]], size: int) -> tuple[bytes, bytes] | int:
    """Returns the message's two parts, or its number of items if all of them go before the cut."""
    if not path:
        return 1
    head, tail, count, end = bytearray(), bytearray(), 0, 0
    is_cut = False
    for number, _, start, stop in iter_fields(body, 0, len(body)):
        field, end = body[end:stop], stop
        if number not in path[0]:
            head += field
            tail += field
        elif count == size:
            tail += field
            is_cut = True
        elif isinstance(found := _cut(body[start:stop], path[1:], size - count), int):
            head += field
            count += found
        else:
            head += wire.message(number, found[0])
            tail += wire.message(number, found[1])
            count, is_cut = size, True
    return (bytes(head), bytes(tail)) if is_cut else count
