"""The libraries that a plain scraping collector must not import, since each library costs memory in every pod."""

import asyncio
import json
import re

import aiohttp

from tests.pipeline.net.support import collector
from tests.support.peers import Sink, eventually, free_port, http_server, page
from tests.support.process import collector_process
from tests.support.rig import scraping

HEAVY = (
    "aiohttp.web_app",  # `from aiohttp import web` would load the whole framework.
    "bcrypt", "cramjam", "dns", "google.protobuf", "importlib.metadata", "opentelemetry",
    "sqlite3", "pipeline.cli.explain", "pipeline.simulation", "pipeline.kubernetes.api",
)  # fmt: skip


async def test_a_sidecar_loads_no_library_that_it_has_no_use_for():
    async def serve(_):
        return page('busy{pod="a"} 1\n')

    health, own = free_port(), free_port()
    async with Sink() as sink, http_server(serve) as port:
        job = {"job_name": "a", "scrape_interval": "100ms", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        reader = {"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": own}}}}
        processors = {
            "filter": {"metrics": {"include": {"match_type": "strict", "metric_names": ["busy"]}}},
            "transform": {"metric_statements": ['set(datapoint.attributes["svc"], datapoint.attributes["pod"])']},
            "batch": {},
        }
        route = {"receivers": ["prometheus"], "processors": list(processors), "exporters": ["otlp_grpc", "debug"]}
        config = {
            "receivers": {"prometheus": {"config": {"scrape_configs": [job]}}},
            "processors": processors,
            "exporters": {"otlp_grpc": {"endpoint": sink.endpoint, "tls": {"insecure": True}}, "debug": {}},
            "extensions": {"health_check": {"endpoint": f"127.0.0.1:{health}"}},
            "service": {
                "extensions": ["health_check"],
                "telemetry": {"metrics": {"readers": [reader]}},
                "pipelines": {"metrics": route},
            },
        }
        async with collector_process(f"--config=yaml:{json.dumps(config)}", env={"PYTHONVERBOSE": "1"}) as process:
            await eventually(lambda: len(sink.requests) > 1)
            for address in (f"{health}/", f"{own}/metrics"):
                async with aiohttp.request("GET", f"http://127.0.0.1:{address}", raise_for_status=True):
                    pass

    loaded = set(re.findall(r"^import '([\w.]+)'", process.output, re.MULTILINE))
    assert {"grpc", "lark", "receivers.prometheus"} <= loaded
    assert sorted(loaded.intersection(HEAVY)) == []


async def test_a_collector_with_no_http_server_does_not_load_aiohttp():
    config = collector(scraping(free_port()))
    async with collector_process(f"--config=yaml:{json.dumps(config)}", env={"PYTHONVERBOSE": "1"}) as process:
        pass

    assert "import 'pipeline.service.own_metrics'" in process.output
    assert "import 'aiohttp'" not in process.output


async def test_own_metrics_load_aiohttp_at_their_first_connection():
    async def fetch():
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics", raise_for_status=True) as response:
            return await response.text()

    config, port = collector(scraping(free_port())), free_port()
    reader = {"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": port}}}}
    config["service"]["telemetry"] = {"metrics": {"readers": [reader]}}
    async with collector_process(f"--config=yaml:{json.dumps(config)}", env={"PYTHONVERBOSE": "1"}) as process:
        loaded = set(re.findall(r"^import '([\w.]+)'", process.output, re.MULTILINE))
        pages = await asyncio.gather(fetch(), fetch(), fetch())

    assert "pipeline.service.own_metrics" in loaded
    assert sorted(loaded & {"aiohttp", "decimal", "psutil"}) == []
    assert all(re.search(r"^otelcol_process_memory_rss\S* [1-9]", text, re.MULTILINE) for text in pages)
