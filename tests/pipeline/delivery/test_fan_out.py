"""Whether one exporter's refusal reaches the sender when other exporters have accepted its points."""

import asyncio
import contextlib

import aiohttp
import grpc
import pytest

from tests.pipeline.delivery.rig import FOR_EVER, Backend, storing
from tests.support.keda import keda_client
from tests.support.otlp import gauges
from tests.support.peers import Sink, eventually, free_port, send_otlp
from tests.support.rig import logged, own_metrics, receiving, running

AWAY, HEALTHY = "otlp_grpc/away", "otlp_grpc/healthy"
DROPPING = "Dropping refused data"


def route(*exporters, receiver="otlp", through=()):
    return {"receivers": [receiver], "processors": list(through), "exporters": list(exporters)}


def shapes(other, through):
    """The pipeline that has the full exporter is always `metrics`."""
    return {
        "one pipeline": {"metrics": route(AWAY, HEALTHY, other, through=through)},
        "two pipelines": {
            "metrics": route(AWAY, HEALTHY, through=through),
            "metrics/other": route(other, through=through),
        },
        "forward to the other": {
            "metrics": route(AWAY, HEALTHY, "forward", through=through),
            "metrics/other": route(other, receiver="forward"),
        },
        "forward to both": {
            "metrics/in": route("forward", through=through),
            "metrics": route(AWAY, HEALTHY, receiver="forward"),
            "metrics/other": route(other, receiver="forward"),
        },
    }


every_shape = pytest.mark.parametrize("shape", shapes("nop", ()))
with_and_without_batch = pytest.mark.parametrize("through", [[], ["batch"]], ids=["plain", "batch"])


class Central:
    """A collector with an exporter whose backend is away, and whose queue holds one batch."""

    def __init__(self):
        self.away, self.healthy = Backend(is_up=False), Backend()
        self.port, self.scaler_port, self.page_port = free_port(), free_port(), free_port()

    def config(self, pipelines):
        plain = {"tls": {"insecure": True}, "retry_on_failure": FOR_EVER}
        return {
            "receivers": receiving(self.port),
            "processors": {
                "batch": {"send_batch_size": 1},
                "batch/split": {"send_batch_size": 1, "send_batch_max_size": 1},
                "filter": {"metrics": {"metric": ['name != "n"']}},
                "memory_limiter": {"check_interval": "1s", "limit_mib": 1},
            },
            "connectors": {"forward": {}},
            "exporters": {
                AWAY: {"endpoint": self.away.endpoint, "sending_queue": {"queue_size": 1}, **plain},
                HEALTHY: {"endpoint": self.healthy.endpoint, **plain},
                "keda_scaler": {"endpoint": f"127.0.0.1:{self.scaler_port}", "warm_up": "0s"},
                "prometheus": {"endpoint": f"127.0.0.1:{self.page_port}"},
                "nop": {},
            },
            "service": {"pipelines": pipelines},
        }

    async def send(self, *numbers, names=("n",)):
        return [await send_otlp(self.port, gauges(**{name: [float(n)] for name in names})) for n in numbers]

    @property
    def dropped(self):
        counts = own_metrics(self.service)
        return {key: count for key, count in counts.items() if key[0].endswith("dropped_points") and count}


def lost(points, exporter=AWAY):
    return {("pipeline_dropped_points", "metrics", exporter): points}


@contextlib.asynccontextmanager
async def central(pipelines, *more):
    c = Central()
    async with c.away, c.healthy, running(c.config(pipelines), *more) as c.service:
        yield c


@every_shape
@with_and_without_batch
async def test_the_scaler_stays_fresh_beside_a_full_queue_whose_loss_is_counted(shape, through, caplog):
    queued = 2 if through else 1  # A full queue takes the batch that `batch` had acknowledged.
    async with central(shapes("keda_scaler", through)[shape]) as c, keda_client(c.scaler_port) as keda:
        assert await c.send(1, 2, 3, 4, 5, 6) == ["OK"] * 6
        assert await keda.ask("sum(n)") == 6
        c.away.is_up = True
        await eventually(lambda: len(c.away.numbers) == queued)
    assert (sorted(c.healthy.numbers), sorted(c.away.numbers)) == ([1, 2, 3, 4, 5, 6], [1, 2][:queued])
    assert c.dropped == lost(6 - queued)
    assert [(line["exporter"], line["error"]) for line in logged(caplog, DROPPING)] == [(AWAY, "sending queue is full")]


