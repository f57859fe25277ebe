"""Reads HTTP/1.1 answers from the bytes of one connection."""

import re
import time
from collections.abc import Container
from typing import Any, NamedTuple, cast

import httptools
from isal import isal_zlib

from pipeline.errors import PipelineError
from pipeline.net.http.client.headers import read_head

_MAX_FRAMING = 128 << 10  # Headers, trailers and the like, in a row with no byte of the body.
_MAX_DELAY_DIGITS = 9
_HEAD_END = re.compile(rb"\n\r?\n")
_GZIP = 16 + isal_zlib.MAX_WBITS
_GZIP_SLACK = 1 << 20  # Packing can make a body a little longer.
_GzipError: Any = isal_zlib.error  # Its stub has it as an instance.


class HttpError(PipelineError):
    """No usable answer came."""


class BodyTooLargeError(HttpError):
    pass


class UnansweredError(HttpError):
    """The connection ended before the first byte of an answer."""


class Response(NamedTuple):
    status: int
    reason: str
    content_type: str
    body: bytes
    retry_after: float | None = None
    location: str = ""

    def require_ok(self) -> "Response":
        if self.status != 200:
            raise HttpError(f"server returned HTTP status {self.status} {self.reason}")
        return self


class AnswerReader:
    """Its methods raise HttpError, after which it is of no more use. httptools calls those that start with `on_`."""

    __slots__ = (
        "_framing", "_head", "_head_only", "_headers", "_inflater", "_is_complete", "_limit", "_may_be_empty",
        "_packed", "_parser", "_parts", "_pieces", "_reason", "_room", "_status", "can_go_on", "has_begun", "on_body",
    )  # fmt: skip

    def __init__(self) -> None:
        self._pieces: list[bytes] = []  # Of the body as it was sent, from one read.
        self._parts: list[bytes] = []  # Of the body as it is meant.
        self._head = bytearray()  # What has come of a head that is not complete.
        self._headers: dict[bytes, bytes] = {}
        self._inflater: Any = None
        self.on_body = self._pieces.append  # No Python code runs for a chunk: Go's servers send many.
        self._parser = httptools.HttpResponseParser(self)
        # Go takes these too, and servers that are written by hand send them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def expect(self, limit: int, head_only: Container[int], *, may_be_empty: bool = False) -> None:
        """A body whose size reaches limit is refused. That of a status in head_only is not waited for.

        With may_be_empty, a body that is said to be gzip may have no bytes at all. For a page, that is a failure.
        """
        self._may_be_empty = may_be_empty
        self._limit = self._room = limit
        self._head_only = head_only
        self._status = self._framing = self._packed = 0
        self._is_complete = self.has_begun = False
        self.can_go_on = False  # Whether another answer may follow on this connection.

    def feed(self, data: bytes) -> Response | None:
        self.has_begun = True
        try:
            if rest := data if self._status else self._feed_head(data):
                self._parser.feed_data(rest)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, ValueError) as error:
            if not self._is_complete:
                raise HttpError(f"unusable answer: {error}") from None
            self.can_go_on = False
        if self._status in self._head_only:
            self._pieces.clear()
            self._inflater = None
            return self._response()
        if self._pieces:
            self._take_pieces()
        elif not self._is_complete:
            self._framing += len(data)
            if self._framing > _MAX_FRAMING:
                raise HttpError(f"unusable answer: its headers are longer than {_MAX_FRAMING} bytes")
        return self._response() if self._is_complete else None

    def feed_end(self) -> Response:
        """The server has closed the connection, which ends a body that has no other end."""
        if not self.has_begun:
            raise UnansweredError("Server disconnected")
        if not self._status or b"transfer-encoding" in self._headers or b"content-length" in self._headers:
            raise HttpError("the answer is cut short")
        return self._response()

    @property
    def is_plain(self) -> bool:
        """Whether the body has begun, and is not packed."""
        return bool(self._status) and self._inflater is None

    def take(self) -> Response | None:
        """The answer with as much of its body as has come since the last call. None until its head is complete."""
        return self._so_far() if self._status else None

    def close(self) -> None:
        self._parts.clear()
        self._parser = cast(Any, None)  # It refers to us, and the garbage collector comes seldom.

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise HttpError("more follows the answer")
        self._reason = b""

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 or status == 101:  # The others only announce the answer.
            self._status = status
            if self._headers.get(b"content-encoding") == b"gzip":
                self._inflater = isal_zlib.decompressobj(_GZIP)

    def on_message_complete(self) -> None:
        if self._status:
            self._is_complete = True
            self.can_go_on = self._status != 101 and self._parser.should_keep_alive()

    def _feed_head(self, data: bytes) -> memoryview | None:
        """Gives what follows the answer's head, once that is complete. Raises ValueError."""
        head, start = self._head, 0
        searched = max(len(head) - 2, 0)
        if head:
            head += data
        text = head or data.lstrip(b"\r\n")
        while not self._status:
            if not b"HTTP/".startswith(text[start : start + 5]):
                raise ValueError("it does not start with HTTP/")
            if not (end := _HEAD_END.search(text, max(start, searched))):
                if start or not head:
                    self._head = bytearray(text[start:])
                return None
            self._headers, plain_head = read_head(bytes(text[start : end.end()]))
            self._parser.feed_data(plain_head)
            start = end.end()
        if head:
            self._head = bytearray()
        return memoryview(text)[start:]

    def _take_pieces(self) -> None:
        data = b"".join(self._pieces)
        self._pieces.clear()
        self._framing = 0
        if self._inflater is None:
            self._keep(data)
            return
        self._packed += len(data)
        if self._packed > self._limit + _GZIP_SLACK:  # It may inflate to nothing for ever.
            raise self._too_large()
        try:
            while data:
                if self._inflater.eof:  # A gzip stream may be several, end to end.
                    self._inflater = isal_zlib.decompressobj(_GZIP)
                if part := self._inflater.decompress(data, self._room):
                    self._keep(part)
                data = self._inflater.unused_data
        except _GzipError as error:
            raise HttpError(f"not valid gzip: {error}") from None

    def _keep(self, part: bytes) -> None:
        self._parts.append(part)
        self._room -= len(part)
        if self._room <= 0:
            raise self._too_large()

    def _too_large(self) -> BodyTooLargeError:
        return BodyTooLargeError(f"the body reaches the size limit of {self._limit} bytes")

    def _response(self) -> Response:
        if self._inflater and not self._inflater.eof and (self._packed or not self._may_be_empty):
            raise HttpError("the gzip body is cut short")
        self._inflater = None
        return self._so_far()

    def _so_far(self) -> Response:
        body, status, header = b"".join(self._parts), self._status, self._headers.get
        self._parts.clear()
        reason, kind = self._reason.decode(errors="replace"), header(b"content-type", b"").decode(errors="replace")
        if status < 300:
            return Response(status, reason, kind, body)
        delay, location = (header(name, b"").decode(errors="replace") for name in (b"retry-after", b"location"))
        return Response(status, reason, kind, body, _retry_after(status, delay), location)


def _retry_after(status: int, written: str) -> float | None:
    """Whole seconds or a date, and only where it asks for patience."""
    if status not in {429, 503} or not written:
        return None
    if written.isascii() and written.isdigit():
        return float(written) if len(written) <= _MAX_DELAY_DIGITS else None
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and seldom needed.

    try:
        date = parsedate_tz(written)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
