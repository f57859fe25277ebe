"""Requests that are passed on as bytes, against the same requests decoded and encoded again."""

import asyncio
import random
import tracemalloc
from itertools import permutations

import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.data.metadata import NO_METADATA
from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.decode import decode_request
from pipeline.otlp.decoded_size import SizeCheck
from pipeline.otlp.encode import encode_batch
from pipeline.otlp.passthrough import EncodedRequest, PassthroughBatch, batch_of, compress_requests, to_otlp
from pipeline.otlp.services import OTLP
from pipeline.otlp.split import split
from pipeline.otlp.validate import Validator
from pipeline.protobuf import wire
from tests.pipeline.otlp.test_encode import resources
from tests.pipeline.service.test_signals import carrying
from tests.support.otlp import whole_gauges
from tests.support.peers import Sink, free_port, send_otlp
from tests.support.rig import logged, pipeline, receiving, running

VALIDATORS = {signal: Validator(signal) for signal in OTLP}
IDS = {"trace_id": b"t" * 16, "span_id": b"s" * 8}


def pairs(**values):
    return [
        {"key": key, "value": {"string_value": one} if isinstance(one, str) else one} for key, one in values.items()
    ]


def request(signal, items):
    plain, nested = pairs(a="1", b="2"), {"array_value": {"values": [{"kvlist_value": {"values": pairs(b="1", c="")}}]}}
    word = {"metrics": "metrics", "logs": "logs", "traces": "spans"}[signal]
    scoped = {"scope": {"name": "s", "attributes": plain}, "log_records" if signal == "logs" else word: items}
    entry = {"resource": {"attributes": pairs(a=nested, c="3")}, f"scope_{word}": [scoped], "schema_url": "u"}
    return OTLP[signal].request(**{f"resource_{word}": [entry]}).SerializeToString()


KEYED = {"attributes": pairs(b="x", c={"int_value": 7})}
POINTS = [{"as_double": 1.5, "exemplars": [IDS | {"filtered_attributes": pairs(b="", c="")}]} | KEYED, KEYED]
SPAN = KEYED | {"status": {"code": 1}}
SAMPLES = {
    "metrics": request(
        "metrics",
        [
            {"name": "g", "description": "\n\0", "gauge": {"data_points": POINTS}},
            {"name": "h", "histogram": {"data_points": [KEYED | {"bucket_counts": [1, 2]}] * 2}},
        ],
    ),
    "logs": request("logs", [IDS | KEYED | {"body": {}}, {"body": {"kvlist_value": {"values": pairs(b="", c="")}}}]),
    "traces": request("traces", [SPAN | IDS | {"events": [KEYED] * 2, "links": [IDS | KEYED]}, SPAN]),
}


def decode(body, signal):
    return decode_request(OTLP[signal].request.FromString(body))


def passthrough(body, signal):
    return PassthroughBatch([EncodedRequest(body, VALIDATORS[signal].count(body), decode)], signal, "", NO_METADATA)


def meaning(body, signal):
    """What a peer reads. An attribute with no value has the empty one."""

    def pruned(node):
        if isinstance(node, dict):
            return {key: pruned(child) for key, child in node.items() if (key, child) != ("value", {})}
        return [pruned(child) for child in node] if isinstance(node, list) else node

    message = OTLP[signal].request.FromString(body)
    whole = message.SerializeToString()
    message.DiscardUnknownFields()
    assert message.SerializeToString() == whole, "a peer may refuse a field that we do not know"
    return pruned(MessageToDict(message))


@pytest.mark.parametrize("signal", OTLP)
def test_whichever_byte_changes_what_passes_through_would_have_been_accepted_and_means_the_same(signal):
    rng, body, passed = random.Random(signal), SAMPLES[signal], 0
    for at, byte in enumerate(body):
        for other in (byte ^ 1, (byte + 1) % 256, (byte - 1) % 256, byte ^ 8, 0x3A, rng.randrange(256)):
            changed = body[:at] + bytes([other]) + body[at + 1 :]
            if (count := VALIDATORS[signal].count(changed)) is not None:
                batch, passed = decode(changed, signal), passed + 1
                assert count == batch.size, changed.hex()
                assert meaning(changed, signal) == meaning(encode_batch(batch), signal), changed.hex()
    assert passed > len(body)