@every_shape
@with_and_without_batch
async def test_among_push_exporters_the_sender_is_refused_and_its_retry_loses_nothing(shape, through):
    queued = 2 if through else 1
    async with central(shapes("nop", through)[shape]) as c:
        assert await c.send(1, 2, 3) == ["OK"] * queued + ["UNAVAILABLE"] * (3 - queued)
        c.away.is_up = True
        for number in range(queued + 1, 4):
            await eventually(lambda: own_metrics(c.service)["exporter_queued_points", AWAY] == 0)
            assert await c.send(number) == ["OK"]
    assert (sorted(c.away.numbers), set(c.healthy.numbers), c.dropped) == ([1, 2, 3], {1, 2, 3}, {})


async def test_the_prometheus_page_stays_fresh_beside_a_full_queue_on_disk(tmp_path):
    on_disk = storing(tmp_path) | {f"exporters::{AWAY}::sending_queue::storage": "file_storage"}
    async with central({"metrics": route(AWAY, "prometheus")}, on_disk) as c, aiohttp.ClientSession() as client:
        assert await c.send(1, 2, 3) == ["OK"] * 3
        async with client.get(f"http://127.0.0.1:{c.page_port}/metrics") as answer:
            lines = (await answer.text()).splitlines()
    assert ([line.split()[-1] for line in lines if line.startswith("n")], c.dropped) == (["3"], lost(2))


async def test_a_batch_that_a_filter_keeps_from_the_scaler_is_not_retried_either():
    async with central({"metrics": route(AWAY), "metrics/other": route("keda_scaler", through=["filter"])}) as c:
        assert await c.send(1, 2, 3, names=["other"]) == ["OK"] * 3
        assert c.dropped == lost(2)


@pytest.mark.parametrize(("processor", "points"), [("filter", 2), ("batch/split", 6)])
async def test_the_loss_is_what_reached_the_full_exporter(processor, points):
    async with central({"metrics": route(AWAY, through=[processor]), "metrics/other": route("keda_scaler")}) as c:
        assert await c.send(1, 2, 3, names=["n", "b", "c"]) == ["OK"] * 3
        assert c.dropped == lost(points)


async def test_a_receiver_that_does_not_feed_the_scaler_is_still_refused():
    port = free_port()
    pipelines = {"metrics": route(AWAY) | {"receivers": ["otlp", "otlp/2"]}, "metrics/other": route("keda_scaler")}
    async with central(pipelines, {"receivers::otlp/2": receiving(port)["otlp"]}) as c:
        assert [*await c.send(1, 2), await send_otlp(port, gauges(n=[3.0]))] == ["OK", "OK", "UNAVAILABLE"]
        assert c.dropped == lost(1)


@pytest.mark.parametrize(
    ("limited", "other", "answer", "dropped"),
    [
        ("keda_scaler", "nop", "UNAVAILABLE", {}),
        ("nop", "keda_scaler", "OK", lost(1, "")),
        ("prometheus", "keda_scaler", "OK", lost(1, "")),
    ],
)
async def test_a_processors_refusal_follows_the_same_rule(limited, other, answer, dropped, caplog):
    async with central({"metrics": route(limited, through=["memory_limiter"]), "metrics/other": route(other)}) as c:
        await eventually(lambda: "Refusing data" in caplog.text)
        assert (await c.send(1), c.dropped) == ([answer], dropped)


async def test_the_scaler_gets_no_batch_whose_sender_is_still_kept_waiting():
    blocking = {f"exporters::{AWAY}::sending_queue::block_on_overflow": True}
    async with (
        central({"metrics": route("keda_scaler", HEALTHY, AWAY)}, blocking) as c,
        keda_client(c.scaler_port) as keda,
    ):
        sending = asyncio.create_task(c.send(1, 2))
        await eventually(lambda: len(c.healthy.numbers) == 2)
        assert await keda.ask("sum(n)") == 1
        c.away.is_up = True
        assert (await sending, await keda.ask("sum(n)")) == (["OK", "OK"], 2)
    assert (c.away.numbers, c.dropped) == ([1, 2], {})


async def test_a_refusal_for_good_reaches_the_sender_as_it_causes_no_retry():
    async def reject(_, call):
        await call.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")

    async with Sink(answer=reject) as sink:
        direct = {f"exporters::{AWAY}": {"endpoint": sink.endpoint, "sending_queue": {"enabled": False}}}
        async with central({"metrics": route(AWAY, "keda_scaler")}, direct) as c:
            assert await c.send(1) == ["INVALID_ARGUMENT"]
    assert c.dropped == {("exporter_dropped_points", AWAY, "rejected"): 1}
