"""Serves health probes. The status is 200 from when all components have started until shutdown begins."""

from collections.abc import Iterable
from datetime import UTC, datetime

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response, json_response

from pipeline.component import Component, Context, Listener
from pipeline.config.settings import Settings, require
from pipeline.gocompat import format_duration
from pipeline.net.http.server import HttpServer
from pipeline.net.settings import HttpServerSettings

_NOT_AVAILABLE = {"status": "Server not available", "upSince": "0001-01-01T00:00:00Z", "uptime": ""}


class ResponseBodies(Settings):
    healthy: str = ""
    unhealthy: str = ""


class HealthCheckSettings(HttpServerSettings):
    # The Collector documents this check as not working.
    WITHOUT_EFFECT = (*HttpServerSettings.WITHOUT_EFFECT, "check_collector_pipeline")

    endpoint: str = "localhost:13133"
    path: str = "/"
    response_body: ResponseBodies | None = None

    def __post_init__(self) -> None:
        require(self.path.startswith("/"), "must start with /", "path")


class HealthCheckExtension(Component):
    Settings = HealthCheckSettings

    def __init__(self, settings: HealthCheckSettings, context: Context) -> None:
        super().__init__(context)
        self._settings = settings
        self._server = HttpServer(self._handle, settings, context)
        self._up_since: int | None = None

    def listeners(self) -> Iterable[Listener]:
        return [self._server.listener]

    async def start(self) -> None:
        await self._server.start()

    def ready(self) -> None:
        self._up_since = self.context.clock.time_ns()

    def stopping(self) -> None:
        self._up_since = None

    async def shutdown(self) -> None:
        await self._server.stop()

    async def _handle(self, request: BaseRequest) -> Response:
        path, bodies, since = self._settings.path, self._settings.response_body, self._up_since
        if not (request.path == path or (path.endswith("/") and request.path.startswith(path))):
            return Response(status=404, text="404 page not found\n")
        if bodies:
            return Response(status=200 if since else 503, text=bodies.healthy if since else bodies.unhealthy)
        if since is None:
            return json_response(_NOT_AVAILABLE, status=503)
        started = datetime.fromtimestamp(since / 1e9, UTC).isoformat().replace("+00:00", "Z")
        uptime = format_duration(self.context.clock.time_ns() - since)
        return json_response({"status": "Server available", "upSince": started, "uptime": uptime})