@pytest.mark.parametrize("signal", OTLP)
def test_whichever_byte_changes_known_attributes_read_as_new_ones(signal):
    def outcome(read, body):
        try:
            return encode_batch(read(body, signal))
        except DecodeError:
            return "refused"

    rng, body, decoder = random.Random(signal), SAMPLES[signal], CachingDecoder()
    for at, byte in enumerate(body):
        changed = body[:at] + bytes([rng.choice([byte ^ 1, byte ^ 0x80, rng.randrange(256)])]) + body[at + 1 :]
        assert outcome(decoder.decode, changed) == outcome(decode, changed), changed.hex()


def test_whichever_byte_changes_a_request_that_comes_again_is_counted_as_if_it_were_new():
    rng, body = random.Random(0), SAMPLES["metrics"]
    caching_validator, validator = CachingValidator(), VALIDATORS["metrics"]
    for at, byte in enumerate(body):
        changed = body[:at] + bytes([rng.choice([byte ^ 1, byte ^ 0x80, rng.randrange(256)])]) + body[at + 1 :]
        for one in (body, body, changed, body + changed):
            assert caching_validator.count(one) == validator.count(one), one.hex()


class RecordingSizeCheck(SizeCheck):
    was_run = False

    def check(self):
        self.was_run = True
        super().check()


def is_validated(caching_validator, body):
    """Counts a request of one point. The full size check runs before validation, and a template match skips both."""
    size_check = RecordingSizeCheck(body, "metrics", max_bytes=1 << 20)
    assert caching_validator.count(body, size_check) == 1
    return size_check.was_run


def test_new_numbers_need_no_validation_until_their_sender_has_gone_idle():
    def numbered(number):
        point = {"time_unix_nano": number, "count": number, "bucket_counts": [number, 1]}
        return request("metrics", [{"histogram": {"data_points": [point]}}])

    caching_validator = CachingValidator()
    assert all(is_validated(caching_validator, numbered(number)) for number in (1, 2))
    caching_validator.evict_idle()
    assert not is_validated(caching_validator, numbered(3))
    caching_validator.evict_idle()
    caching_validator.evict_idle()
    assert is_validated(caching_validator, numbered(3))


NO_BODY = wire.message(5, b"")


def log_records(*bodies):
    empty = wire.message(1, b"")
    return wire.message(1, empty + wire.message(2, empty + b"".join(wire.message(2, body) for body in bodies)))


def nested_lists(depth):
    return wire.message(5, wire.message(1, nested_lists(depth - 1))) if depth else b""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (log_records(NO_BODY + wire.message(9, b"short")), "a trace id must be 16 bytes, not 5"),
        (log_records(wire.message(5, nested_lists(47))), "nested too deep"),
        *((log_records(NO_BODY + b"\x1a" + bytes([missing]), NO_BODY), "was corrupt") for missing in range(1, 36, 2)),
    ],
)
def test_a_bad_record_is_not_passed_through(body, reason):
    with pytest.raises(DecodeError, match=reason):
        decode(body, "logs")
    assert VALIDATORS["logs"].count(body) is None


# Metrics have the same field numbers as log records.
GAUGE, SUM = (wire.message(kind, wire.message(1, b"")) for kind in (5, 7))


