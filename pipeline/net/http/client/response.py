"""Parses HTTP/1.1 responses from the bytes of one connection."""

import re
import time
from collections.abc import Container
from typing import Any, NamedTuple, cast

import httptools
from isal import isal_zlib

from pipeline.errors import PipelineError
from pipeline.net.http.client.headers import read_head

_MAX_FRAMING_SIZE = 128 << 10  # Consecutive bytes of headers, trailers and chunk framing.
_MAX_DELAY_DIGITS = 9
_HEAD_END = re.compile(rb"\n\r?\n")
_GZIP = 16 + isal_zlib.MAX_WBITS
_GZIP_SLACK = 1 << 20  # Compression can make a body a little longer.
_GzipError: Any = isal_zlib.error  # The type stub wrongly declares an instance.


class HttpError(PipelineError):
    """The request got no usable response."""


class BodyTooLargeError(HttpError):
    pass


class NoResponseError(HttpError):
    """The connection ended before the first byte of a response."""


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


class ResponseParser:
    """After a method raises HttpError, the parser cannot be reused. httptools calls the `on_` methods."""

    __slots__ = (
        "_compressed_size", "_content_type", "_framing_size", "_head", "_head_only", "_headers", "_inflater",
        "_is_complete", "_limit", "_may_be_empty", "_parser", "_parts", "_raw_parts", "_reason", "_remaining",
        "_status", "has_begun", "keep_alive", "on_body",
    )  # fmt: skip

    def __init__(self) -> None:
        self._raw_parts: list[bytes] = []  # The body's raw bytes from the latest read.
        self._parts: list[bytes] = []  # The body so far, decompressed.
        self._head = bytearray()  # An incomplete head.
        self._headers: dict[bytes, bytes] = {}
        self._inflater: Any = None
        self.on_body = self._raw_parts.append  # No Python code runs for a chunk: Go's servers send many.
        self._parser = httptools.HttpResponseParser(self)
        # Go accepts these too, and hand-written servers send them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def expect(self, limit: int, head_only: Container[int], *, may_be_empty: bool = False) -> None:
        """Reset for the next response. A body that reaches `limit` is an error; a status in `head_only` skips it.

        `may_be_empty` allows a gzip body of zero bytes, which must fail a scrape.
        """
        self._may_be_empty = may_be_empty
        self._limit = self._remaining = limit
        self._head_only = head_only
        self._status = self._framing_size = self._compressed_size = 0
        self._is_complete = self.has_begun = False
        self.keep_alive = False  # Whether another response may follow on this connection.

    def feed(self, data: bytes) -> Response | None:
        is_first, self.has_begun = not self.has_begun, True
        try:
            if is_first and (response := self._simple_response(data)):
                return response
            if rest := data if self._status else self._feed_head(data):
                self._parser.feed_data(rest)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, ValueError) as error:
            if not self._is_complete:
                raise HttpError(f"malformed response: {error}") from None
            self.keep_alive = False
        if self._status in self._head_only:
            self._raw_parts.clear()
            self._inflater = None
            return self._response()
        if self._raw_parts:
            self._decode_raw_parts()
        elif not self._is_complete:
            self._framing_size += len(data)
            if self._framing_size > _MAX_FRAMING_SIZE:
                raise HttpError(f"malformed response: its headers are longer than {_MAX_FRAMING_SIZE} bytes")
        return self._response() if self._is_complete else None

    def feed_eof(self) -> Response:
        """Handle the server's close, which ends a body that has neither a length nor chunks."""
        if not self.has_begun:
            raise NoResponseError("Server disconnected")
        if not self._status or b"transfer-encoding" in self._headers or b"content-length" in self._headers:
            raise HttpError("the response is truncated")
        return self._response()

    @property
    def is_uncompressed(self) -> bool:
        """Whether the body has begun and is not compressed."""
        return bool(self._status) and self._inflater is None

    def take(self) -> Response | None:
        """Return the response with the body received since the last call, or None if its head is incomplete."""
        return self._partial_response() if self._status else None

    def close(self) -> None:
        self._parts.clear()
        self._parser = cast(Any, None)  # Break the reference cycle, because garbage collection is rare.

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise HttpError("data follows the response")
        self._reason = b""

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 or status == 101:  # Other 1xx responses are informational.
            self._status = status
            if self._headers.get(b"content-encoding") == b"gzip":
                self._inflater = isal_zlib.decompressobj(_GZIP)

    def on_message_complete(self) -> None:
        if self._status:
            self._is_complete = True
            self.keep_alive = self._status != 101 and self._parser.should_keep_alive()

    def _simple_response(self, data: bytes) -> Response | None:
        """A shortcut for a whole response that needs no decoding, which is what most small pages are."""
        if not data.startswith(b"HTTP/1.1 200") or not (end := _HEAD_END.search(data)) or 200 in self._head_only:
            return None
        start = end.end()
        _, _, content_type, size = read_head(data[:start])
        if size != len(data) - start or size >= self._limit:
            return None
        self.keep_alive = True
        return Response(200, "OK", content_type, data[start:])

    def _feed_head(self, data: bytes) -> memoryview | None:
        """Return the bytes after the head, once that is complete. Raises ValueError."""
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
            self._headers, framing, self._content_type, _ = read_head(bytes(text[start : end.end()]))
            self._parser.feed_data(framing)
            start = end.end()
        if head:
            self._head = bytearray()
        return memoryview(text)[start:]

    def _decode_raw_parts(self) -> None:
        data = b"".join(self._raw_parts)
        self._raw_parts.clear()
        self._framing_size = 0
        if self._inflater is None:
            self._append(data)
            return
        self._compressed_size += len(data)
        if self._compressed_size > self._limit + _GZIP_SLACK:  # An endless stream could decompress to nothing.
            raise self._too_large()
        try:
            while data:
                if self._inflater.eof:  # A gzip stream may have several members.
                    self._inflater = isal_zlib.decompressobj(_GZIP)
                if part := self._inflater.decompress(data, self._remaining):
                    self._append(part)
                data = self._inflater.unused_data
        except _GzipError as error:
            raise HttpError(f"not valid gzip: {error}") from None

    def _append(self, part: bytes) -> None:
        self._parts.append(part)
        self._remaining -= len(part)
        if self._remaining <= 0:
            raise self._too_large()

    def _too_large(self) -> BodyTooLargeError:
        return BodyTooLargeError(f"the body reaches the size limit of {self._limit} bytes")

    def _response(self) -> Response:
        if self._inflater and not self._inflater.eof and (self._compressed_size or not self._may_be_empty):
            raise HttpError("the gzip body is cut short")
        self._inflater = None
        return self._partial_response()

    def _partial_response(self) -> Response:
        body, status, header = b"".join(self._parts), self._status, self._headers.get
        self._parts.clear()
        reason, kind = self._reason.decode(errors="replace"), self._content_type
        if status < 300:
            return Response(status, reason, kind, body)
        delay, location = (header(name, b"").decode(errors="replace") for name in (b"retry-after", b"location"))
        return Response(status, reason, kind, body, _retry_after(status, delay), location)


def _retry_after(status: int, value: str) -> float | None:
    """Parse Retry-After, which is whole seconds or a date. It counts only with status 429 or 503."""
    if status not in {429, 503} or not value:
        return None
    if value.isascii() and value.isdigit():
        return float(value) if len(value) <= _MAX_DELAY_DIGITS else None
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and seldom needed.

    try:
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
