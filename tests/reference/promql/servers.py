"""The two sides of the comparison. Both get the same bytes over OTLP/HTTP, and the same requests."""

import contextlib

import aiohttp

from pipeline.runtime.clock import ManualClock
from tests.reference.promql.series import END, START
from tests.support.peers import free_port
from tests.support.prometheus3 import prometheus3
from tests.support.rig import running

_HEAD_START = 3_000  # Seconds for which the collector runs before the data, so that no range reaches past its start.


class Api:
    def __init__(self, session, url):
        self._session, self._url = session, url

    async def ask(self, question):
        url, parameters = f"{self._url}/api/v1/{question.route}", list(question.parameters)
        by_post = question.expression and len(question.expression.text) % 2
        request = self._session.post(url, data=parameters) if by_post else self._session.get(url, params=parameters)
        async with request as response:
            is_json = response.content_type == "application/json"
            body = await response.json() if is_json else {"status": "no JSON", "error": await response.text()}
            return {"code": response.status, **body}


class _DataClock(ManualClock):
    def time_ns(self):
        return START * 10**6 + round((self.monotonic() - _HEAD_START) * 1e9)

    async def advance_to(self, time_ns):
        await self.advance((time_ns - self.time_ns()) / 1e9)


def scaler_config(receivers, port):
    scaler = {
        "endpoint": f"127.0.0.1:{free_port()}",
        "http_endpoint": f"127.0.0.1:{port}",
        "min_history": "1h",
    }
    pipelines = {"metrics": {"receivers": list(receivers), "exporters": ["keda_scaler"]}}
    service = {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}}
    return {"receivers": receivers, "exporters": {"keda_scaler": scaler}, "service": service}


async def _send(session, url, request):
    headers = {"Content-Type": "application/x-protobuf"}
    async with session.post(url, data=request.SerializeToString(), headers=headers) as response:
        assert response.status == 200, (url, response.status, await response.read())


@contextlib.asynccontextmanager
async def fed_prometheus(requests, *flags):
    async with prometheus3({}, "--web.enable-otlp-receiver", *flags) as server, aiohttp.ClientSession() as session:
        for _, request in requests:
            await _send(session, f"{server.url}/api/v1/otlp/v1/metrics", request)
        yield Api(session, server.url)


@contextlib.asynccontextmanager
async def fed_collector(requests):
    """Its clock moves with the data, so that twenty minutes take a second."""
    otlp, port, clock = f"127.0.0.1:{free_port()}", free_port(), _DataClock()
    config = scaler_config({"otlp": {"protocols": {"http": {"endpoint": otlp}}}}, port)
    async with running(config, clock=clock) as _, aiohttp.ClientSession() as session:
        for time, request in requests:
            await clock.advance_to(time)
            await _send(session, f"http://{otlp}/v1/metrics", request)
        await clock.advance_to((END + 1_000) * 10**6)
        yield Api(session, f"http://127.0.0.1:{port}")
