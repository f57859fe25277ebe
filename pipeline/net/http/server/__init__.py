"""An aiohttp server with one handler, behind the TLS, auth and CORS that its settings ask for.

`listener` accepts connections, `connection` times them out and closes them, and handlers read uploads with `body`.
Handlers import from the modules behind `aiohttp.web`, because that one also loads the framework, which we do not use.
"""

import asyncio
import io
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias, cast

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from aiohttp.web_server import Server

from pipeline.component import Context
from pipeline.errors import StartError, describe
from pipeline.net.address import listen_address
from pipeline.net.auth import find_authenticator
from pipeline.net.http.server.connection import ServerConnection, new_request
from pipeline.net.http.server.cors import cors_headers
from pipeline.net.http.server.listener import TcpListener
from pipeline.net.settings import HttpServerSettings
from pipeline.net.tls import server_context
from pipeline.runtime.tasks import log_fault

Handler: TypeAlias = Callable[[BaseRequest], Awaitable[Response]]

_SHUTDOWN_TIMEOUT = 5.0
_MAX_SINGLE_WRITE = 1 << 18


class HttpServer:
    def __init__(
        self, handler: Handler, settings: HttpServerSettings, context: Context, *at: str | int, probe: str | None = None
    ) -> None:
        """`at` is the path of the settings within their component's config. Raises SettingError.

        `probe` is a path that needs no credentials, for the kubelet.
        """
        self._handler, self._settings, self._log, self._probe = handler, settings, context.log, probe
        self.listener = listen_address(settings.endpoint, *at, "endpoint")
        self._authenticator = find_authenticator(settings.auth, context, *at, server=True)
        self._headers = {
            name: value
            for name, value in (settings.response_headers or {}).items()
            if name.lower() not in {"content-length", "transfer-encoding"}  # These would corrupt the response.
        }
        self._tcp: TcpListener | None = None

    async def start(self) -> None:
        settings = self._settings
        tls = settings.tls.tls().rotating(server_context, self._log) if settings.tls else None
        try:
            if tls:
                tls.current()
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        self._server = Server(self._handle, request_factory=new_request)
        new_connection = partial(ServerConnection, self._server, settings, self._log)
        self._tcp = TcpListener(new_connection, tls, settings.header_timeout, self._log)
        try:
            await self._tcp.start(self.listener.host, self.listener.port)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise StartError(f"cannot listen on {settings.endpoint}: {cause}") from error

    async def stop(self) -> None:
        if self._tcp:
            await self._tcp.stop()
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
