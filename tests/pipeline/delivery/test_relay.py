"""Requests that are passed on as bytes, on every way that they can take to a peer."""

import asyncio

import pytest

from pipeline.delivery.otlp import RequestBuilder
from pipeline.otlp import split as splitting
from pipeline.otlp.decode import decode_request
from pipeline.otlp.validate import Validator
from tests.support.otlp import whole_gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

VALUES = [float(number) for number in range(3000)]
THIRDS = [whole_gauges(a=VALUES[at : at + 1000]) for at in range(0, 3000, 1000)]


def counted(service, name):
    return sum(value for key, value in own_metrics(service).items() if key[0] == f"exporter_{name}_points")


def watching(monkeypatch, name):
    """The first argument of each call of a function that `split` uses."""
    seen, real = [], getattr(splitting, name)
    monkeypatch.setattr(splitting, name, lambda first, *rest: seen.append(first) or real(first, *rest))
    return seen


async def test_batches_are_cut_to_their_size_in_order_without_walking_the_rest_each_time(monkeypatch):
    port, walked = free_port(), watching(monkeypatch, "cut_request")
    batch = {"batch": {"send_batch_size": 23, "send_batch_max_size": 23, "timeout": "24h"}}
    async with Sink() as sink, running(pipeline(receiving(port), sink, batch, sending_queue={"num_consumers": 1})):
        assert [await send_otlp(port, one) for one in THIRDS] == ["OK"] * 3

    assert sink.values("a") == VALUES
    assert [decode_request(one).size for one in sink.requests] == [23] * 130 + [10]
    assert len(sink.resources) == 131 + 2  # Two batches hold parts of two requests.
    assert 0 < sum(map(len, walked)) < 10 * sum(one.ByteSize() for one in THIRDS)


@pytest.mark.parametrize(
    "queue", [{}, {"enabled": False}, {"batch": {"sizer": "bytes", "min_size": 50_000, "max_size": 50_000}}]
)
async def test_each_point_reaches_a_peer_with_a_low_limit_once(queue):
    port = free_port()
    async with Sink(largest=5000) as sink, running(pipeline(receiving(port), sink, sending_queue=queue)) as service:
        assert [await send_otlp(port, one) for one in THIRDS] == ["OK"] * 3
        await eventually(lambda: counted(service, "delivered") == 3000)

    assert sorted(sink.values("a")) == VALUES


async def test_one_exporter_may_look_into_what_another_passes_on():
    port, exported = free_port(), []
    async with Sink() as sink, running(pipeline(receiving(port), sink, {"batch": {}}), exported=exported):
        await asyncio.gather(*(send_otlp(port, one) for one in THIRDS))

    assert sorted(sink.values("a")) == sorted(point.value for view in exported for point in view.points()) == VALUES


def test_these_requests_stay_sealed():
    assert Validator("metrics").count(THIRDS[0].SerializeToString()) == 1000


def test_a_batch_like_the_last_is_encoded_once_and_cut_in_the_same_places(monkeypatch):
    batch = decode_request(whole_gauges(**{"long" * 1000: [1.0] * 10}))
    batch, packer, encoded = batch.holding(batch.chunks * 3600), RequestBuilder(), watching(monkeypatch, "otlp_of")

    first, second = packer.requests(batch), packer.requests(batch)

    assert [one.payload for one in first] == [one.payload for one in second]
    assert [one.size for one in encoded] == [36_000] + [9000] * 8


def test_a_huge_point_does_not_shred_the_next_batch():
    packer = RequestBuilder()
    packer.requests(decode_request(whole_gauges(**{"long" * 500_000: 1.0})))

    assert len(packer.requests(decode_request(THIRDS[0]))) == 1
