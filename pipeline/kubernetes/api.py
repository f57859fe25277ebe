"""Requests to one API server, whose answers are read as they arrive."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from yarl import URL

from pipeline.errors import describe
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.kinds import ObjectKind
from pipeline.kubernetes.streams import JsonStream
from pipeline.net.http.client.response import HttpError, Response
from pipeline.net.http.client.stream import ReadTimeoutError as ReadTimeoutError
from pipeline.net.http.client.stream import StreamingClient
from pipeline.runtime.clock import Clock
from pipeline.telemetry.redaction import Redactor

_LONGEST_SILENCE = 90.0  # Most watches get a bookmark about once a minute.
_LONGEST_MESSAGE = 500
_LONGEST_REFUSAL = 1 << 16


class StatusError(HttpError):
    """The server said no, by a status or by an ERROR event."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(f"status {status}: {message[:_LONGEST_MESSAGE]}")
        self.status, self.retry_after = status, retry_after


class Query(NamedTuple):
    kind: ObjectKind[Any]
    namespace: str
    label_selector: str
    field_selector: str


class Api:
    def __init__(self, access: Access, clock: Clock) -> None:
        self._access, self._signer = access, access.credentials.signer(clock)
        self._http = StreamingClient(access.tls, access.proxy)

    @asynccontextmanager
    async def get(self, query: Query, parameters: Mapping[str, str]) -> AsyncIterator[JsonStream]:
        """Raises HttpError, also while the answer is read."""
        secret_headers = await self._signer.headers()
        url = URL()

        def hide(said: str) -> str:
            secrets = [*secret_headers, *self._access.proxy.connect_headers]
            return Redactor.for_request(url.with_query(None), secrets).mask(said.encode(errors="replace")).decode()

        accept = _accept(query.kind, is_watch="watch" in parameters)
        headers = [("Accept", accept), ("Accept-Encoding", "gzip"), *secret_headers]
        try:
            url = self._url(query, parameters)
            asked = url.with_user(None) if secret_headers else url
            async with aclosing(self._http.get(asked, headers, _LONGEST_SILENCE)) as parts:
                response = await anext(parts)
                async with aclosing(_chunks(response, parts)) as chunks:
                    if response.status != 200:
                        message = await _message(chunks) or response.reason
                        raise StatusError(response.status, hide(message), response.retry_after)
                    yield JsonStream(chunks)
        except (ReadTimeoutError, StatusError):
            raise
        except (HttpError, OSError, ValueError) as error:
            raise HttpError(hide(describe(error))) from None

    async def close(self) -> None:
        self._http.close()
        await self._signer.close()

    def _url(self, query: Query, parameters: Mapping[str, str]) -> URL:
        kind, server = query.kind, str(URL(self._access.server).with_query(None).with_fragment(None)).rstrip("/")
        root = f"apis/{kind.group}/v1" if kind.group else "api/v1"
        scope = f"namespaces/{quote(query.namespace, safe='')}/" if query.namespace else ""
        asked = {"labelSelector": query.label_selector, "fieldSelector": query.field_selector, **parameters}
        given = urlencode({name: value for name, value in asked.items() if value})
        return URL(f"{server}/{root}/{scope}{kind.resource}?{given}", encoded=True)


def _accept(kind: ObjectKind[Any], *, is_watch: bool) -> str:
    if not kind.is_metadata_only:
        return "application/json"
    return f"application/json;as=PartialObjectMetadata{'' if is_watch else 'List'};g=meta.k8s.io;v=v1,application/json"


async def _chunks(first: Response, rest: AsyncIterator[Response]) -> AsyncGenerator[bytes, None]:
    if first.body:
        yield first.body
    async for part in rest:
        if part.body:
            yield part.body


async def _message(chunks: AsyncIterator[bytes]) -> str:
    body = b""
    with suppress(HttpError):  # The status says more than what went wrong after it.
        while len(body) < _LONGEST_REFUSAL and (chunk := await anext(chunks, b"")):
            body += chunk
    try:
        return str(json.loads(body)["message"])
    except (ValueError, LookupError, TypeError):
        return body.decode(errors="replace").strip()
