"""What only real processes show: discovery at a start, and how a sidecar ends."""

import asyncio
import contextlib
import signal

import pytest
from aiohttp import web

from pipeline.runtime.clock import Clock
from tests.support.keda import keda_client
from tests.support.peers import eventually, free_port, http_server, page
from tests.support.process import collector_process
from tests.support.rig import location, receiving, running, scraping

QUIET = {"service::telemetry::metrics::level": "none"}
LLAMA = "sum(running{deployment=llama})"


def config(receivers, exporters, processors=None):
    sections = {"receivers": receivers, "processors": processors or {}, "exporters": exporters}
    return sections | {"service::pipelines::metrics": {name: list(ids) for name, ids in sections.items()}} | QUIET


class Server:
    def __init__(self, load):
        self.load, self.scrapes = load, 0

    async def serve(self, _):
        self.scrapes += 1
        return web.Response(status=503) if self.load is None else page(f"running {self.load}\n")


@contextlib.asynccontextmanager
async def two_sidecars(env):
    """As KServe sets them up: one job and one instance, told apart by attributes. Yields llama's parts."""
    port, otlp_port, llama = free_port(), free_port(), Server(20)
    scaler = config(receiving(otlp_port), {"keda_scaler": {"endpoint": f"127.0.0.1:{port}", "stale_after": "2s"}})
    exporters = {"otlp_grpc": {"endpoint": f"127.0.0.1:{otlp_port}", "tls": {"insecure": True}}}
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(running(scaler, clock=Clock()))
        for name, server in (("embed", Server(1)), ("llama", llama)):
            serving = await stack.enter_async_context(contextlib.AsyncExitStack())
            same = [{"target_label": "instance", "replacement": "localhost:8080"}]
            at = await serving.enter_async_context(http_server(server.serve))
            statements = [f'set(resource.attributes["{key}"], "{name}")' for key in ("pod", "deployment")]
            own = config(
                scraping(at, scrape_interval="200ms", relabel_configs=same),
                exporters,
                {"transform": {"metric_statements": statements}},
            )
            sidecar = await stack.enter_async_context(collector_process(f"--config={location(own)}", env=env))
        keda = await stack.enter_async_context(keda_client(port))
        await keda.comes_to(21, "running")
        yield keda, llama, serving, sidecar


async def test_a_sidecar_whose_page_fails_or_that_is_killed_is_unknown():
    async with two_sidecars({"KUBERNETES_SERVICE_HOST": "127.0.0.1"}) as (keda, llama, _, sidecar):
        llama.load = None
        assert set(await keda.comes_to("UNAVAILABLE", LLAMA)) <= {20, "UNAVAILABLE"}
        llama.load = 20
        await keda.comes_to(20, LLAMA)
        await sidecar.stop(signal.SIGKILL)
        assert set(await keda.comes_to("UNAVAILABLE", LLAMA)) == {20, "UNAVAILABLE"}
        await keda.comes_to(1, "running")
        assert await keda.ask(LLAMA) == "UNAVAILABLE"


@pytest.mark.parametrize(
    ("in_a_pod", "has_server_stopped", "answer"), [(True, False, 0), (False, True, 0), (False, False, "UNAVAILABLE")]
)
async def test_a_collector_that_stops_cleanly_ends_a_local_target_only_as_its_sidecar(
    in_a_pod, has_server_stopped, answer
):
    async with two_sidecars({"KUBERNETES_SERVICE_HOST": "127.0.0.1" * in_a_pod}) as (keda, _, serving, sidecar):
        if has_server_stopped:
            await serving.aclose()
        assert await sidecar.stop() == 0
        assert await keda.ask(LLAMA) in (answer, answer and 20)
        await keda.comes_to(answer, LLAMA)


async def test_a_scraping_scaler_waits_for_discovery():
    port, first, second, may_answer = free_port(), Server(20), Server(30), asyncio.Event()
    async with http_server(first.serve) as known, http_server(second.serve) as found, keda_client(port) as keda:

        async def discovery(_):
            await may_answer.wait()
            return web.json_response([{"targets": [f"127.0.0.1:{found}"]}])

        async with http_server(discovery) as at:
            receivers = scraping(known, scrape_interval="100ms", http_sd_configs=[{"url": f"http://127.0.0.1:{at}/"}])
            async with running(config(receivers, {"keda_scaler": {"endpoint": f"127.0.0.1:{port}"}}), clock=Clock()):
                await eventually(lambda: first.scrapes > 3)
                assert await keda.ask("running") == "UNAVAILABLE"
                assert keda.details == "the scaler is warming up: the targets of test are yet to be discovered"
                may_answer.set()
                assert set(await keda.comes_to(50, "running")) <= {"UNAVAILABLE", 50}
