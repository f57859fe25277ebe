"""Requests to one API server, whose answers are read as they arrive."""

import asyncio
import json
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from pipeline.clock import Clock
from pipeline.errors import describe
from pipeline.kubernetes.access import Access
from pipeline.kubernetes.kinds import Kind
from pipeline.kubernetes.streams import JsonStream
from pipeline.net.http_answer import HttpError, retry_after
from pipeline.net.http_dial import connect_failure
from pipeline.net.scrub import scrub
from pipeline.net.tls import client_context
from pipeline.version import USER_AGENT

_CONNECT_PATIENCE = 10.0
_LONGEST_SILENCE = 90.0  # Most watches get a bookmark about once a minute.
_CHUNK = 1 << 16  # The loop gets a turn after each; parsing one takes about a millisecond.
_LONGEST_MESSAGE = 500
_GZIP = 16 + zlib.MAX_WBITS


class SilenceError(HttpError):
    """Nothing has come for so long that the connection may be dead."""


class StatusError(HttpError):
    """The server said no, by a status or by an ERROR event."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(f"status {status}: {message[:_LONGEST_MESSAGE]}")
        self.status, self.retry_after = status, retry_after


class Query(NamedTuple):
    kind: Kind[Any]
    namespace: str
    label_selector: str
    field_selector: str


class Api:
    def __init__(self, access: Access, clock: Clock) -> None:
        self._access, self._signer = access, access.credentials.signer(clock)
        self._ssl = access.tls.rotating(client_context)
        self._session = aiohttp.ClientSession(
            # Requests are rare, and a kept connection may have died with the one that is being replaced.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            # We close it ourselves. If the server did, the end of a list that we have yet to read could be lost.
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip", "Connection": "keep-alive"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_PATIENCE, sock_read=_LONGEST_SILENCE),
            auto_decompress=False,
        )

    @asynccontextmanager
    async def get(self, query: Query, parameters: Mapping[str, str]) -> AsyncIterator[JsonStream]:
        """Raises HttpError, also while the answer is read."""
        secret_headers = await self._signer.headers()
        url = URL()

        def hide(said: str) -> str:
            return scrub(said.encode(errors="replace"), url.with_query(None), secret_headers).decode(errors="replace")

        try:
            url = self._url(query, parameters)
            is_secure = url.scheme == "https"
            async with (
                self._session.get(
                    url.with_user(None) if secret_headers else url,
                    headers=[("Accept", _accept(query.kind, is_watch="watch" in parameters)), *secret_headers],
                    allow_redirects=False,
                    ssl=self._ssl.current() if is_secure else True,
                    server_hostname=(self._access.tls.server_name or None) if is_secure else None,
                    proxy=self._access.proxy.for_url(url),
                    proxy_headers=self._access.proxy.connect_headers or None,
                ) as response,
                aclosing(_chunks(response)) as chunks,
            ):
                if response.status != 200:
                    message = _message(await anext(chunks, b"")) or response.reason or ""
                    delay = retry_after(response.status, response.headers.get("Retry-After", ""))
                    raise StatusError(response.status, hide(message), delay)
                yield JsonStream(chunks)
        except aiohttp.SocketTimeoutError:
            raise SilenceError(f"nothing came for {_LONGEST_SILENCE:g}s") from None
        except TimeoutError:
            raise HttpError(f"no connection within {_CONNECT_PATIENCE:g}s") from None
        except (aiohttp.ClientError, OSError, ValueError, zlib.error) as error:
            raise HttpError(hide(_cause_of(error))) from None

    async def close(self) -> None:
        await self._session.close()
        await self._signer.close()

    def _url(self, query: Query, parameters: Mapping[str, str]) -> URL:
        kind, server = query.kind, str(URL(self._access.server).with_query(None).with_fragment(None)).rstrip("/")
        root = f"apis/{kind.group}/v1" if kind.group else "api/v1"
        scope = f"namespaces/{quote(query.namespace, safe='')}/" if query.namespace else ""
        asked = {"labelSelector": query.label_selector, "fieldSelector": query.field_selector, **parameters}
        given = urlencode({name: value for name, value in asked.items() if value})
        return URL(f"{server}/{root}/{scope}{kind.resource}?{given}", encoded=True)


def _accept(kind: Kind[Any], *, is_watch: bool) -> str:
    if not kind.is_metadata_only:
        return "application/json"
    return f"application/json;as=PartialObjectMetadata{'' if is_watch else 'List'};g=meta.k8s.io;v=v1,application/json"


async def _chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    inflater = zlib.decompressobj(_GZIP) if response.headers.get("Content-Encoding") == "gzip" else None
    while data := await response.content.read(_CHUNK):
        while chunk := inflater.decompress(data, _CHUNK) if inflater else data:
            yield chunk
            data = inflater.unconsumed_tail if inflater else b""
            await asyncio.sleep(0)


def _cause_of(error: Exception) -> str:
    """aiohttp's own texts repeat the URL, which may hold a password."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return connect_failure(error.host, error.port, error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        return connect_failure(error.host, error.port, error.os_error)
    if isinstance(error, aiohttp.ClientResponseError):
        return f"unusable answer ({error.status}): {error.message}"
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return "not a valid http or https URL"
    return describe(error)


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, LookupError, TypeError):
        return body.decode(errors="replace").strip()
