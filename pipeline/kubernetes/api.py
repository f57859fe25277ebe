"""Sends list and watch requests to one API server, and streams the responses."""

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

_IDLE_TIMEOUT = 90.0  # Most watches get a bookmark about once a minute.
_MAX_MESSAGE_LENGTH = 500
_MAX_ERROR_BODY = 1 << 16


class StatusError(HttpError):
    """The server refused, with an HTTP status or an ERROR event."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(f"status {status}: {message[:_MAX_MESSAGE_LENGTH]}")
        self.status, self.retry_after = status, retry_after


class WatchQuery(NamedTuple):
    kind: ObjectKind[Any]
    namespace: str
    label_selector: str
    field_selector: str


class ApiClient:
    def __init__(self, access: Access, clock: Clock, idle_timeout: float = _IDLE_TIMEOUT) -> None:
        self._access, self._signer = access, access.credentials.signer(clock)
        self._idle_timeout = idle_timeout
        self._http = StreamingClient(access.tls, access.proxy)

    @asynccontextmanager
    async def get(self, query: WatchQuery, parameters: Mapping[str, str]) -> AsyncIterator[JsonStream]:
        """Raises HttpError, also while the response is being read."""
        secret_headers = await self._signer.headers()
        url = URL()

        def redact(text: str) -> str:
            secrets = [*secret_headers, *self._access.proxy.connect_headers]
            return Redactor.for_request(url.with_query(None), secrets).mask(text.encode(errors="replace")).decode()

        accept = _accept(query.kind, is_watch="watch" in parameters)
        headers = [("Accept", accept), ("Accept-Encoding", "gzip"), *secret_headers]
        try:
            url = self._url(query, parameters)
            requested = url.with_user(None) if secret_headers else url
            async with aclosing(self._http.get(requested, headers, self._idle_timeout)) as parts:
                response = await anext(parts)
                async with aclosing(_chunks(response, parts)) as chunks:
                    if response.status != 200:
                        message = await _error_message(chunks) or response.reason
                        raise StatusError(response.status, redact(message), response.retry_after)
                    yield JsonStream(chunks)
        except (ReadTimeoutError, StatusError):
            raise
        except (HttpError, OSError, ValueError) as error:
            raise HttpError(redact(describe(error))) from None

    async def close(self) -> None:
        self._http.close()
        await self._signer.close()

    def _url(self, query: WatchQuery, parameters: Mapping[str, str]) -> URL:
        kind, server = query.kind, str(URL(self._access.server).with_query(None).with_fragment(None)).rstrip("/")
        root = f"apis/{kind.group}/v1" if kind.group else "api/v1"
        scope = f"namespaces/{quote(query.namespace, safe='')}/" if query.namespace else ""
        requested = {"labelSelector": query.label_selector, "fieldSelector": query.field_selector, **parameters}
        query_string = urlencode({name: value for name, value in requested.items() if value})
        return URL(f"{server}/{root}/{scope}{kind.resource}?{query_string}", encoded=True)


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


async def _error_message(chunks: AsyncIterator[bytes]) -> str:
    body = b""
    with suppress(HttpError):  # The status matters more than a failure to read the body.
        while len(body) < _MAX_ERROR_BODY and (chunk := await anext(chunks, b"")):
            body += chunk
    try:
        return str(json.loads(body)["message"])
    except (ValueError, LookupError, TypeError):
        return body.decode(errors="replace").strip()
