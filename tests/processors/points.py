"""Requests of a few points, and what a list of processors makes of them."""

from types import SimpleNamespace

from tests.reference.harness import request_of
from tests.support.peers import Sink, free_port, labels, send_otlp
from tests.support.rig import own_metrics, pipeline, receiving, running

STALE = "stale"


def point(value, time=10, start=0, **attributes):
    """value is a number, STALE, None, or the fields of a point."""
    numbers = {float: {"asDouble": value}, int: {"asInt": value}, str: {"flags": 1}, dict: value}.get(type(value), {})
    return {"attributes": attributes, "timeUnixNano": time, "startTimeUnixNano": start, **numbers}


def gauge(name, *points):
    return {"name": name, "gauge": {"dataPoints": list(points)}}


def counter(name, *points, temporality=2):
    return {
        "name": name,
        "sum": {"aggregationTemporality": temporality, "isMonotonic": True, "dataPoints": list(points)},
    }


def resource(*metrics, **attributes):
    return {"resource": {"attributes": attributes}, "scopeMetrics": [{"metrics": list(metrics)}]}


def statements(*sources, context="metric"):
    group = {"context": context, "statements": list(sources)}
    return {"transform": {"error_mode": "propagate", "metric_statements": [group]}}


def operations(name, *listed):
    return {"metrics_transform": {"transforms": [{"include": name, "action": "update", "operations": list(listed)}]}}


def reading(sent):
    kind = sent.WhichOneof("value") if hasattr(sent, "as_double") else "count"
    return STALE if sent.flags & 1 else kind and getattr(sent, kind)


def series(sink, name):
    """Each point that was exported, in order: its label values, and then its value or count."""
    return [(*labels(one).values(), reading(one)) for one in sink.points(name)]


async def processed(processors, *requests, **options):
    """Each request is a list of resources."""
    port = free_port()
    config = {"sending_queue": {"num_consumers": 1}}
    async with Sink() as sink, running(pipeline(receiving(port), sink, processors, **config), **options) as service:
        for request in requests:
            assert await send_otlp(port, request_of(request)) == "OK"
        counts = own_metrics(service).items()
    dropped = {key[-1]: count for key, count in counts if key[0] == "processor_dropped_points"}
    return SimpleNamespace(sink=sink, dropped=dropped, series=lambda name: series(sink, name))
