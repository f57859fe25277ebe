"""From a client's bytes to its requests, within our limits. The parsing is llhttp's."""

from collections import deque
from urllib.parse import unquote

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url
from multidict import CIMultiDict

from pipeline.net.http.server.web import Body, Request, RequestError
from pipeline.net.limits import MAX_HEADER_SIZE, MAX_HEADERS

_SLICE = 1 << 13  # Parsed at a time, beyond a body. Small requests take many times their size once they are parsed.
_TOO_LONG = f"a line is longer than {MAX_HEADER_SIZE} bytes"


class RequestReader:
    """Parses no further while a whole request waits. httptools calls the methods that start with `on_`."""

    def __init__(self, remote: str) -> None:
        self.waiting: deque[Request] = deque()  # Their headers have come.
        self.is_between_requests = False
        self.has_ended = False  # What comes from now on is ignored.
        self.has_had_eof = False
        self.fault = ""  # What is wrong with the request after those that wait.
        self._remote = remote
        self._parser: HttpRequestParser | None = HttpRequestParser(self)
        self._unparsed = b""
        self._target = b""
        self._headers: list[tuple[str, str]] = []
        self._unfinished: Body | None = None
        self._promised = 0  # Bytes of its body that Content-Length says are still to come.
        self._unreported = 0  # Bytes since the parser last told of anything. It holds a header until that ends.

    def feed(self, data: bytes) -> None:
        data, at = self._unparsed + data, 0
        while at < len(data) and self._parser and len(self.waiting) <= (1 if self._unfinished else 0):
            start, at = at, at + _SLICE + max(self._promised, 0)
            self._parse(memoryview(data)[start:at])
        self._unparsed = data[at:] if self._parser else b""
        if self.has_had_eof and not self._unparsed:
            self.end()

    def feed_eof(self) -> None:
        self.has_had_eof = True
        self.feed(b"")

    def take(self) -> Request:
        request = self.waiting.popleft()
        if self._unparsed:
            self.feed(b"")
        return request

    def end(self, cause: str = "the connection was lost") -> None:
        if self._unfinished:
            self._unfinished.end(cause)
        self._parser, self._unfinished, self._unparsed, self.has_ended = None, None, b"", True

    def _parse(self, data: bytes | memoryview) -> None:
        self._unreported += len(data)
        while data and self._parser:
            try:
                self._parser.feed_data(data)
                data = b""
            except HttpParserUpgrade as upgrade:
                self._parser = HttpRequestParser(self)
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
            except HttpParserError as error:
                self._fail(str(error.__context__ or error))
        if self._parser and self._unreported > 3 * MAX_HEADER_SIZE:
            self._fail(_TOO_LONG)

    def _fail(self, fault: str) -> None:
        if not self._unfinished:  # Or else its handler answers.
            self.fault = fault
        self.end(fault)

    def _head_without_upgrade(self) -> bytes:
        """Java's client offers HTTP/2 with each request. We decline, but the parser has skipped the body."""
        framing = [
            f"{name}: {value}\r\n"
            for name, value in self._headers
            if name.lower() in {"content-length", "transfer-encoding"}
        ]
        return f"POST / HTTP/1.1\r\n{''.join(framing)}\r\n".encode(errors="surrogateescape")

    def on_message_begin(self) -> None:
        self._target, self._headers, self.is_between_requests = b"", [], False

    def on_url(self, part: bytes) -> None:
        self._target += part
        self._unreported = 0
        if len(self._target) > MAX_HEADER_SIZE:
            raise RequestError(_TOO_LONG)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._unreported = 0
        if max(len(name), len(value)) > MAX_HEADER_SIZE:
            raise RequestError(_TOO_LONG)
        if len(self._headers) == MAX_HEADERS:
            raise RequestError(f"there are more than {MAX_HEADERS} headers")
        self._headers.append((name.decode(), value.strip(b" \t").decode(errors="surrogateescape")))

    def on_headers_complete(self) -> None:
        self._unreported = 0
        if self._unfinished or not self._parser:  # The head that stands in for one with an upgrade.
            return
        headers, is_old = CIMultiDict(self._headers), self._parser.get_http_version() != "1.1"
        if not is_old and len(headers.getall("Host", ())) != 1:
            raise RequestError("a request needs one Host header")
        url, method = parse_url(self._target), self._parser.get_method().decode()
        path, query = unquote(url.path or b"/"), (url.query or b"").decode(errors="replace")
        # A proxy that speaks HTTP/1.0 knows no chunks, and would disagree with us on where the next request starts.
        keeps_alive = self._parser.should_keep_alive() and not (is_old and "Transfer-Encoding" in headers)
        self._unfinished, self._promised = Body(), int(headers.get("Content-Length", "").lstrip("0") or 0)
        self.waiting.append(Request(method, path, query, headers, self._unfinished, self._remote, is_old, keeps_alive))

    def on_body(self, part: bytes) -> None:
        self._unreported = 0
        if self._unfinished:
            self._unfinished.add(part)
            self._promised -= len(part)

    def on_message_complete(self) -> None:
        self._unreported = 0
        if self._unfinished and self._parser and not self._parser.should_upgrade():
            self._unfinished.end()
            self._unfinished, self.is_between_requests = None, True
