"""OTLP requests in a row from one sender. An odd first byte says JSON; BREAK separates the requests."""

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.decode import decode_request
from pipeline.otlp.encode import encode_batch
from pipeline.otlp.json_format import message_as_json, parse_message
from pipeline.otlp.json_write import request_as_json
from tests.fuzz.recorded import specs
from tests.reference.harness import request_of

BREAK = b"\xfe\xfe\xfe"


def _field_names(descriptor, seen):
    for field in descriptor.fields:
        if field.full_name not in seen:
            seen.add(field.full_name)
            yield f'"{field.json_name}":'
            yield from _field_names(field.message_type, seen) if field.message_type else ()


WORDS = (
    *_field_names(ExportMetricsServiceRequest.DESCRIPTOR, set()),
    *(BREAK, "null", "true", '"NaN"', '"-Infinity"', "1e999", "-0.0", "18446744073709551615", "\\ud800", "{}", "[]"),
    *(b"\0\0\0\0\0\0\xf8\x7f", b"\xff" * 9 + b"\x01", b"\x80\x00"),
)


def run(data):
    """A request is taken, or is a DecodeError. Memoization changes nothing, and what we send we can read."""
    is_json, bodies, decoder = bool(data and data[0] % 2), data[1:].split(BREAK), CachingDecoder()
    for body in bodies:
        sent = _passed_on(_parsed, body, is_json)
        if not is_json:
            assert [_passed_on(decoder.decode, body) for _ in range(3)] == [sent] * 3
        if sent is not None:
            assert encode_batch(_parsed(sent, False)) == sent
            assert _parsed(request_as_json(sent), True).size == decoder.decode(sent).size


def _parsed(body, is_json):
    request = ExportMetricsServiceRequest()
    parse_message(body, request, is_json=is_json)
    return decode_request(request)


def _passed_on(decode, *arguments):
    try:
        batch = decode(*arguments)
    except DecodeError:
        return None
    return encode_batch(batch)


def seeds():
    for spec in (spec for spec in specs() if "signal" not in spec):  # The subject reads metrics.
        requests = [request_of(entry) for entry in spec.get("otlp", ())[:2]]
        yield b"\0" + BREAK.join(request.SerializeToString() for request in requests)
        yield from (b"\1" + message_as_json(request) for request in requests[:1])
