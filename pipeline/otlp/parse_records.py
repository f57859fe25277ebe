"""Parses a request of logs or traces into `ParsedChunk`s. Only the attributes are decoded.

What is left in a message is made to match our encoder's output, so that the protobuf library can write it. A log record
whose body is not text is decoded instead.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValueList

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.layout import Descriptor
from pipeline.data.parsed_chunk import ParsedChunk, ParsedRecord, ParsedScope, are_flat
from pipeline.data.records import (
    LOG_RECORDS,
    SPAN_ID_SIZE,
    SPANS,
    TRACE_ID_SIZE,
    LogRecord,
    Record,
    Span,
    SpanEvent,
    SpanLink,
)
from pipeline.data.signals import Signal
from pipeline.otlp.attribute_cache import with_raw_attributes
from pipeline.otlp.decode import decode_log_record, decode_resource, decode_scope, decode_span, decode_value
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.pair_encoder import PairEncoder
from pipeline.otlp.services import OTLP
from pipeline.protobuf.descriptors import describe_messages, message_classes

_MAX_BYTES = 4 << 20  # Beyond this, single calls into protobuf would keep the event loop waiting.

_ID_SIZES = {"trace_id": TRACE_ID_SIZE, "span_id": SPAN_ID_SIZE, "parent_span_id": SPAN_ID_SIZE}
_TIMES = ("time", "observed_time", "start_time", "end_time")
# Where a message keeps the fields that the model names differently.
_PATHS = {
    **{name: f"{name}_unix_nano" for name in _TIMES},
    "status_code": "status.code",
    "status_message": "status.message",
    "body": "body.string_value",
}
_EVENT_PAIRS, _LINK_PAIRS = PairEncoder(3), PairEncoder(4)
[_RawPairs] = message_classes(describe_messages("pairs", {"Pairs": {"values": (1, "*bytes")}}), "Pairs")


class _Parsed(ParsedRecord):
    __slots__ = ()

    def __init_subclass__(cls, model: type[Record]) -> None:
        for name in model._fields:
            if not hasattr(cls, name):
                setattr(cls, name, property(attrgetter(f"message.{_PATHS.get(name, name)}")))

    def with_field(self, name: str, value: Any) -> Record | ParsedRecord:
        if type(value) is not str and type(value) is not int:
            return self._replace(**{name: value})
        message = self.message.__deepcopy__()  # `deepcopy` itself takes longer than the copy.
        try:
            if name in _PATHS:
                owner, _, field = _PATHS[name].rpartition(".")
                setattr(getattr(message, owner) if owner else message, field, value)
            else:
                setattr(message, name, value)
        except (ValueError, TypeError):  # Such as text that is not valid UTF-8, or a number as a body.
            return self._replace(**{name: value})
        return type(self)(message)


class _ParsedLogRecord(_Parsed, model=LogRecord):
    __slots__ = ()

    def decoded(self) -> LogRecord:
        return decode_log_record(self.message, _read_attributes)


class _ParsedSpan(_Parsed, model=Span):
    __slots__ = ()

    @property
    def events(self) -> tuple[SpanEvent, ...]:
        return self.decoded().events if self.message.events else ()

    @property
    def links(self) -> tuple[SpanLink, ...]:
        return self.decoded().links if self.message.links else ()

    def decoded(self) -> Span:
        return decode_span(self.message, _read_attributes)


def _log_records(messages: Sequence[Any], _: Any) -> list[Record | ParsedRecord]:
    return [
        _ParsedLogRecord(one) if one.body.string_value else decode_log_record(one, _read_attributes) for one in messages
    ]


def _spans(messages: Sequence[Any], merged: Any) -> list[Record | ParsedRecord]:
    for one in messages:
        if not one.HasField("status"):
            one.status.SetInParent()
    if merged.events:
        _rewrite_attributes([event for one in messages for event in one.events[:]], _EVENT_PAIRS)
    if merged.links:
        _rewrite_attributes(links := [link for one in messages for link in one.links[:]], _LINK_PAIRS)
        for name in ("trace_id", "span_id"):
            _check_ids(links, name, [getattr(link, name) for link in links])
    return list(map(_ParsedSpan, messages))


class _Format(NamedTuple):
    descriptor: Descriptor
    resources: str  # The names of the fields that lead from a request down to its records.
    scopes: str
    records: str
    ids: dict[str, int]  # Field numbers.
    lists: dict[str, int]
    wrap: Callable[[Sequence[Any], Any], list[Record | ParsedRecord]]


_FORMATS: dict[Signal, _Format] = {
    "logs": _Format(
        LOG_RECORDS, "resource_logs", "scope_logs", "log_records", {"trace_id": 9, "span_id": 10}, {}, _log_records
    ),
    "traces": _Format(
        SPANS,
        "resource_spans",
        "scope_spans",
        "spans",
        {"trace_id": 1, "span_id": 2, "parent_span_id": 4},
        {"events": 11, "links": 13},
        _spans,
    ),
}


def parse_records(body: bytes, signal: Signal, size_check: SizeCheck) -> list[ParsedChunk] | None:
    """Returns None if the request must be decoded instead. size_check may raise."""
    if signal == "metrics" or len(body) > _MAX_BYTES:
        return None
    size_check.check()
    try:
        return _chunks(body, signal)
    except DecodeError:  # The plain decoder finds the first fault, and words it.
        return None


def _chunks(body: bytes, signal: Signal) -> list[ParsedChunk]:
    form = _FORMATS[signal]
    request = with_raw_attributes(OTLP[signal].request).FromString(body)
    resources = getattr(request, form.resources)[:]
    # Entity references are passed on with their unknown fields, so read them before those are discarded.
    identities = [decode_resource(one.resource, one.schema_url) for one in resources]
    request.DiscardUnknownFields()
    scopes = [getattr(one, form.scopes)[:] for one in resources]
    by_scope = [getattr(one, form.records)[:] for one in chain.from_iterable(scopes)]
    messages = list(chain.from_iterable(by_scope))
    merged = _merged_request(signal).FromString(body).resource.scope.record
    for name in form.ids:
        _check_ids(messages, name, getattr(merged, name)[:])
    attributes, is_flat = _take_attributes(messages)
    records = form.wrap(messages, merged)
    chunks, sizes, start = [], map(len, by_scope), 0
    for resource, own_scopes in zip(identities, scopes, strict=True):
        parsed = []
        for one in own_scopes:
            rows = slice(start, start := start + next(sizes))
            scope = decode_scope(one.scope, one.schema_url)
            parsed.append(ParsedScope(scope, records[rows], attributes[rows], is_flat))
        chunks.append(ParsedChunk(form.descriptor, resource, parsed))
    return chunks


@cache
def _merged_request(signal: Signal) -> Any:
    """Protobuf merges all occurrences of a field that is not repeated. So this lists a field of all records at once."""
    form = _FORMATS[signal]
    messages = {
        "Request": {"resource": (1, "Resource")},
        "Resource": {"scope": (2, "Scope")},
        "Scope": {"record": (2, "Record")},
        "Record": {name: (number, "*bytes") for name, number in (form.ids | form.lists).items()},
    }
    return message_classes(describe_messages("merged", messages), "Request")[0]


def _check_ids(messages: Iterable[Any], name: str, ids: list[bytes]) -> None:
    """Also removes the ids that are all zeros, as the encoder leaves those out."""
    size = _ID_SIZES[name]
    if not {0, size}.issuperset(map(len, ids)):
        raise DecodeError
    if (zeros := bytes(size)) in ids:
        for message in messages:
            if getattr(message, name) == zeros:
                message.ClearField(name)


def _take_attributes(messages: Sequence[Any]) -> tuple[list[dict[str, Value]], bool]:
    """Moves the attributes out of the messages. Also returns whether they are free of lists and maps."""
    encoded = [one.attributes[:] for one in messages]
    for one in messages:
        one.ClearField("attributes")
    distinct = list(dict.fromkeys(chain.from_iterable(encoded)))  # Most pairs recur within a request.
    items = _decode_pairs(distinct)
    item_of = dict(zip(distinct, items, strict=True)).__getitem__
    return [dict(map(item_of, own)) for own in encoded], are_flat(map(itemgetter(1), items))


def _rewrite_attributes(messages: Sequence[Any], encoder: PairEncoder) -> None:
    """Checks the attributes, and removes duplicate keys and unknown fields."""
    for message, encoded in zip(messages, encoder.encode_each(_take_attributes(messages)[0]), strict=True):
        message.MergeFromString(encoded)


def _read_attributes(field: Any) -> Attributes:
    return Attributes(dict(_decode_pairs(field[:]))) if field else NO_ATTRIBUTES


def _decode_pairs(encoded: list[bytes]) -> list[tuple[str, Value]]:
    pairs = KeyValueList.FromString(_RawPairs(values=encoded).SerializeToString()).values[:]
    return [(pair.key, pair.value.string_value or decode_value(pair.value, 0)) for pair in pairs]
