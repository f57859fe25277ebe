"""Answers a server's requests with its handler, behind authentication and CORS."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from typing import TypeAlias, cast

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from aiohttp.web_server import Server

from pipeline.net.auth import Authenticator
from pipeline.net.http.server.connection import ServerConnection, new_request
from pipeline.net.http.server.cors import cors_headers
from pipeline.net.settings import HttpServerSettings
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log

Handler: TypeAlias = Callable[[BaseRequest], Awaitable[Response]]

_SHUTDOWN_TIMEOUT = 5.0
_MAX_SINGLE_WRITE = 1 << 18


class Responder:
    def __init__(
        self,
        handler: Handler,
        settings: HttpServerSettings,
        authenticator: Authenticator | None,
        probe: str | None,
        log: Log,
    ) -> None:
        self._handler, self._settings, self._log = handler, settings, log
        self._authenticator, self._probe = authenticator, probe
        self._headers = {
            name: value
            for name, value in (settings.response_headers or {}).items()
            if name.lower() not in {"content-length", "transfer-encoding"}  # These would corrupt the response.
        }
        self._server = Server(self._handle, request_factory=new_request)

    def new_connection(self) -> ServerConnection:
        return ServerConnection(self._server, self._settings, self._log)

    async def drain(self) -> None:
        connections = cast(list[ServerConnection], self._server.connections)
        await asyncio.gather(*(connection.drain(_SHUTDOWN_TIMEOUT) for connection in connections))

    async def _handle(self, request: BaseRequest) -> Response:
        cors = self._settings.cors
        is_preflight = bool(cors) and request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers
        authenticator = self._authenticator if self._authenticator and request.path != self._probe else None
        try:
            if is_preflight:
                response = Response(status=204)
            elif authenticator and not await authenticator.authenticate(request.headers):
                response = Response(status=401, text="Unauthorized\n")
            else:
                response = await self._handler(request)
        except Exception as error:
            log_fault(self._log, error)
            response = Response(status=500)
        response.headers.update(self._headers)
        if cors:
            response.headers.update(cors_headers(cors, request.headers, is_preflight=is_preflight))
        if isinstance(response.body, bytes) and len(response.body) > _MAX_SINGLE_WRITE:
            # A TLS transport buffers one write of any size without back pressure. aiohttp writes a file in chunks.
            response.body = io.BytesIO(response.body)
        return response