@pytest.mark.parametrize(("signal", "twice"), [("metrics", GAUGE + SUM), ("metrics", GAUGE * 2), ("logs", NO_BODY * 2)])
def test_a_field_that_occurs_twice_is_not_made_up_for_by_one_that_is_missing(signal, twice):
    once = twice[len(twice) // 2 :]
    assert VALIDATORS[signal].count(log_records(once, once, once)) == 3
    assert [VALIDATORS[signal].count(log_records(*order)) for order in permutations([twice, once, b""])] == [None] * 6


def test_a_malformed_data_field_is_refused_though_another_replaces_it():
    broken = wire.message(5, wire.message(1, wire.message(7, b"\x0a\x09short")))
    with pytest.raises(DecodeError, match="Metrics': Wire format was corrupt"):
        CachingDecoder().decode(log_records(broken + SUM))


def test_series_that_never_repeat_get_no_template():
    points = [{"attributes": pairs(pod=str(pod))} for pod in range(10, 50)]
    bodies, validator = [request("metrics", [{"gauge": {"data_points": [one]}}]) for one in points], CachingValidator()
    assert all(is_validated(validator, body) for body in bodies * 2)


LONG, LISTS = "x" * 50_000, {"array_value": {"values": [{"array_value": {}}] * 300}}


@pytest.mark.parametrize(
    "entry",
    [
        lambda name: {"schema_url": name + LONG},
        lambda name: {"schema_url": name, "scope_metrics": [{"scope": {"name": LONG}}]},
        lambda name: {"scope_metrics": [{"metrics": [{"metadata": pairs(**{name: LISTS})}]}]},
    ],
)
def test_the_decoders_cache_is_bounded_in_bytes(entry):
    bodies = [OTLP["metrics"].request(resource_metrics=[entry(str(one))]).SerializeToString() for one in range(40)]
    decoder = CachingDecoder(max_bytes=200_000)
    tracemalloc.start()
    try:
        for body in bodies:
            decoder.decode(body)
        assert tracemalloc.get_traced_memory()[0] < 500_000
    finally:
        tracemalloc.stop()


def points_in(batch):
    return [
        (chunk.layout.resource, scope.scope, metric.descriptor, attributes)
        for chunk in batch.chunks
        for scope in chunk.layout.scopes
        for metric in scope.metrics
        for attributes in metric.points
    ]


@settings(max_examples=40, derandomize=True)
@given(st.lists(resources, min_size=1, max_size=2))
def test_any_valid_request_passes_through_and_splits_anywhere(resource_metrics):
    body = OTLP["metrics"].request(resource_metrics=resource_metrics).SerializeToString()
    points = points_in(decode(body, "metrics"))
    for at in range(len(points) + 1):
        head, tail = split(passthrough(body, "metrics"), at)
        assert (head.size, tail.size) == (at, len(points) - at)
        assert (points_in(head), points_in(tail)) == (points[:at], points[at:])


@pytest.mark.parametrize("signal", OTLP)
def test_requests_and_chunks_in_one_batch_are_cut_like_chunks(signal):
    body = SAMPLES[signal]
    [piece], plain = passthrough(body, signal).pieces, decode(body * 3, signal)
    mixed = compress_requests(batch_of([piece, plain.chunks[1], piece], signal))
    for at in range(plain.size + 1):
        for ours, expected in zip(split(mixed, at), split(plain, at), strict=True):
            assert meaning(to_otlp(ours), signal) == meaning(encode_batch(expected), signal)
            assert encode_batch(ours) == encode_batch(expected)


async def test_a_relay_sends_what_came_also_from_a_backlog():
    port, release, sent = free_port(), asyncio.Event(), [OTLP["logs"].request.FromString(SAMPLES["logs"])] * 4

    async def answer(*_):
        await release.wait()

    async with Sink(answer=answer) as sink:
        config = pipeline(receiving(port), sink, {"batch": {"send_batch_size": 1}}, sending_queue={"num_consumers": 1})
        async with running(carrying(config, "logs")):
            assert [await send_otlp(port, one) for one in sent] == ["OK"] * 4
            release.set()

    assert sink.requests == sent


async def test_an_error_code_is_found_in_passthrough_requests(caplog):
    port, body = free_port(), whole_gauges(DCGM_FI_DEV_GPU_UTIL=4294967295.0)
    assert VALIDATORS["metrics"].count(body.SerializeToString()) == 1
    async with Sink() as sink, running(pipeline(receiving(port), sink)):
        for _ in range(500):
            if not logged(caplog, "A percentage is above 100"):
                await send_otlp(port, body)

    assert len(logged(caplog, "A percentage is above 100")) == 1
