"""Our first user's trigger, from pages to answers: a scraping collector, and the scaler in it or behind OTLP."""

import contextlib

import pytest
from aiohttp import web

from examples.demo import dcgm
from tests.support.keda import LLAMA, keda_client
from tests.support.peers import eventually, free_port, http_server, page
from tests.support.process import REFERENCE, ROOT, collector_process
from tests.support.rig import location

BLANK = 9223372036854775794
NEWEST = LLAMA | {"operationOverTime": "last_one"}
QUIET = {"service::telemetry::metrics::level": "none"}


class Node:
    def __init__(self, name, *gpus):
        """Each GPU is its pod and its load."""
        self.name, self.gpus, self.is_up, self.scrapes = name, list(gpus), True, 0

    async def serve(self, _):
        self.scrapes += 1
        if not self.is_up:
            return web.Response(status=503)
        pods = [pod and f"{pod}-6c9f7d8b4-{self.name}{gpu}" for gpu, (pod, _) in enumerate(self.gpus)]
        return page(dcgm.page(self.name, pods, lambda _, gpu: self.gpus[gpu][1]), "text/plain")

    async def is_scraped_again(self, times=3):
        before = self.scrapes
        await eventually(lambda: self.scrapes >= before + times)


@contextlib.asynccontextmanager
async def cluster(nodes, scraper):
    """scraper is None to have the scaler in the scraping process."""
    port, otlp_port = free_port(), free_port()
    env = {"SCALER_ENDPOINT": f"127.0.0.1:{port}", "OTLP_ENDPOINT": f"127.0.0.1:{otlp_port}"}
    short = {"exporters::keda_scaler": {"stale_after": "3s", "retention": "3s", "http_endpoint": ""}}
    async with contextlib.AsyncExitStack() as stack:

        async def start(example, changes, **options):
            configs = ROOT / "examples" / example, location(changes | QUIET)
            return await stack.enter_async_context(
                collector_process(*(f"--config={config}" for config in configs), env=env, **options)
            )

        targets = [f"127.0.0.1:{await stack.enter_async_context(http_server(node.serve))}" for node in nodes]
        group = {"targets": targets, "labels": {"pod": "dcgm-exporter"}}
        job = {"job_name": "dcgm", "scrape_interval": "500ms", "static_configs": [group]}
        scraping = {"receivers::prometheus": {"config": {"scrape_configs": [job]}, "discovery_reload_on_startup": True}}
        if scraper is None:
            await start("gpu-autoscaling.yaml", scraping | short)
        else:
            await start("central-scaler.yaml", short)
            await start("gpu-to-scaler.yaml", scraping, **scraper)
        yield await stack.enter_async_context(keda_client(port))


SCRAPERS = {"in one process": None, "central": {}}
if REFERENCE.exists():
    SCRAPERS["central, behind the reference"] = {"command": [REFERENCE]}


@pytest.mark.parametrize("scraper", SCRAPERS.values(), ids=SCRAPERS)
async def test_the_trigger_gets_the_right_number_through_churn_blanks_and_dead_exporters(scraper):
    first = Node("a", ("llama", 30), ("text-embed", 90), (None, 7))
    second = Node("b", ("llama", 50), (None, 7))
    async with cluster([first, second], scraper) as keda:
        assert set(await keda.comes_to(80, **LLAMA)) <= {"UNAVAILABLE", 80}, "a part of the sum is never given"
        assert ((await keda.spec(**LLAMA)).value, await keda.is_active(**LLAMA)) == (40, True)

        first.gpus = [(None, 7), ("text-embed", 90), ("llama", 20)]
        assert set(await keda.comes_to(70, **NEWEST)) <= {80, 70}, "the old pod and the new never count together"
        assert all(70 <= answer <= 80 for answer in await keda.comes_to(70, **LLAMA))

        first.gpus[2] = "llama", BLANK
        await first.is_scraped_again(2)
        first.gpus[2] = "llama", 20
        await first.is_scraped_again()
        assert await keda.ask(**NEWEST) == 70

        second.is_up = False
        await second.is_scraped_again(10)
        assert await keda.ask(**NEWEST) == 70, "a failing exporter is held, however long it fails"
        assert await keda.ask(**LLAMA) == pytest.approx(70)

        first.is_up = False
        assert set(await keda.comes_to("UNAVAILABLE", **NEWEST)) <= {70, "UNAVAILABLE"}, "unknown is never idle"

        second.is_up = True
        assert set(await keda.comes_to(70, **NEWEST)) <= {70, "UNAVAILABLE"}

        first.gpus, second.gpus, first.is_up = [(None, 0)] * 3, [(None, 0)] * 2, True
        await keda.comes_to(0, **LLAMA)
        assert not await keda.is_active(**LLAMA)
