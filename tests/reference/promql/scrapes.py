"""Let Prometheus 3 and a collector's process scrape the same changing pages, and print where their series differ."""

import asyncio
import json
import sys
import time
from collections import Counter

import aiohttp
from aiohttp import web

from tests.reference.promql import pages
from tests.reference.promql.answers import difference
from tests.reference.promql.expression import Expression
from tests.reference.promql.questions import Question, instant
from tests.reference.promql.servers import Api, scaler_config
from tests.support.peers import OPENMETRICS, TEXT, eventually, free_port, http_server, page
from tests.support.process import collector_process
from tests.support.prometheus3 import prometheus3

# The two scrape at different moments. So these differ, and only their labels are compared.
_BY_THE_MOMENT = ("scrape_duration_seconds", "scrape_series_added")
_OVER_TIME = (
    Expression('{__name__=~"stamped.*"}[5m]'),
    Expression("timestamp(stamped)"),
    Expression("resets(stamped_total[5m])"),
    Expression("rate(stamped_total[1m])", is_exact=False),
    Expression("histogram_quantile(0.4137, rate(stamped_seconds_bucket[1m]))", is_exact=False),
    Expression("changes(up[5m])"),
    Expression("max_over_time(vllm:num_requests_waiting[5m])"),
    Expression("resets(wait_seconds_bucket[5m])"),
)


def _now():
    return time.time_ns() // 10**6


class _Site:
    def __init__(self):
        self.stage, self.began, self.scrapes = 0, _now(), Counter()

    async def answer(self, request):
        self.scrapes[request.query["by"], request.query["job"]] += 1
        text = pages.text_of(request.path, self.stage, self.began)
        content_type = OPENMETRICS if request.query["job"] == pages.OPENMETRICS_JOB else TEXT
        return web.Response(status=503) if text is None else page(text, content_type)

    async def show(self, stage, loops):
        """A second scrape shows that the first has been stored."""
        if stage != self.stage:
            self.stage, self.began, self.scrapes = stage, _now(), Counter()
        await eventually(lambda: sum(count > 1 for count in self.scrapes.values()) == loops, "two scrapes of each page")


async def _questions(apis):
    names = Question("label/__name__/values", ())
    yield names
    yield Question("labels", ())
    for name in sorted({name for api in apis for name in (await api.ask(names))["data"]}):
        yield Question("series", (("match[]", name),))
        yield instant(Expression(f"{name} * 0" if name in _BY_THE_MOMENT else name), _now())
    for expression in _OVER_TIME:
        yield instant(expression, _now())


async def _compare():
    site, port, counts = _Site(), free_port(), Counter()
    async with http_server(site.answer) as site_port, aiohttp.ClientSession() as session:
        theirs, ours = ({"scrape_configs": pages.jobs(f"127.0.0.1:{site_port}", by)} for by in ("theirs", "ours"))
        config = json.dumps(scaler_config({"prometheus": {"config": ours}}, port))
        async with prometheus3(theirs) as server, collector_process("--config", f"yaml:{config}"):
            apis = Api(session, server.url), Api(session, f"http://127.0.0.1:{port}")
            for stage in range(pages.STAGES):
                await site.show(stage, 2 * len(ours["scrape_configs"]))
                async for asked in _questions(apis):
                    their, our = [await api.ask(asked) for api in apis]
                    # The collector has just started, and says so of a range that reaches further back.
                    if asked.expression in _OVER_TIME:
                        our.pop("warnings", None)
                    if found := difference(asked, their, our):
                        print(f"stage {stage}: {asked}\n  {found[:900]}", flush=True)
                    counts[bool(found)] += 1
    print(f"# {counts[True]} of {counts.total()} answers about scraped pages differ")
    return bool(counts[True])


if __name__ == "__main__":
    sys.exit(asyncio.run(_compare()))
