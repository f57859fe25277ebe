"""From a client's bytes to its requests, within our limits. The parsing is llhttp's."""

from collections import deque
from urllib.parse import unquote

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url
from multidict import CIMultiDict

from pipeline.net.limits import LONGEST_HEADER, MOST_HEADERS
from pipeline.net.web import BaseRequest, Client, Content, HttpProcessingError, RequestPayloadError

_MOST_WAITING = 32  # A client that sends more before it has an answer must send the rest again.
_TOO_LONG = f"a line is longer than {LONGEST_HEADER} bytes"


class RequestReader:
    def __init__(self, client: Client) -> None:
        self.waiting: deque[BaseRequest] = deque()  # Their headers have come.
        self.is_in_head = False
        self.has_ended = False  # What comes from now on is ignored.
        self.fault = ""  # What is wrong with the request after those that wait.
        self._client = client
        self._parser: HttpRequestParser | None = HttpRequestParser(self)
        self._target = b""
        self._headers: list[tuple[str, str]] = []
        self._unfinished: BaseRequest | None = None
        self._unreported = 0  # Bytes since the parser last told of anything. It holds a header until that ends.

    def feed(self, data: bytes) -> None:
        while data and self._parser:
            self._unreported += len(data)
            try:
                self._parser.feed_data(data)
                data = b""
            except HttpParserUpgrade as upgrade:
                self._parser = HttpRequestParser(self)
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
            except HttpParserError as error:
                self._fail(str(error.__context__ or error))
        if self._unreported > 3 * LONGEST_HEADER:
            self._fail(_TOO_LONG)

    def end(self, error: Exception | None = None) -> None:
        if self._unfinished:
            self._unfinished.content.end(error or ConnectionResetError("the connection was lost"))
        self._parser, self._unfinished, self._unreported, self.has_ended = None, None, 0, True

    def _fail(self, fault: str) -> None:
        if not self._unfinished and len(self.waiting) < _MOST_WAITING:
            self.fault = fault
        self.end(RequestPayloadError(fault))

    def _head_without_upgrade(self) -> bytes:
        """Java's client offers HTTP/2 with each request. We decline, but the parser has skipped the body."""
        framing = [
            f"{name}: {value}\r\n"
            for name, value in self._headers
            if name.lower() in {"content-length", "transfer-encoding"}
        ]
        return f"POST / HTTP/1.1\r\n{''.join(framing)}\r\n".encode(errors="surrogateescape")

    # The rest is called by the parser.

    def on_message_begin(self) -> None:
        self._target, self._headers, self.is_in_head = b"", [], True

    def on_url(self, part: bytes) -> None:
        self._target += part
        self._unreported = 0
        if len(self._target) > LONGEST_HEADER:
            raise HttpProcessingError(_TOO_LONG)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._unreported = 0
        if max(len(name), len(value)) > LONGEST_HEADER:
            raise HttpProcessingError(_TOO_LONG)
        if len(self._headers) == MOST_HEADERS:
            raise HttpProcessingError(f"there are more than {MOST_HEADERS} headers")
        self._headers.append((name.decode(), value.strip(b" \t").decode(errors="surrogateescape")))

    def on_headers_complete(self) -> None:
        self.is_in_head, self._unreported = False, 0
        if self._unfinished or not self._parser:  # The head that stands in for one with an upgrade.
            return
        if len(self.waiting) == _MOST_WAITING:
            raise HttpProcessingError("too many requests wait")
        headers, is_old = CIMultiDict(self._headers), self._parser.get_http_version() != "1.1"
        if not is_old and len(headers.getall("Host", ())) != 1:
            raise HttpProcessingError("a request needs one Host header")
        url = parse_url(self._target)
        self._unfinished = BaseRequest(
            self._parser.get_method().decode(),
            unquote(url.path or b"/"),
            (url.query or b"").decode(errors="replace"),
            headers,
            Content(self._client.ask_for_body),
            self._client,
            is_old,
            keeps_alive=not is_old and self._parser.should_keep_alive(),
        )
        self.waiting.append(self._unfinished)

    def on_body(self, part: bytes) -> None:
        self._unreported = 0
        if self._unfinished:
            self._unfinished.content.add(part)

    def on_message_complete(self) -> None:
        self._unreported = 0
        if self._unfinished and self._parser and not self._parser.should_upgrade():
            self._unfinished.content.end()
            self._unfinished = None
