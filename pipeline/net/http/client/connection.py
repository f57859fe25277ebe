"""A client's connection, which carries one request at a time."""

import asyncio
from collections.abc import Callable, Container
from contextvars import Context
from ssl import SSLContext
from typing import Any, cast

from pipeline.errors import describe
from pipeline.net.http.client.response import AnswerReader, HttpError, Response, UnansweredError


class _Handover(asyncio.Future[Response]):
    """Lets the one task that awaits it go on at once, and not in the loop's next turn.

    A turn reads every socket that is ready. Were their tasks to wait, all those bodies would be held together.
    """

    __slots__ = ("_wake", "_wake_in")

    def add_done_callback(self, wake: Callable[[Any], object], /, *, context: Context | None = None) -> None:
        self._wake, self._wake_in = wake, context
        super().add_done_callback(wake, context=context)

    def hand_over(self, response: Response) -> None:
        """Only for a callback of the loop, as one task cannot run inside another."""
        self.remove_done_callback(self._wake)
        self.set_result(response)
        cast(Context, self._wake_in).run(self._wake, self)


class Link(asyncio.Protocol):
    __slots__ = ("_answer", "_incoming", "_loop", "_reader", "is_open", "is_stale", "tls", "transport")

    transport: asyncio.Transport

    def __init__(self, tls: SSLContext | None) -> None:
        self.tls = tls  # What it was made with.
        self.is_open = True
        self.is_stale = False  # For its owner to mark.
        self._loop = asyncio.get_running_loop()
        self._reader = AnswerReader()
        self._answer: _Handover | None = None
        self._incoming: asyncio.StreamReader | None = None

    def ask(self, head: bytes, body: bytes | None, limit: int, head_only: Container[int]) -> asyncio.Future[Response]:
        """To be awaited at once; raises HttpError. Close the link unless an answer comes and it `is_reusable`."""
        self._require_open()
        self._reader.expect(limit, head_only, may_be_empty=body is not None)
        if body:
            self.transport.writelines((head, body))
        else:
            self.transport.write(head)
        self._answer = answer = _Handover(loop=self._loop)
        return answer

    def stream(self, head: bytes) -> asyncio.StreamReader:
        """Asks, and gives the bytes that come back, no faster than they are read. Raises HttpError."""
        self._require_open()
        incoming = asyncio.StreamReader()
        incoming.set_transport(self.transport)
        self._incoming = incoming
        self.transport.write(head)
        return incoming

    @property
    def is_usable(self) -> bool:
        return self.is_open and not self.transport.is_closing()

    def is_reusable(self) -> bool:
        # A server may answer before it has the whole request.
        return self.is_open and self._reader.can_go_on and not self.transport.get_write_buffer_size()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.transport.abort()  # To close TLS in good form would be to wait for the server.

    def _require_open(self) -> None:
        if not self.is_usable:
            raise UnansweredError("Server disconnected")

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        answer = self._answer
        if answer is None or answer.done():
            if self._incoming:
                self._incoming.feed_data(data)
            else:  # Nobody asked for this.
                self.close()
            return
        try:
            response = self._reader.feed(data)
        except HttpError as error:
            self._answer = None
            answer.set_exception(error.with_traceback(None))
            return
        if response:
            self._answer = None
            answer.hand_over(response)

    def connection_lost(self, cause: Exception | None) -> None:
        answer, self._answer = self._answer, None
        was_open, self.is_open = self.is_open, False
        if self._incoming:
            self._incoming.feed_eof()  # Even after an error, what came before it is to be read.
        elif answer and not answer.done():
            try:
                if cause or not was_open:
                    kind = HttpError if self._reader.has_begun else UnansweredError
                    raise kind(describe(cause) if cause else "Server disconnected")
                answer.set_result(self._reader.feed_end())
            except HttpError as error:
                answer.set_exception(error.with_traceback(None))
        self._reader.close()
