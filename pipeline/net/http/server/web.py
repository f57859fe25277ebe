"""What a handler of our HTTP servers is given and gives back."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import parse_qsl

from multidict import CIMultiDict, MultiDict

from pipeline.errors import PipelineError


class RequestError(PipelineError):
    """What the client has sent is not HTTP, is more than we take, or was broken off."""


class Body:
    """The part of a request's body that has come and is not yet read."""

    def __init__(self) -> None:
        self.size = 0
        self.is_complete = False  # Whether all has come.
        self.ask_for_more: Callable[[], None] = lambda: None  # For the connection to set.
        self._parts: list[bytes] = []
        self._fault = ""
        self._waiter: asyncio.Future[None] | None = None

    @property
    def was_waited_for(self) -> bool:
        return self._waiter is not None

    async def read_some(self) -> bytes:
        """Empty at the end. The caller limits the time and the size. Raises RequestError."""
        while not (self._parts or self.is_complete):
            if self._fault:
                raise RequestError(self._fault)
            self._waiter = asyncio.get_running_loop().create_future()
            self.ask_for_more()
            await self._waiter
        parts, self._parts, self.size = self._parts, [], 0
        return b"".join(parts)

    def add(self, part: bytes) -> None:
        self._parts.append(part)
        self.size += len(part)
        self._wake()

    def end(self, fault: str = "") -> None:
        self.is_complete, self._fault = not fault, fault
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


@dataclass(slots=True)
class Request:
    method: str
    path: str
    query_string: str
    headers: CIMultiDict[str]
    body: Body
    remote: str
    is_old: bool  # HTTP/1.0
    keeps_alive: bool

    @property
    def query(self) -> Mapping[str, str]:
        return MultiDict(parse_qsl(self.query_string, keep_blank_values=True))

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()


class Response:
    def __init__(
        self,
        *,
        status: int = 200,
        body: bytes | AsyncGenerator[bytes, None] = b"",
        text: str | None = None,
        content_type: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """A generator is run no faster than the client reads."""
        self.status, self.headers = status, CIMultiDict(headers or {})
        if text is not None:
            body, content_type = text.encode(), f"{content_type or 'text/plain'}; charset=utf-8"
        if content_type:
            self.headers["Content-Type"] = content_type
        self.body = body


def json_response(data: object, *, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status=status, text=json.dumps(data), content_type="application/json", headers=headers)


Handler: TypeAlias = Callable[[Request], Awaitable[Response]]
