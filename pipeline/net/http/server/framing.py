"""How a server's answer is put on the wire, and whether the connection goes on after it."""

import time
from http import HTTPStatus
from wsgiref.handlers import format_date_time

from pipeline.net.http.server.web import Request, Response

_MAX_SKIPPED = 256 << 10  # Of a body that nobody reads, for the sake of the connection. Go's servers skip as much.
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def expects_our_word(request: Request) -> bool:
    return request.headers.get("Expect", "").lower() == "100-continue" and not request.is_old


def can_go_on(request: Request, response: Response) -> bool:
    if not request.keeps_alive or response.headers.get("Connection", "").lower() == "close":
        return False
    if request.is_old and not isinstance(response.body, bytes):  # Only the close can end it.
        return False
    if request.body.is_complete:
        return True
    length = request.headers.get("Content-Length", "")
    is_short = length.isdigit() and float(length) <= _MAX_SKIPPED
    return is_short and not (request.body.was_waited_for or expects_our_word(request))


def head(response: Response, *, is_old: bool, goes_on: bool) -> bytes:
    """The headers that frame it are ours to set, whatever `response_headers` has."""
    headers = response.headers
    headers.popall("Content-Length", None)
    headers.popall("Transfer-Encoding", None)
    if isinstance(response.body, bytes):
        if response.status != HTTPStatus.NO_CONTENT:
            headers["Content-Length"] = str(len(response.body))
    elif not is_old:
        headers["Transfer-Encoding"] = "chunked"
    if is_old or not goes_on:
        headers["Connection"] = "keep-alive" if goes_on else "close"
    headers.setdefault("Date", format_date_time(time.time()))
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    text = f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, '')}\r\n{lines}\r\n"
    return text.encode(errors="surrogateescape")


def chunk(data: bytes) -> bytes:
    """An empty one ends the body."""
    return b"%x\r\n%b\r\n" % (len(data), data)
