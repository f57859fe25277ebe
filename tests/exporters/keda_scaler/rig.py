"""A central scaler behind the otlp receiver, on a clock that the test moves."""

import contextlib

from pipeline.runtime.clock import ManualClock
from tests.reference.harness import request_of
from tests.support.keda import Keda, keda_client
from tests.support.peers import free_port, send_otlp
from tests.support.rig import own_metrics, receiving, running

STALE = object()


class Scaler(Keda):
    def __init__(self, channel, service, clock, otlp_port):
        super().__init__(channel)
        self.service, self.clock, self.otlp_port = service, clock, otlp_port

    async def send(self, *metrics, **options):
        await self.send_all(self.entry(*metrics, **options))

    async def send_all(self, *entries):
        assert await send_otlp(self.otlp_port, request_of(list(entries))) == "OK"

    def entry(self, *metrics, target="a", ago=0, time=None, scope="", **resource):
        """A scraped target's resource, or with target=None an SDK's. Points with no time get the clock's."""
        time = self.clock.time_ns() - round(ago * 1e9) if time is None else time
        for metric in metrics:
            for data in (part for part in metric.values() if isinstance(part, dict)):
                data["dataPoints"] = [{"timeUnixNano": time} | point for point in data["dataPoints"]]
        scraped = {"service.instance.id": target, "url.scheme": "http"} if target else {}
        attributes = {"service.name": "job", **scraped, **resource}
        scopes = [{"scope": {"name": scope}, "metrics": list(metrics)}]
        return {"resource": {"attributes": attributes}, "scopeMetrics": scopes}

    async def pods(self, target="a", ago=0, up=None, **values):
        """The gauge `load`, with a series for each pod. A pod is named after its `svc`, and a digit."""
        points = [point(value, pod=pod, svc=pod.rstrip("0123456789")) for pod, value in values.items()]
        await self.send(gauge("load", *points), *([] if up is None else [gauge("up", up)]), target=target, ago=ago)

    async def rounds(self, count, interval=5):
        """Advance the clock before each round."""
        for number in range(count):
            await self.clock.advance(interval)
            yield number

    def counted(self, name, *labels):
        return own_metrics(self.service)[name, "keda_scaler", *labels]


def point(value, **attributes):
    if value is STALE:
        return {"attributes": attributes, "flags": 1}
    return {"attributes": attributes, "asInt" if isinstance(value, int) else "asDouble": value}


def gauge(name, *points):
    return {"name": name, "gauge": {"dataPoints": [one if isinstance(one, dict) else point(one) for one in points]}}


def counter(name, *points, temporality=2):
    kind = {"aggregationTemporality": temporality, "isMonotonic": True}
    return {"name": name, "sum": gauge(name, *points)["gauge"] | kind}


def histogram(name, counts, bounds=(1, 2, 4), total=10.0, temporality=2, **attributes):
    buckets = {"explicitBounds": list(bounds), "bucketCounts": counts, "count": sum(counts), "sum": total}
    data = {"aggregationTemporality": temporality, "dataPoints": [{"attributes": attributes, **buckets}]}
    return {"name": name, "histogram": data}


@contextlib.asynccontextmanager
async def scaler(*more_config, clock=None, **settings):
    """It needs no warm-up, unless warm_up is given; None is the default."""
    port, otlp_port, clock = free_port(), free_port(), clock or ManualClock()
    config = {
        "receivers": receiving(otlp_port),
        "exporters": {"keda_scaler": {"endpoint": f"127.0.0.1:{port}", "warm_up": "0s", **settings}},
        "service": {"pipelines": {"metrics": {"receivers": ["otlp"], "exporters": ["keda_scaler"]}}},
    }
    async with running(config, *more_config, clock=clock) as service, keda_client(port) as client:
        rig = Scaler(client.channel, service, clock, otlp_port)
        rig.port = port
        yield rig
