"""examples/volcano.yaml, between a page like the scheduler's and a client like Prometheus."""

import asyncio
import contextlib
import re

import aiohttp
import pytest

from tests.support.peers import eventually, free_port, http_server, page
from tests.support.process import ROOT
from tests.support.rig import FastClock, running

PREFIX = "volcano_vgpu_device_"
GAUGES = ("shared_number", "allocated_cores", "allocated_memory", "memory_limit")


class ScrapeClock(FastClock):
    """Only the waits between scrapes move it on, so nothing expires while a test holds a scrape."""

    async def sleep(self, seconds):
        await (super().sleep(seconds) if seconds <= 15 else asyncio.sleep(seconds))


def scheduler_page(cards, node=None):
    """cards has the allocated memory and the limit, by devID. Volcano 1.9 names no node."""
    lines = ["# TYPE volcano_queue_weight gauge", 'volcano_queue_weight{queue_name="default"} 1']
    for column, name in enumerate(GAUGES):
        rows = [
            f'{PREFIX}{name}{{devID="{card}"'
            + (f',NodeName="{node}"' if node else "")
            + f"}} {(2, 50, *memory)[column]}"
            for card, memory in cards.items()
        ]
        # In another order, so that pairing by position would show.
        lines += [f"# TYPE {PREFIX}{name} gauge", *(reversed(rows) if name == "memory_limit" else rows)]
    return "\n".join(lines) + "\n"


def samples(text, name):
    """By devID and NodeName."""
    found = {}
    for written, value in re.findall(rf"^{PREFIX}{name}{{(.*)}} (\S+)$", text, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', written))
        found[labels["devID"], labels.get("NodeName")] = float(value)
    return found


def shares(text):
    return samples(text, "allocated_memory_ratio")


@contextlib.asynccontextmanager
async def example(**options):
    """Yields a function that has one page scraped (None fails the scrape), and returns what is then served."""
    scrapes, port = [], free_port()

    async def scheduler(_):
        scrapes.append(asyncio.get_running_loop().create_future())
        body = await scrapes[-1]
        return page("", status=500) if body is None else page(body)

    async def after(body):
        await eventually(lambda: scrapes)
        scrapes.pop().set_result(body)
        await eventually(lambda: scrapes)  # The next scrape begins only when this one has been delivered.
        async with aiohttp.ClientSession() as client, client.get(f"http://127.0.0.1:{port}/metrics") as response:
            return await response.text()

    async with http_server(scheduler) as scheduler_port:
        env = {"VOLCANO_SCHEDULER": f"127.0.0.1:{scheduler_port}", "PROMETHEUS_ENDPOINT": f"127.0.0.1:{port}"}
        async with running(ROOT / "examples/volcano.yaml", env=env, clock=ScrapeClock(), **options):
            yield after


@pytest.mark.parametrize("gates", [(), ["metricsgeneration.MatchAttributes"]], ids=["no gate", "gate"])
@pytest.mark.parametrize("node", [None, "node-1"], ids=["1.9", "later"])
async def test_each_card_is_divided_by_its_own_limit(node, gates):
    cards = {"GPU-a": (4096, 16384), "GPU-b": (61440, 81920), "GPU-c": (0, 24576)}

    async with example(gates=gates) as after:
        served = await after(scheduler_page(cards, node))

    assert shares(served) == {("GPU-a", node): 0.25, ("GPU-b", node): 0.75, ("GPU-c", node): 0}
    assert samples(served, "memory_limit") == {(card, node): limit for card, (_, limit) in cards.items()}
    assert [len(samples(served, name)) for name in GAUGES] == [3] * 4
    assert "volcano_queue_weight" not in served


async def test_a_card_with_a_limit_of_0_has_no_share():
    async with example() as after:
        served = await after(scheduler_page({"GPU-a": (4096, 0), "GPU-b": (4096, 8192)}))

    assert shares(served) == {("GPU-b", None): 0.5}
    assert samples(served, "memory_limit")["GPU-a", None] == 0


async def test_a_share_expires_once_its_limit_has_become_0():
    async with example() as after:
        assert shares(await after(scheduler_page({"GPU-a": (4096, 8192)})))
        for _ in range(5):  # Over a minute.
            served = await after(scheduler_page({"GPU-a": (4096, 0)}))

    assert shares(served) == {}


async def test_a_share_leaves_at_once_with_its_card_or_its_scheduler():
    async with example() as after:
        await after(scheduler_page({"GPU-a": (4096, 16384), "GPU-b": (4096, 8192)}))
        served = await after(scheduler_page({"GPU-b": (8192, 8192)}))
        assert shares(served) == {("GPU-b", None): 1}
        assert "GPU-a" not in served
        assert PREFIX not in await after(None)


async def test_a_share_leaves_with_either_operand():
    body = scheduler_page({"GPU-a": (4096, 16384), "GPU-b": (4096, 8192)})
    async with example() as after:
        await after(body)
        served = await after(re.sub(r'.*(allocated_memory{devID="GPU-a|memory_limit{devID="GPU-b).*\n', "", body))

    assert shares(served) == {}


async def test_an_upgrade_that_adds_the_node_leaves_one_series_for_each_card():
    async with example() as after:
        await after(scheduler_page({"GPU-a": (4096, 16384)}))
        served = await after(scheduler_page({"GPU-a": (8192, 16384)}, "node-1"))

    assert shares(served) == {("GPU-a", "node-1"): 0.5}
