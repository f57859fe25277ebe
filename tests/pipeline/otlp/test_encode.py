"""Compares our encoder and caching decoder with opentelemetry-proto."""

import random

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from pipeline.otlp.caching_decoder import CachingDecoder
from pipeline.otlp.decode import decode_request
from pipeline.otlp.encode import encode_batch
from tests.reference.harness import request_of
from tests.support.otlp import encode_chunk


def record(required=(), /, **optional):
    return st.fixed_dictionaries(dict(required), optional=optional)


def few(items):
    return st.lists(items, max_size=3)


texts = st.text(max_size=4) | st.just("x" * 200)
doubles, int64s, uint64s = st.floats(), st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**64 - 1)
int32s, uint32s = st.integers(-(2**31), 2**31 - 1), st.integers(0, 2**32 - 1)
scalars = {
    "string_value": texts,
    "bool_value": st.booleans(),
    "int_value": int64s,
    "double_value": doubles,
    "bytes_value": st.binary(max_size=3),
}


def pairs_of(values):
    return st.dictionaries(texts, values, max_size=2).map(
        lambda found: [{"key": k, "value": v} for k, v in found.items()]
    )


values = st.recursive(
    st.one_of(st.just({}), *(record({name: kind}) for name, kind in scalars.items())),
    lambda inner: (
        record({"array_value": record(values=few(inner))}) | record({"kvlist_value": record(values=pairs_of(inner))})
    ),
    max_leaves=3,
)
attributes = pairs_of(values)
exemplars = few(
    record(
        filtered_attributes=attributes,
        time_unix_nano=uint64s,
        as_int=int64s,
        trace_id=st.binary(min_size=16, max_size=16).filter(any),  # An id of zeros is no id.
    )
)
common = {"attributes": attributes, "time_unix_nano": uint64s, "start_time_unix_nano": uint64s, "flags": uint32s}
spread = {"count": uint64s, "sum": doubles, "min": doubles, "max": doubles, "exemplars": exemplars, **common}
buckets = record(offset=int32s, bucket_counts=few(uint64s))
fillable = few(record({"as_double": doubles}, attributes=attributes, time_unix_nano=uint64s))
numbers = fillable | few(record(as_double=doubles, exemplars=exemplars, **common) | record(as_int=int64s, **common))
data = {
    "gauge": record(data_points=numbers),
    "sum": record(data_points=numbers, aggregation_temporality=st.integers(0, 2), is_monotonic=st.booleans()),
    "histogram": record(data_points=few(record(bucket_counts=few(uint64s), explicit_bounds=few(doubles), **spread))),
    "exponential_histogram": record(
        data_points=few(
            record(
                {"positive": buckets, "negative": buckets},
                scale=int32s,
                zero_count=uint64s,
                zero_threshold=doubles,
                **spread,
            )
        )
    ),
    "summary": record(
        data_points=few(
            record(count=uint64s, sum=doubles, quantile_values=few(record(quantile=doubles, value=doubles)), **common)
        )
    ),
}
metrics = st.one_of(
    record({kind: one}, name=texts, unit=texts, description=texts, metadata=attributes) for kind, one in data.items()
)
scopes = record(
    {"scope": record(name=texts, version=texts, attributes=attributes), "metrics": few(metrics)}, schema_url=texts
)
resource = record(attributes=attributes, dropped_attributes_count=uint32s, entity_refs=few(record(type=texts)))
resources = record({"resource": resource, "scope_metrics": st.lists(scopes, min_size=1, max_size=2)}, schema_url=texts)


@settings(max_examples=150)
@given(st.lists(resources, min_size=1, max_size=2))
def test_any_request_comes_out_as_it_went_in(resource_metrics):
    request = ExportMetricsServiceRequest(resource_metrics=resource_metrics)
    batch = decode_request(request)

    for _ in ("first time", "memoized"):
        assert (
            ExportMetricsServiceRequest.FromString(encode_batch(batch)).SerializeToString()
            == request.SerializeToString()
        )


def outcome(decode, body):
    try:
        return ExportMetricsServiceRequest.FromString(encode_batch(decode(body))).SerializeToString()
    except DecodeError:
        return "refused"


def parse_uncached(body):
    return decode_request(ExportMetricsServiceRequest.FromString(body))


