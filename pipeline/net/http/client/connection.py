"""A client's connection, which carries one request at a time."""

import asyncio
from collections.abc import Callable, Container
from contextvars import Context
from ssl import SSLContext
from typing import Any, cast

from pipeline.errors import describe
from pipeline.net.http.client.response import HttpError, NoResponseError, Response, ResponseParser


class _EagerFuture(asyncio.Future[Response]):
    """A future that resumes its one waiting task at once, instead of in the loop's next iteration.

    One iteration reads every ready socket. If their tasks ran afterwards, all the bodies would be in memory at once.
    """

    __slots__ = ("_wake", "_wake_in")

    def add_done_callback(self, wake: Callable[[Any], object], /, *, context: Context | None = None) -> None:
        self._wake, self._wake_in = wake, context
        super().add_done_callback(wake, context=context)

    def set_result_and_resume(self, response: Response) -> None:
        """Call this only from a loop callback, because one task cannot run inside another."""
        self.remove_done_callback(self._wake)
        self.set_result(response)
        cast(Context, self._wake_in).run(self._wake, self)


class ClientConnection(asyncio.Protocol):
    __slots__ = ("_incoming", "_loop", "_parser", "_pending", "is_open", "is_stale", "tls", "transport")

    transport: asyncio.Transport

    def __init__(self, tls: SSLContext | None) -> None:
        self.tls = tls  # The context of its handshake.
        self.is_open = True
        self.is_stale = False  # The client's sweep sets this, and each use clears it.
        self._loop = asyncio.get_running_loop()
        self._parser = ResponseParser()
        self._pending: _EagerFuture | None = None
        self._incoming: asyncio.StreamReader | None = None

    def send(self, head: bytes, body: bytes | None, limit: int, head_only: Container[int]) -> asyncio.Future[Response]:
        """Await the result at once. Close the connection afterwards unless it `is_reusable`. Raises HttpError."""
        self._require_open()
        self._parser.expect(limit, head_only, may_be_empty=body is not None)
        if body:
            self.transport.writelines((head, body))
        else:
            self.transport.write(head)
        self._pending = pending = _EagerFuture(loop=self._loop)
        return pending

    def stream(self, head: bytes) -> asyncio.StreamReader:
        """Send a request, and return the raw response as a stream with back pressure. Raises HttpError."""
        self._require_open()
        self._incoming = incoming = asyncio.StreamReader()
        incoming.set_transport(self.transport)
        self.transport.write(head)
        return incoming

    @property
    def is_usable(self) -> bool:
        return self.is_open and not self.transport.is_closing()

    def is_reusable(self) -> bool:
        # A server may respond before it has the whole request.
        return self.is_open and self._parser.keep_alive and not self.transport.get_write_buffer_size()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.transport.abort()  # A graceful TLS close would wait for the server.

    def _require_open(self) -> None:
        if not self.is_usable:
            raise NoResponseError("Server disconnected")

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        pending = self._pending
        if pending is None or pending.done():
            if self._incoming:
                self._incoming.feed_data(data)
            else:  # No request is in flight.
                self.close()
            return
        try:
            response = self._parser.feed(data)
        except HttpError as error:
            self._pending = None
            pending.set_exception(error.with_traceback(None))
            return
        if response:
            self._pending = None
            pending.set_result_and_resume(response)

    def connection_lost(self, cause: Exception | None) -> None:
        pending, self._pending = self._pending, None
        was_open, self.is_open = self.is_open, False
        if self._incoming:
            self._incoming.feed_eof()  # Even after an error, the bytes received so far must stay readable.
        elif pending and not pending.done():
            try:
                if cause or not was_open:
                    kind = HttpError if self._parser.has_begun else NoResponseError
                    raise kind(describe(cause) if cause else "Server disconnected")
                pending.set_result(self._parser.feed_eof())
            except HttpError as error:
                pending.set_exception(error.with_traceback(None))
        self._parser.close()
