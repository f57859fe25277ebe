"""Targets to discover, a source that lists them, and a collector that scrapes them."""

import contextlib

from aiohttp import web

from pipeline.service.config import load
from tests.support.peers import Sink, eventually, http_server, labels, page
from tests.support.rig import location, pipeline, running


class Site:
    """Its targets are all one server, and differ in the label `n`."""

    def __init__(self):
        self.listed = []  # The groups that the source at `url` returns.
        self.instead = None  # If set, the arguments of a response to return instead.

    @contextlib.asynccontextmanager
    async def serving(self):
        async def serve(_):
            return page("load 1\n")

        async def answer(_):
            return web.Response(**self.instead) if self.instead else web.json_response(self.listed)

        async with Sink() as self.sink, http_server(serve) as self.port, http_server(answer) as source:
            self.url = f"http://127.0.0.1:{source}/targets"
            yield self

    def groups(self, *names, **more):
        return [{"targets": [f"127.0.0.1:{self.port}"], "labels": {"n": name, **more}} for name in names]

    def by_http(self, **keys):
        return {"http_sd_configs": [{"url": self.url, "refresh_interval": "5s", **keys}]}

    def config(self, **job):
        job = {"job_name": "test", "scrape_interval": "5s", **job}
        return pipeline({"prometheus": {"config": {"scrape_configs": [job]}}}, self.sink)

    @contextlib.asynccontextmanager
    async def collecting(self, clock=None, **job):
        async with running(self.config(**job), clock=clock) as self.service:
            yield

    async def reload(self, **job):
        await self.service.reload(load([location(self.config(**job))]))

    def names(self, *, stale=False, since=0):
        return [labels(point)["n"] for point in self.sink.points("up")[since:] if bool(point.flags) == stale]

    async def scrapes_of(self, *names, count=4):
        """Wait for more scrapes. Four take longer than a removed target needs to go stale."""
        since = len(self.sink.points("up"))
        await eventually(lambda: all(self.names(since=since).count(name) >= count for name in names), f"{names}")

    async def end_of(self, *names):
        """Wait until exactly these targets have gone stale, once each."""
        await eventually(lambda: set(self.names(stale=True)) >= set(names), f"the end of {names}")
        assert sorted(self.names(stale=True)) == sorted(names)
