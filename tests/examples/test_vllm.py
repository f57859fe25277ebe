"""Two vLLM pods, each with examples/vllm-sidecar.yaml, behind examples/central-scaler.yaml."""

import contextlib
import itertools
import re

import pytest

from pipeline.runtime.clock import Clock
from tests.support.keda import keda_client
from tests.support.peers import free_port, http_server, page
from tests.support.process import ROOT
from tests.support.rig import running

LABELS = 'engine="0",model_name="meta-llama/Llama-3.1-8B"'


def vllm(waiting, cache_name, cache, recent):
    """Its first 10,000 answers were quick. Each scrape finds 10 more, between the two bounds in recent."""
    scrapes = itertools.count()

    async def serve(_):
        lines, new = [], 10 * next(scrapes)
        for name, value in (("num_requests_waiting", waiting), ("num_requests_running", 4), (cache_name, cache)):
            lines += [f"# TYPE vllm:{name} gauge", f"vllm:{name}{{{LABELS}}} {value}"]
        name = "vllm:time_to_first_token_seconds"
        lines += [f"# TYPE {name} histogram", f"{name}_sum{{{LABELS}}} {100 + new * sum(recent) / 2}"]
        for bound in ("0.1", "0.5", "1.0", "2.5", "+Inf"):
            lines.append(f'{name}_bucket{{{LABELS},le="{bound}"}} {10_000 + new * (float(bound) >= recent[1])}')
        return page("\n".join([*lines, f"{name}_count{{{LABELS}}} {10_000 + new}", ""]))

    return serve


async def test_the_documented_queries_give_queue_cache_and_latency():
    port = free_port()
    env = {"OTLP_ENDPOINT": f"127.0.0.1:{free_port()}", "SCALER_ENDPOINT": f"127.0.0.1:{port}"}
    env |= {"SCALER_HTTP_ENDPOINT": f"127.0.0.1:{free_port()}", "SERVICE": "llama", "SCRAPE_INTERVAL": "200ms"}
    pods = vllm(3, "kv_cache_usage_perc", 0.5, (1, 2.5)), vllm(5, "gpu_cache_usage_perc", 0.25, (1, 2.5))
    rows = re.findall(r"^\| [^|]+\| `([^`]+)` \| `(\w+)` \|", (ROOT / "docs/guides/vllm.md").read_text(), re.MULTILINE)
    async with contextlib.AsyncExitStack() as stack:

        async def start(example, *more, **own):
            await stack.enter_async_context(running(ROOT / "examples" / example, *more, env=env | own, clock=Clock()))

        await start("central-scaler.yaml", {"exporters::keda_scaler::warm_up": "0s"})
        for number, serve in enumerate(pods):
            target = f"127.0.0.1:{await stack.enter_async_context(http_server(serve))}"
            at_once = {"receivers::prometheus::discovery_reload_on_startup": True}
            await start("vllm-sidecar.yaml", at_once, VLLM=target, POD_NAME=f"llama-{number}")
        keda = await stack.enter_async_context(keda_client(port))

        for (query, operation), value in zip(rows[1:], (8, 16, 0.75, 2.425, 1.75), strict=True):
            await keda.comes_to(pytest.approx(value), query, operation)
        assert await keda.ask("vllm:num_requests_waiting{instance=llama-1}") == 5
