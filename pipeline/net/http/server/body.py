"""Reads a request's body in chunks, so that a handler can limit its size and time."""

import asyncio

from aiohttp import HttpVersion11
from aiohttp.http import HttpProcessingError
from aiohttp.web_protocol import RequestPayloadError
from aiohttp.web_request import BaseRequest

from pipeline.errors import PipelineError
from pipeline.net import limits


class BodyError(PipelineError):
    """The body is malformed, truncated, too large or too slow."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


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


async def read_body(request: BaseRequest, max_size: int) -> bytes:
    """Read all of a small body. Raises BodyError."""
    body = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_TIMEOUT):
            while chunk := await read_chunk(request):
                body += chunk
                if len(body) > max_size:
                    raise BodyError(f"the body is larger than {max_size} bytes", 413)
    except TimeoutError:
        raise BodyError(f"the body did not come within {limits.BODY_TIMEOUT:g}s", 408) from None
    return bytes(body)


def _expects_continue(request: BaseRequest) -> bool:
    return request.version >= HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue"
