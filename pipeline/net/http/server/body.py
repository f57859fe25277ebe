"""Reads a request's body in chunks, so that a handler can limit its size and time."""

from aiohttp import HttpVersion11
from aiohttp.http import HttpProcessingError
from aiohttp.web_protocol import RequestPayloadError
from aiohttp.web_request import BaseRequest

from pipeline.errors import PipelineError


class BodyError(PipelineError):
    """The body is malformed or truncated."""


def declared_size(request: BaseRequest) -> int:
    """Return the Content-Length, or 0. aiohttp's `content_length` raises on thousands of leading zeros."""
    return int(request.headers.get("Content-Length", "").lstrip("0") or 0)


async def read_chunk(request: BaseRequest) -> bytes:
    """Return the bytes that have arrived, or none at the end of the body. Raises BodyError."""
    body = request.content
    if not (body.is_eof() or body.total_bytes) and _expects_continue(request) and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        return await body.readany()
    except OSError:
        raise BodyError("the connection was lost") from None
    except (HttpProcessingError, RequestPayloadError):  # Their messages quote the request.
        raise BodyError("the chunked encoding is malformed") from None


def _expects_continue(request: BaseRequest) -> bool:
    return request.version >= HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue"
