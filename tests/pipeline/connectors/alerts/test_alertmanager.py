"""A collector process scrapes a page, and alerts a real Alertmanager, which calls a webhook."""

import contextlib
import json
import signal
from datetime import datetime, timedelta
from types import SimpleNamespace

import aiohttp
import pytest
import yaml
from aiohttp import web

from tests.support.peers import eventually, free_port, http_server, page
from tests.support.process import collector_process, spawned
from tests.support.programs import program
from tests.support.rig import scraping

RULES = """
groups:
  - name: gpu
    interval: 200ms
    rules:
      - alert: GpuHot
        expr: DCGM_FI_DEV_GPU_TEMP > 85
        for: 1s
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} in {{ $externalLabels.cluster }} is at {{ $value | printf "%.1f" }}
"""
# Alertmanager would merge an alert that began again into the first, so a rule has to watch for that.
ADDED_RULES = """
      - {alert: BeganAgain, expr: 'count(ALERTS{alertname="GpuHot", alertstate="pending"})'}
      - {alert: Reloaded, expr: up == 1, for: 1s}
"""


@contextlib.asynccontextmanager
async def alertmanager(site):
    """It notifies at once, and repeats only after an hour, so a second notification means a second alert."""
    route = {"receiver": "hook", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "200ms"}
    receiver = {"name": "hook", "webhook_configs": [{"url": site.webhook, "send_resolved": True}]}
    path = site.folder / "alertmanager.json"
    path.write_text(json.dumps({"route": route | {"repeat_interval": "1h"}, "receivers": [receiver]}))
    flags = [f"--config.file={path}", f"--storage.path={site.folder}", f"--web.listen-address={site.address}"]

    async def alerts(name="GpuHot"):
        url = f"http://{site.address}/api/v2/alerts"
        async with aiohttp.request("GET", url, params={"filter": f"alertname={name}"}) as response:
            return await response.json()

    async with spawned(program("prometheus-alertmanager"), *flags, "--cluster.listen-address=") as process:
        await eventually(lambda: "Listening on" in process.output, "Alertmanager")
        yield alerts


@pytest.fixture
async def site(tmp_path):
    site = SimpleNamespace(folder=tmp_path, address=f"127.0.0.1:{free_port()}", temperature=91.25, notified=[])

    async def handle(request):
        if request.path == "/metrics":
            return page(f'DCGM_FI_DEV_GPU_TEMP{{gpu="0"}} 60\nDCGM_FI_DEV_GPU_TEMP{{gpu="1"}} {site.temperature}\n')
        site.notified += (await request.json())["alerts"]
        return web.Response()

    async with http_server(handle) as port:
        site.target, site.webhook = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}/hook"
        site.rules, site.config = tmp_path / "rules.yaml", tmp_path / "collector.yaml"
        site.rules.write_text(RULES)
        connector = {
            "rule_files": [str(site.rules)],
            "external_labels": {"cluster": "eu"},
            "warm_up": "0s",
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [site.address]}]}]},
        }
        pipelines = {
            "metrics/in": {"receivers": ["prometheus"], "exporters": ["rules"]},
            "metrics/out": {"receivers": ["rules"], "exporters": ["nop"]},
        }
        config = {
            "receivers": scraping(port, scrape_interval="200ms"),
            "connectors": {"rules": connector},
            "exporters": {"nop": {}},
            "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": pipelines},
        }
        site.config.write_text(yaml.safe_dump(config))
        yield site


def notifications(site, name="GpuHot"):
    return [one["status"] for one in site.notified if one["labels"]["alertname"] == name]


async def reload(site, collector):
    site.rules.write_text(RULES + ADDED_RULES)
    collector.child.send_signal(signal.SIGHUP)
    await eventually(lambda: "The new config is running" in collector.output, "the reload")


async def test_an_alert_fires_survives_a_reload_and_resolves(site):
    async with alertmanager(site) as alerts, collector_process(f"--config={site.config}") as collector:
        await eventually(lambda: notifications(site), "the notification")
        [firing] = await alerts()
        assert firing["annotations"] == {"summary": "GPU 1 in eu is at 91.2"}
        assert firing["labels"] == {
            "alertname": "GpuHot",
            "cluster": "eu",
            "gpu": "1",
            "instance": site.target,
            "job": "test",
            "severity": "critical",
        }

        await reload(site, collector)
        await eventually(lambda: notifications(site, "Reloaded"), "the new rule's alert")
        assert [one["startsAt"] for one in await alerts()] == [firing["startsAt"]]

        site.temperature = 70
        await eventually(lambda: "resolved" in notifications(site), "the resolution")
        assert await alerts() == []

    assert notifications(site) == ["firing", "resolved"]
    assert notifications(site, "BeganAgain") == []
    assert len({one["startsAt"] for one in site.notified if one["labels"] == firing["labels"]}) == 1
    # A busy machine may miss an interval of 200 ms.
    warnings = [line for line in collector.output.splitlines() if "\twarn\t" in line and "are slower" not in line]
    assert (collector.child.returncode, warnings) == (0, [])


async def test_an_alert_waits_through_a_reload_for_an_alertmanager_that_is_down(site):
    async with collector_process(f"--config={site.config}") as collector:
        await eventually(lambda: "Cannot send alerts to Alertmanager" in collector.output, "the failure")
        await reload(site, collector)
        async with alertmanager(site):
            await eventually(lambda: notifications(site), "the notification")

    assert notifications(site) == ["firing"]


async def test_a_restart_extends_a_firing_alert_and_the_successor_can_resolve_it(site):
    async with alertmanager(site) as alerts:
        async with collector_process(f"--config={site.config}"):
            [before] = await eventually(alerts, "the alert")
        [between] = await alerts()
        ends = [datetime.fromisoformat(one["endsAt"]) for one in (before, between)]
        assert ends[1] - ends[0] >= timedelta(seconds=330)

        async def is_sent_again():
            return (await alerts())[0]["updatedAt"] != between["updatedAt"]

        async with collector_process(f"--config={site.config}"):
            await eventually(is_sent_again, "the successor's alert")
            site.temperature = 70
            await eventually(lambda: "resolved" in notifications(site), "the resolution")

    assert notifications(site) == ["firing", "resolved"]
