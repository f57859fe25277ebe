"""An aiohttp server with one handler, behind the TLS, auth and CORS that its settings ask for.

`listener` accepts connections, `connection` times them out and closes them, `responder` calls the handler, and handlers
read uploads with `body`. Handlers import from the modules behind `aiohttp.web`, because that one also loads the
framework, which we do not use.
"""

import asyncio
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from pipeline.component import Context
from pipeline.errors import StartError, describe
from pipeline.net.address import listen_address
from pipeline.net.auth import find_authenticator
from pipeline.net.http.server.listener import TcpListener
from pipeline.net.settings import HttpServerSettings
from pipeline.net.tls import server_context

if TYPE_CHECKING:
    from pipeline.net.http.server.connection import ServerConnection
    from pipeline.net.http.server.responder import Handler, Responder


class HttpServer:
    """If nothing else has loaded aiohttp, the first connection does. It takes 9 MiB, and own metrics may go unread."""

    def __init__(
        self,
        handler: "Handler",
        settings: HttpServerSettings,
        context: Context,
        *at: str | int,
        probe: str | None = None,
    ) -> None:
        """`at` is the path of the settings within their component's config. Raises SettingError.

        `probe` is a path that needs no credentials, for the kubelet.
        """
        self._handler, self._settings, self._log, self._probe = handler, settings, context.log, probe
        self.listener = listen_address(settings.endpoint, *at, "endpoint")
        self._authenticator = find_authenticator(settings.auth, context, *at, server=True)
        self._tcp: TcpListener | None = None
        self._responder: Responder | None = None

    async def start(self) -> None:
        settings = self._settings
        tls = settings.tls.tls().rotating(server_context, self._log) if settings.tls else None
        try:
            if tls:
                tls.current()
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error
        self._responder = self._new_responder() if "aiohttp" in sys.modules else None
        self._tcp = TcpListener(self._new_connection, tls, settings.header_timeout, self._log)
        try:
            await self._tcp.start(self.listener.host, self.listener.port)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise StartError(f"cannot listen on {settings.endpoint}: {cause}") from error

    async def stop(self) -> None:
        if self._tcp:
            await self._tcp.stop()
        if self._responder:
            await self._responder.drain()

    async def _new_connection(self) -> "ServerConnection":
        if self._responder is None:
            await asyncio.to_thread(import_module, f"{__name__}.responder")  # It would block the event loop.
            self._responder = self._responder or self._new_responder()
        return self._responder.new_connection()

    def _new_responder(self) -> "Responder":
        from pipeline.net.http.server.responder import Responder

        return Responder(self._handler, self._settings, self._authenticator, self._probe, self._log)
