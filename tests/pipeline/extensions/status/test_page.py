"""The status page in a real Chromium."""

import json
import re

from aiohttp import web
from playwright.async_api import expect

from pipeline.runtime.clock import Clock, ManualClock
from tests.pipeline.extensions.status.conftest import group, scraping
from tests.support.browser import browser_page
from tests.support.keda import keda_client
from tests.support.peers import free_port, http_server, page
from tests.support.rig import running

MARKUP = "<img src=x onerror=alert(1)></td><b>bold</b>&amp;"
expect.set_options(timeout=20_000)


async def test_markup_stays_text_wherever_it_shows(status):
    async def serve(request):
        return (
            web.Response(status=500, reason=MARKUP) if request.path == "/bad" else page(f'load{{pod="{MARKUP}"}} 3\n')
        )

    scaler = free_port()
    processors = {"transform": {"metric_statements": [f'set(datapoint.attributes["note"], "{MARKUP}")']}}
    async with http_server(serve) as port, keda_client(scaler) as keda:
        receivers = scraping(group(port, team=MARKUP), group(port, __metrics_path__="/bad", team="b"))
        config = status.config(receivers, processors, {"keda_scaler": {"endpoint": f"127.0.0.1:{scaler}"}})
        async with running(config, clock=Clock()), browser_page(status.url) as tab:
            await keda.comes_to(3, f'sum(load{{pod="{MARKUP}"}})')
            await tab.locator("#queries .toggle").click()
            await tab.locator("#targets tbody", has=tab.get_by_text("up", exact=True)).get_by_role("button").click()

            places = "#warnings", "#queries code", "#queries .inner", "#targets .problem", "#targets .inner", "#rules"
            for place in places:
                await expect(tab.locator(place)).to_contain_text(MARKUP)
            await expect(tab.locator("#queries .value")).to_have_text("3")
            assert await tab.locator("main img, main b").count() == 0


async def test_the_graph_has_rates_and_the_page_says_when_the_collector_is_unreachable(status):
    async def serve(_):
        return page("".join(f"load_{number} 1\n" for number in range(15)))

    keep = {"filter": {"metrics": {"include": {"match_type": "regexp", "metric_names": ["load_"]}}}}
    pipelines = {
        "metrics/in": {"receivers": ["prometheus"], "processors": ["filter"], "exporters": ["forward", "nop"]},
        "metrics/out": {"receivers": ["forward"], "exporters": ["nop"]},
    }
    clock = ManualClock()
    async with http_server(serve) as port, browser_page("about:blank") as tab:
        receivers = scraping(group(port), scrape_interval="10s")
        config = status.config(receivers, keep, connectors={"forward": {}}, pipelines=pipelines)
        async with running(config, clock=clock):
            await tab.goto(status.url)
            await expect(tab.locator(".edge")).to_have_count(4)
            await clock.advance(10)

            await expect(tab.locator(".node .name")).to_have_text(["prometheus", "filter", "forward", "nop"])
            await expect(tab.locator(".node .rate")).to_have_text(["2", "1.5", "1.5", "3"])
            await expect(tab.locator(".node.processor .remark")).to_have_text("removes 0.5/s (25%)")

        await expect(tab.get_by_role("alert")).to_contain_text("The collector cannot be reached")
        await expect(tab).to_have_title(re.compile("^Unreachable"))
        async with running(config, clock=clock):
            await expect(tab.get_by_role("alert")).to_be_hidden()


async def test_a_thousand_targets_can_be_searched_and_read_while_the_page_refreshes(status, tmp_path):
    async def serve(request):
        return web.Response(status=503) if request.path == "/777" else page("load 1\n")

    clock, file = ManualClock(), tmp_path / "targets.json"
    async with http_server(serve) as port, browser_page("about:blank") as tab:
        file.write_text(json.dumps([group(port, __metrics_path__=f"/{n}", pod=f"pod-{n}") for n in range(1000)]))
        receivers = scraping(file_sd_configs=[{"files": [str(file)]}], scrape_interval="60s", scrape_timeout="60s")
        async with running(status.config(receivers), clock=clock):
            await status.until(lambda body: body["jobs"][0]["targets"]["pending"] == 1000)
            await tab.goto(status.url)
            rows, pager = tab.locator("#targets .opens"), tab.locator("#targets .pager")
            await expect(pager).to_contain_text("1–25 of 1,000")

            # They open a row and select a label. Then all rows change, and one jumps ahead.
            await rows.nth(11).click()
            await tab.locator("#targets .inner").get_by_text("pod-108").first.select_text()
            await rows.nth(11).get_by_role("button").focus()
            state = "[String(getSelection()), document.activeElement.ariaLabel, scrollY > 0]"
            before = await tab.evaluate(state)
            assert before == ["pod-108", f"Details of http://127.0.0.1:{port}/108", True]
            await clock.advance(60)
            await expect(tab.locator("#targets .filters button")).to_have_text(["all", "1 down", "999 up"])
            await expect(rows.first).to_contain_text("/777server returned HTTP status 503")
            assert await tab.evaluate(state) == before
            await expect(tab.locator("#targets .inner")).to_be_in_viewport()

            await pager.get_by_text("Next").click()
            await expect(pager).to_contain_text("26–50 of 1,000")
            await tab.get_by_label("Search targets").fill("pod=pod-99")
            await expect(rows).to_have_count(11)
            await tab.get_by_role("button", name="1 down").click()
            await expect(tab.locator("#targets")).to_contain_text("No target matches.")


async def test_a_hidden_tab_does_not_poll(status):
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    async with running(status.config(scraping())), browser_page("about:blank") as tab:
        await tab.clock.install()
        await tab.goto(status.url)
        await expect(tab.locator("#connection")).to_have_text("Live")
        await tab.evaluate(
            "window.asked = 0; const real = fetch; window.fetch = (...given) => (asked++, real(...given)); 0"
        )

        await tab.evaluate(hide, True)
        asked = await tab.evaluate("asked")
        await tab.clock.run_for(60_000)
        assert await tab.evaluate("asked") == asked

        async with tab.expect_request("**/api/status*"):
            await tab.evaluate(hide, False)


async def test_a_statement_that_only_sets_nil_is_shown_as_in_doubt(status):
    async def serve(_):
        return page('load{Hostname="a"} 3\n')

    statement = 'set(datapoint.attributes["node"], datapoint.attributes["hostname"])'
    async with http_server(serve) as port:
        config = status.config(scraping(group(port)), {"transform": {"metric_statements": [statement]}})
        async with running(config, clock=Clock()), browser_page(status.url) as tab:
            await expect(tab.locator("#rules td").last).to_have_text(re.compile(r"in doubt\s*ran [\d,]+ times"))
