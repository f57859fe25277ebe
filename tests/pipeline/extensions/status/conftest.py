import aiohttp
import pytest

from tests.support.peers import eventually, free_port


class Status:
    """The status extension of a test's collector."""

    def __init__(self):
        self.endpoint = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.endpoint}/"

    def config(self, receivers, processors=None, exporters=None, **sections):
        """One pipeline through all of them, unless sections has `pipelines`."""
        chain = {"receivers": receivers, "processors": processors or {}, "exporters": exporters or {"nop": {}}}
        pipelines = sections.pop("pipelines", {"metrics": {name: list(ids) for name, ids in chain.items()}})
        service = {"extensions": ["status"], "pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}}
        return {**chain, "extensions": {"status": {"endpoint": self.endpoint}}, "service": service, **sections}

    async def get(self, route, **parameters):
        async with aiohttp.request("GET", f"{self.url}api/{route}", params=parameters) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    async def until(self, check, route="status", **parameters):
        async def passes():
            body = await self.get(route, **parameters)
            return check(body) and body

        return await eventually(passes, max_wait=20)


@pytest.fixture
def status():
    return Status()


def scraping(*groups, **job):
    job = {"job_name": "test", "scrape_interval": "200ms", "static_configs": list(groups), **job}
    return {"prometheus": {"discovery_reload_on_startup": True, "config": {"scrape_configs": [job]}}}


def group(port, **labels):
    return {"targets": [f"127.0.0.1:{port}"], "labels": labels}
