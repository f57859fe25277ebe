"""A scaler behind the otlp receiver, asked in PromQL over HTTP."""

import contextlib

import aiohttp

from tests.exporters.keda_scaler.rig import scaler
from tests.support.peers import free_port


class RefusedError(Exception):
    pass


class Api:
    def __init__(self, session, clock):
        self._session, self._clock, self.warnings = session, clock, []

    @property
    def now(self):
        return self._clock.time_ns() // 10**6 / 1000

    async def get(self, route, **parameters):
        async with self._session.get(f"/api/v1/{route}", params=parameters) as response:
            body = await response.json()
        if body["status"] != "success":
            raise RefusedError(body["error"])
        self.warnings = body.get("warnings", [])
        return body["data"]

    async def result(self, query, ago=0):
        return (await self.get("query", query=query, time=f"{self.now - ago:.3f}"))["result"]

    async def values(self, query, by="", ago=0):
        """The values as text, by one label."""
        result = await self.result(query, ago)
        found = {one["metric"].get(by, ""): one["value"][1] for one in result}
        assert len(found) == len(result), result
        return found

    async def value(self, query, ago=0):
        found = await self.values(query, ago=ago)
        return float(found[""]) if found else None

    async def labels(self, query):
        return sorted((one["metric"] for one in await self.result(query)), key=lambda one: sorted(one.items()))


@contextlib.asynccontextmanager
async def client(port, clock):
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        yield Api(session, clock)


@contextlib.asynccontextmanager
async def store(**settings):
    """Yields the scaler's rig, and a client of its API."""
    port = free_port()
    async with scaler(http_endpoint=f"127.0.0.1:{port}", **settings) as rig, client(port, rig.clock) as api:
        yield rig, api
