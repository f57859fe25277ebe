"""Adds what aiohttp's connections lack: header and write timeouts, half-close, lingering close and draining."""

import asyncio
from contextlib import suppress
from typing import Any, cast

from aiohttp import EMPTY_PAYLOAD, HttpVersion11, StreamReader
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError, RawRequestMessage
from aiohttp.web_protocol import RequestHandler, RequestPayloadError
from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response, StreamResponse
from aiohttp.web_server import Server

from pipeline.net import limits
from pipeline.net.http.server.body import declared_size
from pipeline.net.settings import HttpServerSettings
from pipeline.runtime.tasks import log_fault
from pipeline.telemetry.log import Log
from pipeline.version import COMMAND

_READ_BUFFER_SIZE = 1 << 16
_MAX_DISCARDED_BODY = 256 << 10  # Up to this much of an unread body is discarded to keep the connection, as in Go.
_LINGER_TIMEOUT = 10.0
_END_WITHOUT_TRAILER = b"\r\n0\r\n\r\n"


class ServerConnection(RequestHandler):
    def __init__(self, server: Server, settings: HttpServerSettings, log: Log) -> None:
        loop = asyncio.get_running_loop()
        self._header_timeout, self._idle_timeout = settings.header_timeout, settings.idle_timeout or limits.IDLE_TIMEOUT
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]  # This is the documented way to turn it off.
            auto_decompress=False,  # Handlers decompress, within their own limits.
            keepalive_timeout=self._idle_timeout + self._header_timeout,  # Our own deadline comes first.
            max_line_size=limits.MAX_HEADER_SIZE,
            max_field_size=limits.MAX_HEADER_SIZE,
            max_headers=limits.MAX_HEADERS,
            read_bufsize=_READ_BUFFER_SIZE,
        )
        self._log = log
        self.closed: asyncio.Future[None] = loop.create_future()
        self._body: StreamReader = EMPTY_PAYLOAD  # Of the latest request.
        self._last_bytes = b""
        self._task: asyncio.Task[None] | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._is_serving = self._is_idle = self._is_draining = self.has_eof = self._is_malformed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)  # aiohttp drops its own reference while it is still closing.
        self._set_deadline(self._header_timeout)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._set_deadline(None)
        self.has_eof = True
        self._fail_incomplete_body()
        self._body = EMPTY_PAYLOAD  # It refers back to this object.
        self.closed.set_result(None)

    async def start(self) -> None:
        self._task = asyncio.current_task()  # aiohttp forgets it when the client goes, but the handler runs on.
        try:
            await super().start()
        finally:
            self._task = None

    def data_received(self, data: bytes) -> None:
        if data and self._is_idle and self._body.is_eof():
            self._is_idle = False
            self._set_deadline(self._header_timeout)
        size = len(_END_WITHOUT_TRAILER)
        self._last_bytes = (self._last_bytes + data[-size:])[-size:]
        super().data_received(data)
        self._fail_incomplete_body()

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has closed its side, as `nc` does, still gets its responses. TLS has no half-close."""
        self.has_eof = True
        self._fail_incomplete_body()
        asyncio.get_running_loop().call_soon(self._close_unless_serving)  # A parsed request may be about to start.
        return self._socket.can_write_eof()

    def pause_writing(self) -> None:
        super().pause_writing()
        if self._is_serving:
            self._set_deadline(self._idle_timeout + limits.BODY_TIMEOUT)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._is_serving:
            self._set_deadline(None)

    def begin_request(self, body: StreamReader) -> None:
        self._is_serving, self._is_idle, self._body = True, False, body
        self._set_deadline(self._idle_timeout + limits.BODY_TIMEOUT if self.writing_paused else None)
        self._fail_incomplete_body()

    async def finish_response(
        self, request: BaseRequest, resp: StreamResponse, start_time: float | None
    ) -> tuple[StreamResponse, bool]:
        resp.headers.setdefault("Server", COMMAND)  # aiohttp would give away its version and Python's.
        # aiohttp's parser adds a request's last trailer to the headers of the next one, which may be another user's.
        may_have_trailer = "Transfer-Encoding" in request.headers and self._last_bytes != _END_WITHOUT_TRAILER
        if self._is_draining or may_have_trailer or _must_close(request, resp):
            resp.force_close()
        try:
            result = await super().finish_response(request, resp, start_time)
        finally:
            self._is_serving, self._is_idle = False, True
            self._set_deadline(self._idle_timeout)
        if self._is_draining:
            self.force_close()
        elif self.has_eof:
            # By the time this task is done, aiohttp has begun the next pipelined request, if there is one.
            cast(asyncio.Task[Any], asyncio.current_task()).add_done_callback(self._close_unless_serving)
        elif not resp.keep_alive and (self._is_malformed or not request.content.is_eof()):
            await self._linger()
        return result

    def handle_error(
        self, request: BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> StreamResponse:
        """Answer a request that cannot be parsed. aiohttp would echo and log it, credentials included."""
        self._is_malformed = True
        response = Response(status=status, text="the request is not valid HTTP, or its headers are too large\n")
        response.force_close()
        return response

    def log_exception(self, *args: Any, **kw: Any) -> None:
        error = kw.get("exc_info")
        if error and not isinstance(error, ConnectionError | HttpProcessingError | RequestPayloadError):
            log_fault(self._log, error)

    async def drain(self, timeout: float) -> None:
        """Close the connection. A response in progress has this long to be sent, and is then aborted."""
        self._is_draining, was_serving = True, self._is_serving
        self._close_unless_serving()
        if task := self._task:
            await asyncio.wait([task, self.closed] if was_serving else [task], timeout=timeout)
            if was_serving and not self.closed.done():
                self._socket.abort()
            task.cancel()
            await asyncio.wait([task])

    async def _linger(self) -> None:
        """Discard input until the client closes. Closing on unread input would reset it, and lose the response."""
        self.close()
        self._set_deadline(_LINGER_TIMEOUT)
        if self.connected and not self._socket.is_closing():
            self._socket.resume_reading()
            if self._socket.can_write_eof():
                with suppress(OSError):
                    self._socket.write_eof()
        await asyncio.wait([self.closed])

    def _close_unless_serving(self, _: object = None) -> None:
        if not self._is_serving:
            self.force_close()

    def _fail_incomplete_body(self) -> None:
        """Raise an error in the body's reader if the rest of the body can no longer arrive."""
        if self._body.is_eof():
            return
        if self._messages:  # aiohttp queues a parse error as the next request, and leaves the reader waiting.
            self._body.set_exception(RequestPayloadError())
        elif self.has_eof:
            self._body.set_exception(ConnectionResetError())

    def _set_deadline(self, seconds: float | None) -> None:
        """Abort the connection after this long, in place of the previous deadline."""
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
        if seconds and not self.closed.done():
            self._deadline = self.closed.get_loop().call_later(seconds, self._socket.abort)


def _must_close(request: BaseRequest, response: StreamResponse) -> bool:
    if response.headers.get("Connection", "").lower() == "close":
        return True
    is_streamed = isinstance(response, Response) and not isinstance(response.body, bytes | None)
    # An HTTP/1.0 proxy knows no chunks, and would disagree with us on where the next request starts.
    if request.version < HttpVersion11 and ("Transfer-Encoding" in request.headers or is_streamed):
        return True
    if request.content.is_eof():
        return False
    is_small = 0 < declared_size(request) <= _MAX_DISCARDED_BODY
    return not is_small or bool(request.content.total_bytes) or "Expect" in request.headers


def new_request(
    message: RawRequestMessage,
    body: StreamReader,
    connection: Any,
    writer: AbstractStreamWriter,
    task: asyncio.Task[None],
) -> BaseRequest:
    """This is aiohttp's `request_factory`. `connection` is a ServerConnection."""
    if message.url.absolute:  # No handler needs its host, and aiohttp raises if that is malformed.
        message = message._replace(url=message.url.relative())
    connection.begin_request(body)
    return BaseRequest(message, body, connection, writer, task, task.get_loop())
