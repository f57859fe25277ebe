"""What a sink was sent, as one table for each poll."""

import contextlib

from pipeline.runtime.clock import Clock
from tests.support.peers import Sink, eventually, labels
from tests.support.rig import pipeline, running

STALE = "stale"


def polls(sink, cluster):
    """Keys are a metric's name and then the values of its attributes."""
    return [_table(one, cluster) for one in sink.resources if labels(one.resource)["service.instance.id"] == cluster]


def _table(resource, cluster):
    assert labels(resource.resource) == {"service.name": "slurm", "service.instance.id": cluster}
    table, times = {}, set()
    for metric in resource.scope_metrics[0].metrics:
        for point in metric.gauge.data_points:
            attributes = labels(point)
            assert attributes.pop("cluster") == cluster
            key = " ".join([metric.name, *attributes.values()])
            assert key not in table
            table[key] = STALE if point.flags else getattr(point, point.WhichOneof("value"))
            times.add(point.time_unix_nano)
    assert len(times) == 1
    return table


async def next_poll(sink, cluster, check=lambda poll: True):
    """Return the next poll that passes the check."""
    seen = len(polls(sink, cluster))
    return await eventually(lambda: next(filter(check, polls(sink, cluster)[seen:]), None), f"a poll of {cluster}")


def is_up(poll):
    return poll["up"] == 1


def is_down(poll):
    return poll["up"] == 0


def above_zero(poll, *metrics):
    return {key: value for key, value in poll.items() if value and key.split()[0] in metrics}


@contextlib.asynccontextmanager
async def polling(*clusters, env=None, **settings):
    slurm = {"clusters": clusters, "collection_interval": "200ms", "initial_delay": "0s", "timeout": "20s", **settings}
    async with Sink() as sink, running(pipeline({"slurm": slurm}, sink), env=env, clock=Clock()):
        yield sink
