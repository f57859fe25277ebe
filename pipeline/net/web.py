"""What a handler of our HTTP servers is given and gives back, under the names that `aiohttp.web` has for them."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias
from urllib.parse import parse_qsl

from multidict import CIMultiDict, MultiDict


class HttpProcessingError(Exception):
    """What the client has sent is not HTTP, or is more than we take."""


class RequestPayloadError(HttpProcessingError):
    pass


class HTTPRequestEntityTooLarge(RequestPayloadError):  # noqa: N818
    pass


class Client(Protocol):
    """The connection that a request came by."""

    remote: str

    def ask_for_body(self) -> None: ...

    def begin_stream(self, response: "StreamResponse") -> None: ...

    async def stream(self, data: bytes) -> None:
        """Raises ConnectionError."""


class Content:
    """The part of a request's body that has come and is not yet read."""

    def __init__(self, request_more: Callable[[], None]) -> None:
        self.size = 0
        self._request_more = request_more
        self._parts: list[bytes] = []
        self._is_complete = False
        self._error: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None

    def is_eof(self) -> bool:
        """Whether all has come."""
        return self._is_complete

    async def readany(self) -> bytes:
        """Empty at the end. Raises RequestPayloadError or ConnectionError."""
        while not (self._parts or self._is_complete):
            if self._error:
                raise self._error
            self._waiter = asyncio.get_running_loop().create_future()
            self._request_more()
            await self._waiter
        parts, self._parts, self.size = self._parts, [], 0
        return b"".join(parts)

    def add(self, part: bytes) -> None:
        self._parts.append(part)
        self.size += len(part)
        self._wake()

    def end(self, error: Exception | None = None) -> None:
        self._is_complete, self._error = error is None, error
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


@dataclass(slots=True)
class BaseRequest:
    method: str
    path: str
    query_string: str
    headers: CIMultiDict[str]
    content: Content
    client: Client
    is_old: bool  # HTTP/1.0
    keeps_alive: bool
    client_max_size: int = 1 << 20  # For `read`.

    @property
    def remote(self) -> str:
        return self.client.remote

    @property
    def query(self) -> Mapping[str, str]:
        return MultiDict(parse_qsl(self.query_string, keep_blank_values=True))

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    def clone(self, *, client_max_size: int) -> "BaseRequest":
        return replace(self, client_max_size=client_max_size)

    async def read(self) -> bytes:
        """Raises RequestPayloadError or ConnectionError."""
        body = bytearray()
        while part := await self.content.readany():
            body += part
            if len(body) > self.client_max_size:
                raise HTTPRequestEntityTooLarge(f"the body is larger than {self.client_max_size} bytes")
        return bytes(body)


class StreamResponse:
    def __init__(self, *, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.headers = status, CIMultiDict(headers or {})

    async def prepare(self, request: BaseRequest) -> None:
        self._client = request.client
        self._client.begin_stream(self)

    async def write(self, data: bytes) -> None:
        """Raises ConnectionError."""
        await self._client.stream(data)


class Response(StreamResponse):
    def __init__(
        self,
        *,
        status: int = 200,
        body: bytes = b"",
        text: str | None = None,
        content_type: str = "",
        charset: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status=status, headers=headers)
        if text is not None:
            body, content_type, charset = text.encode(), content_type or "text/plain", "utf-8"
        if content_type:
            self.headers["Content-Type"] = f"{content_type}; charset={charset}" if charset else content_type
        self.body = body


def json_response(data: object, *, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status=status, text=json.dumps(data), content_type="application/json", headers=headers)


Handler: TypeAlias = Callable[[BaseRequest], Awaitable[StreamResponse]]
