import os
import platform
import socket
from unittest import mock

import psutil
import pytest

from pipeline import ConfigError, StartError
from processors.resource_detection.system import DETECTORS
from tests.support.otlp import gauges
from tests.support.peers import Sink, free_port, labels, send_otlp
from tests.support.rig import pipeline, receiving, running


async def resource_after(processors, env=None):
    port = free_port()
    async with Sink() as sink, running(pipeline(receiving(port), sink, processors), env=env):
        await send_otlp(port, gauges(a=1.0))
    return sink.resources[0].resource


def system(**settings):
    return {"resource_detection": {"detectors": ["system"], "system": settings}}


async def test_the_system_detector_agrees_with_python():
    everything = {key: {"enabled": True} for key in DETECTORS}

    resource = await resource_after(system(hostname_sources=["os"], resource_attributes=everything))

    found = labels(resource)
    lists = {pair.key: {one.string_value for one in pair.value.array_value.values} for pair in resource.attributes}
    assert found["host.name"] == socket.gethostname()
    assert found["os.build.id"] == platform.release()
    assert found["os.name"] == platform.freedesktop_os_release()["ID"]
    assert platform.version() in found["os.description"]
    assert lists["host.interface"] == set(psutil.net_if_stats())
    assert "127.0.0.1" not in lists["host.ip"]


async def test_a_host_name_source_that_fails_gives_way_to_the_next():
    with mock.patch("socket.gethostbyaddr", side_effect=socket.herror("unknown host")):
        resource = await resource_after(system(hostname_sources=["lookup", "os"]))
        with pytest.raises(StartError, match="lookup: unknown host"):
            await resource_after(system(hostname_sources=["lookup"]))

    assert labels(resource)["host.name"] == socket.gethostname()


async def test_a_refresh_reaches_later_batches():
    port, detection = free_port(), {"resource_detection": {"detectors": ["env"], "refresh_interval": "1s"}}
    config_env = {"OTEL_RESOURCE_ATTRIBUTES": "zone=a"}

    async with Sink() as sink, running(pipeline(receiving(port), sink, detection), env=config_env):
        await send_otlp(port, gauges(a=1.0))
        os.environ["OTEL_RESOURCE_ATTRIBUTES"] = "zone=b"
        for _ in range(1000):
            await send_otlp(port, gauges(a=1.0))
            if sink.resources and labels(sink.resources[-1].resource) == {"zone": "b"}:
                break

    assert {labels(one.resource)["zone"] for one in sink.resources} == {"a", "b"}


async def test_a_detector_that_we_lack_is_refused_by_name():
    processors = {"resourcedetection": {"detectors": ["env", "gcp"]}}
    with pytest.raises(ConfigError, match='the detector "gcp" is not supported'):
        await resource_after(processors)
