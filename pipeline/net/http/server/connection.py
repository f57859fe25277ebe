"""A client's connection to an HTTP server: it answers requests in turn, and is cut when the client takes too long."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import cast

from pipeline.net import limits
from pipeline.net.http.server import framing
from pipeline.net.http.server.incoming import RequestReader
from pipeline.net.http.server.watchdog import Watchdog
from pipeline.net.http.server.web import Handler, Request, Response
from pipeline.net.settings import HttpServerSettings
from pipeline.runtime.tasks import Tasks

_READ_AHEAD = 1 << 16
_WRITE_AHEAD = 1 << 16  # A transport takes a write of any size, and with TLS does not tell that it is still sending.
_LINGER = 10.0  # To hang up on a client that is still sending would cost it our answer.


class HttpConnection(asyncio.Protocol):
    def __init__(
        self,
        handler: Handler,
        settings: HttpServerSettings,
        tasks: Tasks,
        peers: "set[HttpConnection]",
        on_lost: Callable[[], None],
    ) -> None:
        """It is among peers while it is open."""
        self._handler, self._tasks, self._peers, self._on_lost = handler, tasks, peers, on_lost
        self._header_patience = settings.header_timeout
        self._idle_patience = settings.idle_timeout or limits.IDLE_TIMEOUT
        self._request: Request | None = None  # The one that is being answered.
        self._is_serving = self._is_idle = self._is_paused = self._must_close = self._owes_continue = False
        self._writable, self._lost = asyncio.Event(), asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._reader = RequestReader((transport.get_extra_info("peername") or ("",))[0])
        self._watchdog = Watchdog(self.abort)
        self._watchdog.allow(self._header_patience)
        self._peers.add(self)
        self._writable.set()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._peers.discard(self)
        self._reader.end()
        self._watchdog.close()
        self._writable.set()
        self._lost.set()
        self._on_lost()

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader.has_ended:
            return
        reader.feed(data)
        if self._is_serving:
            if reader.waiting or (self._request and self._request.body.size > _READ_AHEAD):
                self._read(False)
        elif reader.waiting or reader.has_ended:
            self._is_serving = True
            self._tasks.spawn(self._serve(), "HTTP request")
        elif self._is_idle != reader.is_between_requests:
            self._await_request()

    def eof_received(self) -> bool:
        """A client that has no more to say may still be listening, though not over TLS."""
        self._reader.feed_eof()
        return self._is_serving and self._transport.can_write_eof()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def close(self) -> None:
        """Once the request that is being served has its answer. Its task ends when that has left."""
        self._must_close = True
        if not self._is_serving:
            self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    async def _serve(self) -> None:
        reader = self._reader
        try:
            goes_on = await self._answer_all()
        except BaseException:  # No time limit is running, and half an answer must not pass for a whole one.
            self.abort()
            raise
        is_sending = reader.has_ended or reader.waiting or not reader.is_between_requests
        self._request, self._is_serving = None, False
        self._read(True)
        if goes_on and not (self._must_close or reader.has_ended):
            self._await_request()
            return
        self._hang_up(lingers=bool(is_sending) and not (self._must_close or reader.has_had_eof))
        if self._must_close:
            await self._lost.wait()

    async def _answer_all(self) -> bool:
        """Whether more may follow."""
        reader = self._reader
        while reader.waiting:
            self._watchdog.suspend()
            self._request = request = reader.take()
            self._owes_continue, request.body.ask_for_more = framing.expects_our_word(request), self._ask_for_body
            if not await self._answer(request, await self._handler(request)):
                return False
            if reader.waiting:
                await asyncio.sleep(0)  # Other clients get their turn.
        if reader.fault:
            text = f"{reader.fault}\n"
            self._write(framing.head(Response(status=400, text=text), is_old=False, goes_on=False) + text.encode())
        return True

    async def _answer(self, request: Request, response: Response) -> bool:
        """Whether more may follow."""
        goes_on = not self._must_close and framing.can_go_on(request, response)
        head = framing.head(response, is_old=request.is_old, goes_on=goes_on)
        body = b"" if request.method == "HEAD" else response.body
        if isinstance(body, bytes):
            is_open = await self._send(head + body[:_WRITE_AHEAD])
            for start in range(_WRITE_AHEAD, len(body), _WRITE_AHEAD):
                is_open = is_open and await self._send(body[start : start + _WRITE_AHEAD])
        else:
            is_open = await self._send(head) and await self._stream(body, in_chunks=not request.is_old)
        return goes_on and is_open

    async def _stream(self, parts: AsyncGenerator[bytes, None], *, in_chunks: bool) -> bool:
        async with aclosing(parts):
            async for part in parts:
                if part and not await self._send(framing.chunk(part) if in_chunks else part):
                    return False
        return in_chunks and await self._send(framing.chunk(b""))

    async def _send(self, data: bytes) -> bool:
        """Waits for a slow reader. Whether the connection is still open."""
        self._write(data)
        if not self._writable.is_set():
            self._watchdog.allow(self._idle_patience + limits.BODY_TIMEOUT)
            await self._writable.wait()
            self._watchdog.suspend()
        return self._is_open

    @property
    def _is_open(self) -> bool:
        return not (self._lost.is_set() or self._transport.is_closing())

    def _write(self, data: bytes) -> None:
        if self._is_open:
            self._transport.write(data)

    def _read(self, is_wanted: bool) -> None:
        if is_wanted == self._is_paused and self._is_open:
            self._is_paused = not is_wanted
            (self._transport.resume_reading if is_wanted else self._transport.pause_reading)()

    def _ask_for_body(self) -> None:
        if self._owes_continue:
            self._owes_continue = False
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._read(True)

    def _await_request(self) -> None:
        self._is_idle = self._reader.is_between_requests
        self._watchdog.allow(self._idle_patience if self._is_idle else self._header_patience)

    def _hang_up(self, *, lingers: bool) -> None:
        self._reader.end()
        self._watchdog.allow(_LINGER if lingers else limits.BODY_TIMEOUT)
        if not self._is_open:
            return
        if not lingers:
            self._transport.close()
        elif self._transport.can_write_eof():
            try:
                self._transport.write_eof()
            except OSError:
                self.abort()
