"""A heavy query is stopped, and holds up nobody else."""

import asyncio
import contextlib
from urllib.parse import urlencode, urlsplit

from tests.exporters.keda_scaler.prometheus_api.rig import scaler_with_api
from tests.exporters.keda_scaler.rig import gauge, point
from tests.support.peers import eventually
from tests.support.rig import own_metrics

# It takes hours, and little memory.
ENDLESS = "max_over_time(quantile_over_time(0.5, vector(time())[5000s:1s])[100000s:1s])"
NO_LIMITS = {"query_max_samples": 10**15, "query_timeout": "1h"}


def count(rig, outcome, route="query"):
    return own_metrics(rig.service).get(("scaler_api_requests", "keda_scaler", f"/api/v1/{route}", outcome), 0)


async def connected(api, route, **parameters):
    """Send a request, and read nothing."""
    address = urlsplit(api.url)
    _, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(f"GET /api/v1/{route}?{urlencode(parameters)} HTTP/1.1\r\nHost: scaler\r\n\r\n".encode())
    return contextlib.closing(writer)


async def test_a_query_past_the_limit_of_samples_is_refused():
    async with scaler_with_api(query_max_samples=100) as (s, api):
        await s.send(gauge("few", 1), gauge("many", *(point(1, n=number) for number in range(200))))
        refused = await api.query("sum(many)")
        assert refused.error == (422, "execution") and "more than 100 samples" in refused.json["error"]
        assert "query_max_samples" in refused.json["error"]
        assert (await api.query("sum(few)")).status == 200


async def test_a_client_may_shorten_the_timeout_but_not_lengthen_it():
    for setting, asked in (("1h", "100ms"), ("100ms", "1h")):
        async with scaler_with_api(**NO_LIMITS | {"query_timeout": setting}) as (_, api):
            reply = await api.query(ENDLESS, timeout=asked)
        assert reply.error == (503, "timeout") and "after 100ms" in reply.json["error"]


async def test_a_query_ends_when_its_client_goes():
    async with scaler_with_api(**NO_LIMITS) as (s, api):
        with await connected(api, "query", query=ENDLESS):
            await api.query("1")
        await eventually(lambda: count(s, "canceled"))


async def test_heavy_queries_have_a_bounded_queue_hold_up_nothing_else_and_end_at_shutdown():
    async with scaler_with_api(**NO_LIMITS) as (s, api):
        heavy = [asyncio.create_task(api.query(ENDLESS)) for _ in range(21)]
        refused = await next(asyncio.as_completed(heavy))
        assert refused.error == (503, "unavailable") and "20 heavy queries" in refused.json["error"]

        await s.pods(llama1=10)
        assert (await api.query("sum(load)")).result[0]["value"][1] == "10"
        assert (await api.keda("sum(load)")).result[0]["value"][1] == "10"
        assert await s.ask("sum(load)") == 10
        assert sum(task.done() for task in heavy) == 1

        await s.service.shutdown()
        assert sum("is stopping" in reply.json["error"] for reply in await asyncio.gather(*heavy)) == 20


async def test_a_query_times_out_in_the_queue():
    async with scaler_with_api(**NO_LIMITS) as (_, api):
        with await connected(api, "query", query=ENDLESS):
            await api.query("1")
            reply = await api.query(ENDLESS, timeout="300ms")
    assert reply.error == (503, "timeout")


async def test_answers_are_bounded_in_size_and_so_are_those_that_nobody_reads():
    async with scaler_with_api(**NO_LIMITS) as (s, api):
        for name, size in (("large", 30), ("more", 4)):
            for number in range(size):
                await s.send(gauge(name, point(1, n=number, text="x" * 2**20)))
        refused = await api.query("{text!=''}")
        assert refused.error == (422, "execution") and "32 MiB" in refused.json["error"]

        with await connected(api, "query", query="large"), await connected(api, "query", query="large"):
            await eventually(lambda: count(s, "success") == 2)
            plain = {"Accept-Encoding": "identity"}
            assert (await api.request("GET", "/api/v1/query?query=large", headers=plain)).error == (503, "unavailable")
            assert (await api.query("count(large)")).status == 200

        async def is_answered():
            return (await api.request("GET", "/api/v1/query?query=large", headers=plain)).status == 200

        await eventually(is_answered)
