"""The caching decoder and validator against the plain ones, on requests that repeat, change, or are large."""

import random

import pytest
from google.protobuf.message import DecodeError

from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.caching_validator import CachingValidator
from pipeline.otlp.encode import encode_batch
from pipeline.otlp.parts import PART_SIZE
from pipeline.otlp.split import split, split_into
from pipeline.protobuf import wire
from tests.pipeline.otlp.test_passthrough import IDS, VALIDATORS, decode, pairs, passthrough, request

KINDS = ("gauge", "sum", "histogram", "exponential_histogram", "summary")


def point(kind, shape, numbers):
    """The generator `shape` chooses the series and their fields, and `numbers` what changes between requests."""
    count, double = numbers.randrange(1, 300), numbers.random()
    own = {
        "histogram": {"count": count, "bucket_counts": [count, 0], "explicit_bounds": [1.0], "sum": double, "max": 2},
        "exponential_histogram": {"count": count, "positive": {"bucket_counts": [count]}, "negative": {}},
        "summary": {"sum": double, "quantile_values": [{"quantile": 0.5}]},
    }.get(kind) or shape.choice([{"as_double": double}, {"as_int": -count}, {}])
    maybe = {"start_time_unix_nano": count, "time_unix_nano": count + 1, "flags": 1}
    if kind != "summary" and not shape.randrange(20):
        maybe["exemplars"] = [IDS | {"as_int": 1, "filtered_attributes": pairs(e="x")}]
    labels = pairs(pod=shape.choice("ab"), padding="p" * shape.choice([0, 200]))
    return {"attributes": labels} | own | {key: one for key, one in maybe.items() if shape.randrange(4)}


def mixed(seed, numbers):
    shape, metrics = random.Random(seed), []
    for kind in shape.choices(KINDS, (4, 4, 4, 1, 2), k=6):
        same, size = shape.randrange(2), shape.randrange(8)
        own = random.Random(same) if same else shape  # Some metrics have the same points.
        metrics.append(
            {"name": shape.choice("mno"), kind: {"data_points": [point(kind, own, numbers) for _ in range(size)]}}
        )
    return request("metrics", metrics)


def outcome(read, body):
    try:
        return encode_batch(read(body, "metrics"))
    except DecodeError:
        return "refused"


@pytest.mark.parametrize("seed", range(12))
def test_new_numbers_new_series_and_damage_are_read_and_counted_as_without_a_cache(seed):
    rng, decoder, validator = random.Random(seed), CachingDecoder(), CachingValidator()
    for turn in range(60):
        body = mixed(seed * 10 + turn // 20, rng)
        at = rng.randrange(len(body))
        for one in (body, body[:at] + bytes([body[at] ^ 1 << rng.randrange(8)]) + body[at + 1 :], body):
            assert outcome(decoder.decode, one) == outcome(decode, one), one.hex()
            assert validator.count(one) == VALIDATORS["metrics"].count(one), one.hex()
        if turn % 25 == 24:
            decoder.evict_idle()


def large(resources, scopes, metrics, points, value=1.0):
    """Each message has a field of its own after its submessages, as well as before."""

    def each(count, number, before, inner, after):
        return b"".join([wire.message(number, before(at) + inner + after) for at in range(count)])

    def label(field):
        return lambda at: wire.message(field, wire.text(1, "k") + wire.message(2, wire.text(1, f"{at:3000}")))

    data = wire.message(7, each(points, 1, label(7), wire.double(4, value), b"") + wire.integer(2, 1))
    body = each(metrics, 2, lambda at: wire.text(1, f"m{at}"), data, wire.text(3, "unit"))
    body = each(scopes, 2, lambda at: wire.message(1, wire.text(1, f"s{at}")), body, wire.text(3, "scope url"))
    return each(resources, 1, lambda at: wire.message(1, wire.integer(2, at)), body, wire.text(3, "url"))


@pytest.mark.parametrize("shape", [(1500, 1, 1, 1), (1, 1500, 1, 1), (1, 1, 1500, 1), (1, 1, 1, 1500), (1, 2, 2, 750)])
def test_a_large_request_is_read_counted_and_split_like_a_small_one(shape):
    body, decoder = large(*shape), CachingDecoder()
    plain, first = decode(body, "metrics"), decoder.decode(body)
    assert len(body) > 2 * PART_SIZE
    assert encode_batch(first) == encode_batch(plain)
    assert decoder.decode(large(*shape, 2.0)).chunks[0].layout is first.chunks[0].layout
    assert CachingValidator().count(body) == plain.size
    for at in (401, 750, 1234):
        assert list(map(encode_batch, split(passthrough(body, "metrics"), at))) == list(
            map(encode_batch, split(plain, at))
        )

    damaged = b"\xff\xff".join(body.rsplit(b"  ", 1))  # The last label is not UTF-8.
    assert (outcome(decoder.decode, damaged), CachingValidator().count(damaged)) == ("refused", None)


@pytest.mark.parametrize("read", [decode, passthrough])
def test_many_parts_are_the_same_as_if_cut_one_by_one(read):
    body = b"".join(mixed(seed, random.Random(seed)) for seed in range(5))
    rest, expected = decode(body, "metrics"), []
    while rest.size:
        part, rest = split(rest, 3)
        expected.append(encode_batch(part))

    assert [encode_batch(part) for part in split_into(read(body, "metrics"), 3)] == expected
