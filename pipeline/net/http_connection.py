"""A client's connection to an HTTP server: it answers requests in turn, and is cut when the client takes too long."""

import asyncio
import math
import time
import weakref
from collections.abc import Callable
from http import HTTPStatus
from typing import cast
from wsgiref.handlers import format_date_time

from pipeline.net import limits
from pipeline.net.http_requests import RequestReader
from pipeline.net.settings import HttpServerSettings
from pipeline.net.web import BaseRequest, Handler, Response, StreamResponse
from pipeline.tasks import Tasks

_READ_AHEAD = 1 << 16
_LINGER = 10.0  # To hang up on a client that is still sending would cost it our answer.
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class HttpConnection(asyncio.Protocol):
    def __init__(
        self,
        handler: Handler,
        settings: HttpServerSettings,
        tasks: Tasks,
        peers: "set[HttpConnection]",
        on_lost: Callable[[], None],
    ) -> None:
        """It is among peers while it is open. handler must not raise."""
        self._handler, self._tasks, self._peers, self._on_lost = handler, tasks, peers, on_lost
        self._header_patience = settings.header_patience
        self._idle_patience = settings.idle_timeout or limits.IDLE_PATIENCE
        self._loop = asyncio.get_running_loop()
        self._reader = RequestReader(weakref.proxy(self))  # Each probe would otherwise leave a cycle behind.
        self.remote = ""
        self._request: BaseRequest | None = None  # The one that is being answered.
        self._is_serving = self._is_idle = self._is_streaming = self._is_paused = False
        self._is_last = self._must_close = self._awaits_our_word = False
        self._writable = asyncio.Event()
        self._deadline = self._looks_at = math.inf
        self._watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.remote = (transport.get_extra_info("peername") or ("",))[0]
        self._peers.add(self)
        self._writable.set()
        self._allow(self._header_patience)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._peers.discard(self)
        self._reader.end()
        self._writable.set()
        if self._watch:
            self._watch.cancel()
        self._watch, self._looks_at = None, -math.inf
        self._on_lost()

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader.has_ended:
            return
        reader.feed(data)
        if self._is_serving:
            if reader.waiting or (self._request and self._request.content.size > _READ_AHEAD):
                self._read(False)
        elif reader.waiting or reader.has_ended:
            self._is_serving, self._is_idle = True, False
            self._tasks.spawn(self._serve(), "HTTP request")
        elif self._is_idle:
            self._is_idle = False
            self._allow(self._header_patience)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def close(self) -> None:
        """Once the request that is being served has its answer."""
        self._must_close = True
        if not self._is_serving:
            self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def ask_for_body(self) -> None:
        if self._awaits_our_word:
            self._awaits_our_word = False
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._read(True)

    def begin_stream(self, response: StreamResponse) -> None:
        self._is_streaming = True
        if self._request and not self._request.is_old:
            response.headers["Transfer-Encoding"] = "chunked"
        self._write(self._head(response))

    async def stream(self, data: bytes) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError("the connection was lost")
        if data:
            self._write_chunk(data)
        await self._drain()

    async def _serve(self) -> None:
        reader = self._reader
        while reader.waiting and not (self._is_last or self._transport.is_closing()):
            self._deadline = math.inf
            self._request = request = reader.waiting.popleft()
            self._awaits_our_word = request.headers.get("Expect", "").lower() == "100-continue" and not request.is_old
            self._answer(await self._handler(request))
            await self._drain()
        is_sending = bool(reader.waiting or reader.has_ended or (self._request and not self._request.content.is_eof()))
        self._request, self._is_serving = None, False
        if reader.fault and not self._is_last:
            self._answer(Response(status=400, text=f"{reader.fault}\n"))
        self._read(True)
        if self._is_last or self._must_close or reader.has_ended:
            self._hang_up(is_sending and not self._must_close)
        else:
            self._is_idle = not reader.is_in_head
            self._allow(self._idle_patience if self._is_idle else self._header_patience)

    def _answer(self, response: StreamResponse) -> None:
        if self._is_streaming:
            self._is_streaming = False
            if isinstance(response, Response):  # The handler has failed midway.
                self.abort()
            self._write_chunk(b"")
            return
        body = response.body if isinstance(response, Response) else b""
        if response.status != HTTPStatus.NO_CONTENT:
            response.headers["Content-Length"] = str(len(body))
        self._write(self._head(response), b"" if self._request and self._request.method == "HEAD" else body)

    def _head(self, response: StreamResponse) -> bytes:
        request, headers = self._request, response.headers
        self._awaits_our_word = False
        self._is_last = self._must_close or not (request and request.keeps_alive and request.content.is_eof())
        if self._is_last:
            headers["Connection"] = "close"
        headers.setdefault("Date", format_date_time(time.time()))
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, '')}\r\n{lines}\r\n"
        return head.encode(errors="surrogateescape")

    def _write_chunk(self, data: bytes) -> None:
        if self._request and self._request.is_old:
            self._write(data)
        else:
            self._write(b"%x\r\n" % len(data), data, b"\r\n")

    def _write(self, *parts: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"".join(parts))

    async def _drain(self) -> None:
        if not self._writable.is_set():
            self._allow(self._idle_patience + limits.BODY_PATIENCE)
            await self._writable.wait()
            self._deadline = math.inf

    def _read(self, is_wanted: bool) -> None:
        if is_wanted == self._is_paused and not self._transport.is_closing():
            self._is_paused = not is_wanted
            (self._transport.resume_reading if is_wanted else self._transport.pause_reading)()

    def _hang_up(self, lingers: bool) -> None:
        self._reader.end()
        self._allow(_LINGER if lingers else limits.BODY_PATIENCE)
        if not lingers:
            self._transport.close()
        elif not self._transport.is_closing() and self._transport.can_write_eof():
            try:
                self._transport.write_eof()
            except OSError:
                self.abort()

    def _allow(self, seconds: float) -> None:
        """Requests only move a deadline. One timer looks at it now and then, so they cost no timer of their own."""
        self._deadline = self._loop.time() + seconds
        if self._deadline < self._looks_at:
            if self._watch:
                self._watch.cancel()
            self._watch, self._looks_at = self._loop.call_later(seconds, self._look), self._deadline

    def _look(self) -> None:
        self._looks_at, left = math.inf, self._deadline - self._loop.time()
        if left <= 0:
            self.abort()
        elif left < math.inf:
            self._allow(left)
