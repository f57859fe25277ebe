"""Two series that come to one name and one set of labels in Prometheus's two exporters."""

import contextlib

import pytest

from tests.exporters.prometheus_support import exporting, gauge
from tests.support.peers import free_port
from tests.support.remote_write import write_sink
from tests.support.rig import logged, own_metrics

pytestmark = pytest.mark.parametrize("name", ["prometheus", "prometheus_remote_write"])


@contextlib.asynccontextmanager
async def exporter(name):
    async with write_sink() as sink:
        endpoint = f"127.0.0.1:{free_port()}" if name == "prometheus" else sink.endpoint
        async with exporting(name, {"endpoint": endpoint}) as pair:
            yield pair


def reported(name, service, caplog):
    lines = logged(caplog, "Different series have the same name")
    return own_metrics(service)["exporter_identical_series_samples", name], [line["first"] for line in lines]


async def test_two_names_that_become_one_are_counted_and_logged_once(name, caplog):
    async with exporter(name) as (service, send):
        for time in (10**9, 2 * 10**9):
            await send(gauge("a.b", 1, time), gauge("a_b", 2, time))
    count, names = reported(name, service, caplog)
    assert (count, names) == ({"prometheus": 3, "prometheus_remote_write": 2}[name], ["a_b"])


@pytest.mark.parametrize(("hosts", "expected"), [("abab", (2, ["m"])), ("aabb", (0, []))])
async def test_resources_that_write_by_turns_are_told_from_one_that_has_changed(name, hosts, expected, caplog):
    async with exporter(name) as (service, send):
        for second, host in enumerate(hosts, 1):
            await send(gauge("m", second, second * 10**9), host=host)
    assert reported(name, service, caplog) == expected
