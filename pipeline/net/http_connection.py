"""A client's connection to an HTTP server, which is cut when the client takes too long."""

import asyncio
import logging
import math
from collections.abc import Callable
from typing import cast

from aiohttp import web

from pipeline.net import limits
from pipeline.net.settings import HttpServerSettings

# A peer's malformed request is answered with 400; aiohttp would also log a traceback for it.
_QUIET = logging.Logger("pipeline.http", logging.CRITICAL)
_READ_AHEAD = 1 << 16


class HttpConnection(web.RequestHandler):
    """Requests only move a deadline. One timer looks at it now and then, so they cost no timer of their own."""

    def __init__(self, server: web.Server, settings: HttpServerSettings, on_lost: Callable[[], None]) -> None:
        self._own_loop, self._on_lost = asyncio.get_running_loop(), on_lost
        self._header_patience = settings.header_patience
        super().__init__(
            server,
            loop=self._own_loop,
            keepalive_timeout=settings.idle_timeout or limits.IDLE_PATIENCE,
            access_log=None,  # type: ignore[arg-type]  # aiohttp documents None, but does not declare it.
            logger=_QUIET,
            auto_decompress=False,
            max_line_size=limits.LONGEST_HEADER,
            max_field_size=limits.LONGEST_HEADER,
            max_headers=limits.MOST_HEADERS,
            read_bufsize=_READ_AHEAD,
        )
        self._deadline, self._is_idle = math.inf, False
        self._watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._deadline = self._own_loop.time() + self._header_patience
        self._check(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        if self._watch:
            self._watch.cancel()
        self._on_lost()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_idle and data:
            self._deadline, self._is_idle = self._own_loop.time() + self._header_patience, False
        super().data_received(data)

    def request_began(self) -> None:
        self._deadline, self._is_idle = math.inf, False

    def request_ended(self) -> None:
        # aiohttp closes an idle connection itself, but would wait for ever on a client that does not read its answer.
        self._deadline = self._own_loop.time() + self.keepalive_timeout + limits.BODY_PATIENCE
        self._is_idle = True

    def _check(self, transport: asyncio.BaseTransport) -> None:
        left = self._deadline - self._own_loop.time()
        if left > 0:
            self._watch = self._own_loop.call_later(min(left, self._header_patience), self._check, transport)
        else:
            cast(asyncio.Transport, transport).abort()
