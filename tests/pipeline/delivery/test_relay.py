"""Requests that are passed on as bytes, on every way that they can take to a peer."""

import asyncio
import contextlib
import sys

import pytest

from pipeline.delivery.otlp import RequestBuilder
from pipeline.otlp.decode import decode_request
from pipeline.otlp.passthrough import to_otlp
from pipeline.otlp.split import cut_request
from pipeline.otlp.validate import Validator
from tests.support.otlp import whole_gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

VALUES = [float(number) for number in range(3000)]
THIRDS = [whole_gauges(a=VALUES[at : at + 1000]) for at in range(0, 3000, 1000)]


def counted(service, name):
    return sum(value for key, value in own_metrics(service).items() if key[0] == f"exporter_{name}_points")


@contextlib.contextmanager
def calls_of(function):
    """Collects the first argument of each call of function on this thread."""
    seen, code = [], function.__code__

    def profile(frame, event, _):
        if event == "call" and frame.f_code is code:
            seen.append(frame.f_locals[code.co_varnames[0]])

    sys.setprofile(profile)
    try:
        yield seen
    finally:
        sys.setprofile(None)


async def test_batches_are_cut_to_their_size_in_order_without_walking_the_rest_each_time():
    port = free_port()
    batch = {"batch": {"send_batch_size": 23, "send_batch_max_size": 23, "timeout": "24h"}}
    async with Sink() as sink, running(pipeline(receiving(port), sink, batch, sending_queue={"num_consumers": 1})):
        with calls_of(cut_request) as walked:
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


async def test_one_exporter_may_decode_what_another_passes_through():
    port, exported = free_port(), []
    async with Sink() as sink, running(pipeline(receiving(port), sink, {"batch": {}}), exported=exported):
        await asyncio.gather(*(send_otlp(port, one) for one in THIRDS))

    assert sorted(sink.values("a")) == sorted(point.value for view in exported for point in view.points()) == VALUES


def test_these_requests_are_passed_through():
    assert Validator("metrics").count(THIRDS[0].SerializeToString()) == 1000


def test_a_batch_like_the_last_is_encoded_once_and_cut_in_the_same_places():
    batch = decode_request(whole_gauges(**{"long" * 1000: [1.0] * 10}))
    batch, builder = batch.with_chunks(batch.chunks * 3600), RequestBuilder()

    with calls_of(to_otlp) as encoded:
        first, second = builder.requests(batch), builder.requests(batch)

    assert [one.payload for one in first] == [one.payload for one in second]
    assert [one.size for one in encoded] == [36_000] + [9000] * 8


def test_a_huge_point_does_not_split_the_next_batch():
    builder = RequestBuilder()
    builder.requests(decode_request(whole_gauges(**{"long" * 500_000: 1.0})))

    assert len(builder.requests(decode_request(THIRDS[0]))) == 1
