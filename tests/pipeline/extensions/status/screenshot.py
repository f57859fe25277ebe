"""Takes the README's picture of the status page: `python -m tests.pipeline.extensions.status.screenshot [FOLDER]`.

A real collector scrapes simulated GPUs, with one node down and one rule misspelt. Given a folder, it writes
the whole page there in place of that: light, dark and narrow.
"""

import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path

import grpc
import yaml

from examples.demo import keda
from examples.demo.node import Node
from tests.support.browser import browser_page
from tests.support.peers import Sink, free_port, http_server
from tests.support.process import ROOT, collector_process

SECONDS = 32


def config(gpus, backend, scaler, status):
    written = yaml.safe_load((ROOT / "examples/gpu-autoscaling.yaml").read_text())
    [job] = written["receivers"]["prometheus"]["config"]["scrape_configs"]
    written["receivers"]["prometheus"]["discovery_reload_on_startup"] = True
    job["scrape_interval"] = "500ms"
    job["static_configs"] = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"pod": f"dcgm-exporter-{name}", "__meta_node": node}}
        for port, name, node in ((gpus, "7xk2p", "gpu-node-1"), (free_port(), "m9qd4", "gpu-node-2"))
    ]
    job["relabel_configs"] = [{"source_labels": ["__meta_node"], "target_label": "node"}]
    written["processors"]["batch"] = None
    statements = written["processors"]["transform/svc"]["metric_statements"]
    statements.append('set(datapoint.attributes["host"], datapoint.attributes["hostname"])')
    written["exporters"] = {
        "keda_scaler": {"endpoint": f"127.0.0.1:{scaler}", "retention": "2s"},
        "otlp_grpc": {"endpoint": backend, "tls": {"insecure": True}},
    }
    written["extensions"] = {"status": {"endpoint": f"127.0.0.1:{status}"}}
    written["service"] |= {"extensions": ["status"], "telemetry": {"metrics": {"level": "none"}}}
    written["service"]["pipelines"]["metrics/all"] = {
        "receivers": ["prometheus"],
        "processors": ["batch"],
        "exporters": ["otlp_grpc"],
    }
    return yaml.safe_dump(written, sort_keys=False)


async def ask_as_keda(node, port):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        for _ in range(SECONDS):
            await asyncio.sleep(1)
            with contextlib.suppress(grpc.aio.AioRpcError):
                _, node.replicas = await keda.ask(channel, node.replicas)
            node.next_second()


async def take_all(page, folder):
    for section in ("queries", "targets"):
        await page.locator(f"#{section} .toggle").last.click()
    await page.locator("#queries .inner").wait_for()
    for name, scheme, width in (("light", "light", 1280), ("dark", "dark", 1280), ("narrow", "light", 400)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 800})
        await page.evaluate("scrollTo(0, 0)")
        await page.screenshot(path=folder / f"{name}.png", full_page=True)


async def main(work):
    node, scaler, status = Node(), free_port(), free_port()
    async with http_server(node.serve) as gpus, Sink() as backend:
        (work / "collector.yaml").write_text(config(gpus, backend.endpoint, scaler, status))
        async with (
            collector_process("--config=collector.yaml", cwd=work, env={"PYTHONPATH": str(ROOT)}),
            browser_page(f"http://127.0.0.1:{status}/", viewport={"width": 1100, "height": 800}) as page,
        ):
            await ask_as_keda(node, scaler)
            if sys.argv[1:]:
                await take_all(page, Path(sys.argv[1]))
            else:
                box = await page.locator("#targets").bounding_box()
                await page.set_viewport_size({"width": 1100, "height": round(box["y"] + box["height"]) + 13})
                await page.screenshot(path=ROOT / "docs/guides/status.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        asyncio.run(main(Path(work)))
