"""The status page of a collector that has logs and traces."""

from playwright.async_api import expect

from tests.pipeline.delivery.rig import Backend
from tests.support.browser import browser_page
from tests.support.otlp import logs, spans
from tests.support.peers import free_port, send_otlp
from tests.support.rig import receiving, running


async def test_each_signal_has_its_own_row_of_components_and_its_own_counts(status):
    port, route = free_port(), {"receivers": ["otlp"], "exporters": ["otlp_grpc"]}
    async with Backend(is_up=False) as backend:
        peer = {"endpoint": backend.endpoint, "tls": {"insecure": True}, "retry_on_failure": {"enabled": False}}
        config = status.config(receiving(port), None, {"otlp_grpc": peer}, pipelines={"logs": route, "traces": route})
        async with running(config):
            await send_otlp(port, logs("a", "b", "c"))
            body = await status.until(lambda body: body["warnings"])
            assert body["warnings"][0]["source"] == "otlp_grpc, logs"
            backend.is_up = True
            await send_otlp(port, spans("a"))
            await status.until(lambda body: not any(one["points_held"] for one in body["components"]))
            components = (await status.get("status"))["components"]
            async with browser_page(status.url) as tab:
                await expect(tab.locator(".node .unit")).to_have_text(["records/s"] * 2 + ["spans/s"] * 2)
                await expect(tab.locator(".edge")).to_have_count(2)

    assert {(one["id"], one["signal"]): (one["points_out"], one["points_dropped"]) for one in components} == {
        ("otlp", "logs"): (3, {}),
        ("otlp", "traces"): (1, {}),
        ("otlp_grpc", "logs"): (0, {"gave_up": 3}),
        ("otlp_grpc", "traces"): (1, {}),
    }
