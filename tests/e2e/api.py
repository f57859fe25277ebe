"""The API server, for code that must not block: the same loop forwards connections and serves pages."""

import asyncio
import json
import ssl

import aiohttp

from tests.support.kubernetes import ApiError


def named(api_version, kind, namespace, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, **fields}


class Api:
    def __init__(self, cluster):
        self.cluster = cluster
        self.session = aiohttp.ClientSession(
            cluster.url,
            headers={"Authorization": f"Bearer {cluster.admin_token}"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster.ca_file)),
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=1 << 20,
        )

    async def request(self, method, path, body=None, content_type="application/json"):
        data = None if body is None else json.dumps(body)
        async with self.session.request(method, path, data=data, headers={"Content-Type": content_type}) as response:
            if response.status >= 300:
                raise ApiError(response.status, await response.text())
            return await response.json()

    async def path(self, thing):
        return await asyncio.to_thread(self.cluster.path, thing)

    async def get(self, thing):
        return await self.request("GET", await self.path(thing))

    async def apply(self, thing):
        """Returns it as stored. Unknown fields are refused."""
        path = f"{await self.path(thing)}?fieldManager=e2e&fieldValidation=Strict"
        return await self.request("PATCH", path, thing, "application/apply-patch+yaml")

    async def patch(self, thing, changes, subresource=""):
        path = f"{await self.path(thing)}/{subresource}".removesuffix("/")
        return await self.request("PATCH", path, changes, "application/merge-patch+json")

    async def delete(self, thing, **options):
        await self.request("DELETE", await self.path(thing), options)

    async def watch(self, path):
        """Yields each change and its object, beginning with those that exist."""
        params = {"watch": "1", "resourceVersion": "0", "timeoutSeconds": "7200"}
        async with self.session.get(path, params=params) as response:
            response.raise_for_status()
            async for line in response.content:
                event = json.loads(line)
                assert event["type"] != "ERROR", event
                yield event["type"], event["object"]
        raise AssertionError(f"the watch of {path} ended")
