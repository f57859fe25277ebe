"""An HTTP server with one handler, behind the TLS, auth and CORS that its settings ask for."""

import asyncio
import os

from pipeline.component import Context
from pipeline.errors import StartError, describe
from pipeline.net.address import listen_address
from pipeline.net.auth import find_authenticator
from pipeline.net.http.server import web
from pipeline.net.http.server.acceptor import Acceptor
from pipeline.net.http.server.connection import HttpConnection
from pipeline.net.http.server.cors import cors_headers
from pipeline.net.settings import HttpServerSettings
from pipeline.net.tls import server_context
from pipeline.runtime.tasks import Tasks, log_fault

_TIMEOUT_AT_SHUTDOWN = 5.0


class HttpServer:
    def __init__(self, handler: web.Handler, settings: HttpServerSettings, context: Context, *at: str | int) -> None:
        """at is where the settings stand within their component. Raises SettingError."""
        self._handler, self._settings, self._log = handler, settings, context.log
        self.listener = listen_address(settings.endpoint, *at, "endpoint")
        self._authenticator = find_authenticator(settings.auth, context, *at, server=True)
        self._connections: set[HttpConnection] = set()
        self._answering = Tasks(context.log)
        self._acceptor: Acceptor | None = None

    async def start(self) -> None:
        settings = self._settings
        tls = settings.tls.tls().rotating(server_context, self._log) if settings.tls else None
        try:
            if tls:
                tls.current()
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        self._acceptor = Acceptor(
            lambda on_lost: HttpConnection(self._handle, settings, self._answering, self._connections, on_lost),
            tls,
            settings.header_timeout,
            self._log,
        )
        try:
            await self._acceptor.start(self.listener.host, self.listener.port)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise StartError(f"cannot listen on {settings.endpoint}: {cause}") from error

    async def stop(self) -> None:
        if self._acceptor:
            await self._acceptor.stop()
        for connection in list(self._connections):
            connection.close()
        try:
            async with asyncio.timeout(_TIMEOUT_AT_SHUTDOWN):
                await self._answering.wait()
        except TimeoutError:
            for connection in list(self._connections):
                connection.abort()
            await self._answering.cancel()

    async def _handle(self, request: web.Request) -> web.Response:
        cors = self._settings.cors
        is_preflight = bool(cors) and request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers
        try:
            if is_preflight:
                response = web.Response(status=204)
            elif self._authenticator and not await self._authenticator.authenticate(request.headers):
                response = web.Response(status=401, text="Unauthorized\n")
            else:
                response = await self._handler(request)
        except Exception as error:
            log_fault(self._log, error)
            response = web.Response(status=500)
        response.headers.update(self._settings.response_headers or {})
        if cors:
            response.headers.update(cors_headers(cors, request.headers, is_preflight=is_preflight))
        return response
