"""A scaler with its HTTP API, and a client that sends a request exactly as it is written."""

import contextlib
import json
from typing import Any, NamedTuple
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from tests.exporters.keda_scaler.rig import scaler
from tests.support.peers import free_port

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Reply(NamedTuple):
    status: int
    text: str
    headers: Any

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def result(self):
        assert self.status == 200, self.text
        return self.json["data"]["result"]

    @property
    def error(self):
        return self.status, self.json["errorType"]


class Client:
    def __init__(self, session, url):
        self.session, self.url = session, url

    async def request(self, method, target, **options):
        async with self.session.request(method, URL(self.url + target, encoded=True), **options) as response:
            return Reply(response.status, await response.text(), response.headers)

    async def get(self, path, **parameters):
        return await self.request("GET", f"{path}?{urlencode(parameters, doseq=True)}")

    async def query(self, query, **parameters):
        return await self.get("/api/v1/query", query=query, **parameters)

    async def keda(self, query, **parameters):
        return await self.get("/keda/api/v1/query", query=query, **parameters)


@contextlib.asynccontextmanager
async def client(url):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield Client(session, url)


@contextlib.asynccontextmanager
async def scaler_with_api(*more_config, **settings):
    address = f"127.0.0.1:{free_port()}"
    async with scaler(*more_config, http_endpoint=address, **settings) as rig, client(f"http://{address}") as api:
        yield rig, api