@settings(max_examples=100)
@given(st.lists(resources, min_size=1, max_size=2))
def test_a_request_that_comes_again_reads_the_same(resource_metrics):
    body, decoder = ExportMetricsServiceRequest(resource_metrics=resource_metrics).SerializeToString(), CachingDecoder()

    assert [outcome(decoder.decode, body) for _ in range(3)] == [outcome(parse_uncached, body)] * 3


def steady(value, pod="a"):
    points = [
        {"attributes": {"pod": pod}, "timeUnixNano": 9 + value, "asDouble": value},
        {"timeUnixNano": 1, "asInt": -value},
    ]
    counted = [{"startTimeUnixNano": 1 + value, "timeUnixNano": 5, "asInt": value, "flags": 2}]
    metrics = [{"name": "g", "gauge": {"dataPoints": points}}, {"name": "s", "sum": {"dataPoints": counted}}]
    entry = {"resource": {"attributes": {"k": "v"}}, "scopeMetrics": [{"scope": {"name": "x"}, "metrics": metrics}]}
    return request_of([entry]).SerializeToString()


@pytest.mark.parametrize("seed", range(3))
def test_whichever_byte_changes_it_reads_as_protobuf_reads_it(seed):
    rng, decoder, body = random.Random(seed), CachingDecoder(), steady(1)
    for at in [*range(len(body))] * 3:
        changed = (
            body[:at] + bytes([rng.choice([rng.randrange(256), body[at] ^ 1 << rng.randrange(8)])]) + body[at + 1 :]
        )
        for one in (body, body, changed, changed, changed):
            assert outcome(decoder.decode, one) == outcome(parse_uncached, one), one.hex()


def test_a_layout_is_kept_while_only_numbers_change_and_goes_with_its_sender():
    decoder = CachingDecoder()

    def layout(*arguments):
        return decoder.decode(steady(*arguments)).chunks[0].layout

    first = layout(1)
    decoder.evict_idle()
    assert layout(2) is first
    second = layout(3, "b")
    assert second is not first
    decoder.evict_idle()
    decoder.evict_idle()
    assert layout(3, "b") is not second


def changing_point(rng, kind, labels, times, variation):
    """Returns a point with random optional fields, and so a random size."""
    point = {"attributes": labels, **times}
    optional = {"flags": 1, "exemplars": [{"as_double": rng.random()}]}
    optional |= times or {"time_unix_nano": rng.getrandbits(64), "start_time_unix_nano": rng.getrandbits(64)}
    point |= {name: value for name, value in optional.items() if rng.random() < variation}
    if kind == "histogram":
        return point | {"count": 3, "bucket_counts": [1] * (rng.randrange(20) if rng.random() < variation else 2)}
    return point | (rng.choice([{}, {"as_int": -5}]) if rng.random() < variation else {"as_double": rng.random()})


@pytest.mark.parametrize("seed", range(20))
def test_one_layout_serves_points_whose_sizes_change(seed):
    rng, layout = random.Random(seed), None
    labels = [[{"key": "k", "value": {"string_value": "v" * size}}] for size in range(95, 110)]  # Around 128 bytes.
    kinds = rng.choices(["gauge", "sum", "histogram"][: rng.randint(2, 3)], k=4)
    shapes = [(kind, rng.choices([[], *labels], k=rng.choice([0, 1, 5] if seed else [300]))) for kind in kinds]
    for variation in (0, 0, 0.1, 0.1, 1, 0.5, 0):
        times = rng.choice([{}, {"time_unix_nano": 7}, {"time_unix_nano": 7, "start_time_unix_nano": 5}])
        metrics = [
            {"name": "m", kind: {"data_points": [changing_point(rng, kind, one, times, variation) for one in points]}}
            for kind, points in shapes
        ]
        scopes = [{"scope": {}, "metrics": part} for part in (metrics[:1], [], metrics[1:])]
        request = ExportMetricsServiceRequest(resource_metrics=[{"resource": {}, "scope_metrics": scopes}])
        chunk = decode_request(request).chunks[0]
        layout = layout or chunk.layout

        assert ExportMetricsServiceRequest.FromString(encode_chunk(chunk.with_layout(layout, None))) == request
