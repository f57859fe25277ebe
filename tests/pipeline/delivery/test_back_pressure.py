"""No acknowledged point is lost behind `batch`, and exports keep pace with a crowd of targets."""

import asyncio

import grpc
import pytest

from pipeline import Collector, ConsumeError
from pipeline.runtime.clock import Clock, ManualClock
from tests.pipeline.delivery.rig import Backend, relay
from tests.pipeline.library.support import gauge, looped, values
from tests.support.peers import Sink, eventually, http_server, labels, page
from tests.support.rig import own_metrics, pipeline, running

DROPPED = ("processor_batch_dropped_points", "batch")
PAIRS = {"batch": {"send_batch_size": 2}}


@pytest.mark.parametrize(
    ("batch", "queue"),
    [
        ({}, {"queue_size": 1}),
        ({"send_batch_max_size": 2}, {"queue_size": 1}),
        ({}, {"queue_size": 2, "sizer": "items"}),
    ],
)
async def test_behind_batch_a_full_queue_refuses_senders_and_loses_nothing(batch, queue):
    processors = {"batch": {"send_batch_size": 2, **batch}}
    async with Backend(is_up=False) as backend, relay(backend, processors=processors, **queue) as r:
        assert [await r.send(1, 2), await r.send(3, 4, 5)] == ["OK", "OK"]
        assert [await r.send(0) for _ in range(20)] == ["UNAVAILABLE"] * 20
        assert r.account == {"queued": 5}
        backend.is_up = True
        await eventually(lambda: r.account == {"delivered": 5})
        assert await r.send(6) == "OK"
    assert (sorted(backend.numbers), own_metrics(r.service)[DROPPED]) == ([1, 2, 3, 4, 5, 6], 0)


async def test_a_shutdown_with_a_full_queue_ends_and_accounts_for_what_batch_held():
    async with (
        Backend(is_up=False) as backend,
        relay(backend, processors=PAIRS, clock=ManualClock(), queue_size=1) as r,
    ):
        assert [await r.send(1, 2), await r.send(3)] == ["OK", "OK"]
    assert (r.account, own_metrics(r.service)[DROPPED]) == ({"shutdown": 3}, 0)


async def test_two_batch_processors_in_a_row_do_not_let_a_full_queue_grow():
    processors = PAIRS | {"batch/2": PAIRS["batch"]}
    async with Backend(is_up=False) as backend, relay(backend, processors=processors, queue_size=1) as r:
        assert [await r.send(1, 2) for _ in range(10)] == ["OK"] * 3 + ["UNAVAILABLE"] * 7
        assert r.account == {"queued": 6}


async def test_a_memory_limiter_behind_batch_refuses_only_senders_that_still_wait(caplog):
    processors = PAIRS | {"memory_limiter": {"check_interval": "1s", "limit_mib": 1}}
    async with Backend() as backend, relay(backend, processors=processors) as r:
        await eventually(lambda: "Refusing data" in caplog.text)
        assert [await r.send(1, 2), await r.send(3)] == ["OK", "UNAVAILABLE"]
    assert backend.numbers == [1, 2]


def test_behind_batch_a_full_app_exporter_refuses_senders_and_loses_nothing():
    with Collector.from_dict(looped({"batch": {"send_batch_size": 1}}, queue_size=1, timeout="10ms")) as collector:
        collector.send(gauge(1))
        collector.send(gauge(2))
        with pytest.raises(ConsumeError, match='the exporter "app" is full'):
            collector.send(gauge(3))
    assert values(collector.batches()) == [1, 2]


async def test_what_batch_loses_to_an_exporter_with_no_queue_is_counted_and_later_senders_are_refused():
    async with (
        Backend(is_up=False) as backend,
        relay(backend, processors=PAIRS, retry={"enabled": False}, enabled=False) as r,
    ):
        assert [await r.send(1, 2), await r.send(3)] == ["OK", "UNAVAILABLE"]
        backend.is_up = True
        assert await r.send(3) == "OK"
    assert (backend.numbers, own_metrics(r.service)[DROPPED]) == ([3], 2)


@pytest.mark.parametrize(("bad", "requests"), [(-1, 2), (20, 50)])
async def test_a_backlog_is_joined_and_a_rejection_costs_only_the_bad_batch(bad, requests):
    gate = asyncio.Event()

    async def answer(request, call):
        await gate.wait()
        if bad in [one.scope_metrics[0].metrics[0].gauge.data_points[0].as_double for one in request.resource_metrics]:
            await call.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")

    async with Sink(answer=answer) as sink, relay(sink, {"exporters::otlp_grpc::timeout": 0}, num_consumers=1) as r:
        for number in range(51):
            await r.send(number)
        gate.set()
        await eventually(lambda: "queued" not in r.account)
    assert (sink.values("n"), len(sink.requests)) == ([n for n in range(51) if n != bad], requests)
    assert r.account.get("rejected", 0) == (bad > 0)


async def test_exports_keep_pace_with_many_new_targets():
    async def serve(_):
        return page("".join(f"m{number} 1\n" for number in range(20)))

    count = 2500
    async with Sink() as sink, http_server(serve) as port:
        job = {
            "job_name": "crowd",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [f"t{number}" for number in range(count)]}],
            "relabel_configs": [
                {"source_labels": ["__address__"], "target_label": "instance"},
                {"target_label": "__address__", "replacement": f"127.0.0.1:{port}"},
            ],
        }
        async with running(pipeline({"prometheus": {"config": {"scrape_configs": [job]}}}, sink), clock=Clock()) as run:
            await eventually(lambda: sum(len(one.resource_metrics) for one in sink.requests) >= count, max_wait=120)
    assert own_metrics(run)["exporter_enqueue_failed_metric_points", "otlp_grpc"] == 0
    assert len({labels(one.resource)["service.instance.id"] for one in sink.resources}) > count / 2
