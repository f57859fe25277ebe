"""What the tests of Prometheus's two exporters share."""

import asyncio
import contextlib
import json
import time

import aiohttp

from tests.reference.harness import request_of
from tests.support.peers import free_port, send_otlp
from tests.support.process import spawned
from tests.support.programs import program
from tests.support.rig import receiving, running

AWKWARD = 'back\\slash "quoted"\nnew line, é } #'


@contextlib.asynccontextmanager
async def exporting(name, settings, **options):
    """Yields the service, and a function that sends it metrics."""
    port = free_port()
    pipelines = {"metrics": {"receivers": ["otlp"], "exporters": [name]}}
    config = {"receivers": receiving(port), "exporters": {name: settings}, "service": {"pipelines": pipelines}}

    async def send(*metrics, host="h"):
        resource = {"attributes": {"service.name": "api", "service.instance.id": "one", "host.name": host}}
        assert (
            await send_otlp(port, request_of([{"resource": resource, "scopeMetrics": [{"metrics": [*metrics]}]}]))
            == "OK"
        )

    async with running(config, **options) as service:
        yield service, send


def gauge(name, value, time=10**9, **attributes):
    return {
        "name": name,
        "gauge": {"dataPoints": [{"timeUnixNano": time, "asDouble": value, "attributes": attributes}]},
    }


def of_each_type():
    now = {"timeUnixNano": time.time_ns()}
    histogram = {**now, "count": 10, "sum": 12.5, "explicitBounds": [1, 2], "bucketCounts": [2, 6, 2]}
    summary = {**now, "count": 3, "sum": 4, "quantileValues": [{"quantile": 0.5, "value": 1.5}]}
    counter = {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": [{**now, "asInt": 7}]}
    return [
        gauge("queue.depth", 0.1, now["timeUnixNano"], **{"odd.key": AWKWARD}) | {"description": AWKWARD},
        {"name": "sent", "unit": "By", "sum": counter},
        {"name": "wait", "unit": "s", "histogram": {"aggregationTemporality": 2, "dataPoints": [histogram]}},
        {"name": "size", "summary": {"dataPoints": [summary]}},
    ]


async def check_each_type(query):
    [(labels, value)] = await query("queue_depth * on (job, instance) group_left (host_name) target_info")
    assert (labels, value) == ({"job": "api", "instance": "one", "host_name": "h", "odd_key": AWKWARD}, 0.1)
    expected = {
        "sent_bytes_total": 7,
        "histogram_quantile(0.5, wait_seconds_bucket)": 1.5,
        "wait_seconds_sum / wait_seconds_count": 1.25,
        'size{quantile="0.5"}': 1.5,
    }
    assert {text: (await query(text))[0][1] for text in expected} == expected


@contextlib.asynccontextmanager
async def real_prometheus(folder, config, *flags):
    """Yields its URL, and a function that repeats a query until it has an answer, or with empty=True none."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "prometheus.yml").write_text(json.dumps(config))
    places = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"

    async def query(text, empty=False):
        async with asyncio.timeout(60):
            while True:
                with contextlib.suppress(aiohttp.ClientError):
                    async with session.get(f"http://{address}/api/v1/query", params={"query": text}) as response:
                        found = (await response.json())["data"]["result"]
                    if bool(found) != empty:
                        return [(series["metric"], float(series["value"][1])) for series in found]
                await asyncio.sleep(0.05)

    async with (
        spawned(program("prometheus"), f"--web.listen-address={address}", *places, *flags),
        aiohttp.ClientSession() as session,
    ):
        await query("vector(1)")
        yield f"http://{address}", query
