"""Encodes a point's exemplars. A page may have a new one on every other line, so most take just one call."""

import struct
from collections.abc import Callable, Iterable
from functools import lru_cache

from pipeline.data.attributes import NO_ATTRIBUTES
from pipeline.data.points import Exemplar
from pipeline.otlp.encode_values import encode_pairs
from pipeline.protobuf import wire
from pipeline.protobuf.wire import UINT64

_TIME, _DOUBLE, _SPAN_ID, _TRACE_ID, _INT, _ATTRIBUTES = range(2, 8)
_TIME_TAG, _DOUBLE_TAG = (field << 3 | 1 for field in (_TIME, _DOUBLE))


def encode_exemplars(field: int, exemplars: Iterable[Exemplar]) -> bytes:
    parts = []
    for value, time, attributes, trace_id, span_id in exemplars:
        pairs = b"" if attributes is NO_ATTRIBUTES else encode_pairs(_ATTRIBUTES, attributes.to_dict())
        if type(value) is float:
            pack, start, span_start, trace_start = _template(field, len(span_id), len(trace_id), len(pairs))
            parts.append(
                pack(start, time & UINT64, _DOUBLE_TAG, value, span_start, span_id, trace_start, trace_id, pairs)
            )
        else:
            number = wire.fixed64(_INT, value) if isinstance(value, int) else wire.double(_DOUBLE, value)
            ids = wire.message(_SPAN_ID, span_id) + wire.message(_TRACE_ID, trace_id)
            parts.append(wire.message(field, wire.fixed64(_TIME, time) + number + ids + pairs))
    return b"".join(parts)


@lru_cache(maxsize=512)
def _template(
    field: int, span_size: int, trace_size: int, pairs_size: int
) -> tuple[Callable[..., bytes], bytes, bytes, bytes]:
    """Returns the function that packs an exemplar, and the bytes before its time, its span id and its trace id."""
    span_start, trace_start = wire.header(_SPAN_ID, span_size), wire.header(_TRACE_ID, trace_size)
    rest = f"QBd{len(span_start)}s{span_size}s{len(trace_start)}s{trace_size}s{pairs_size}s"
    start = wire.header(field, 1 + struct.calcsize(f"<{rest}")) + bytes([_TIME_TAG])
    return struct.Struct(f"<{len(start)}s{rest}").pack, start, span_start, trace_start
