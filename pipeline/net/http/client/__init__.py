"""An HTTP/1.1 client. Every failure is an HttpError that states its cause, with secrets redacted.

We keep our own because a general-purpose client spends more CPU on a scrape than parsing the page does.
`request` serializes, `dialer` connects, `connection` sends, and `response` parses. `stream` is for endless responses.
"""

import asyncio
from ssl import SSLContext
from typing import Any, NamedTuple, cast

from yarl import URL

from pipeline.errors import StartError, describe
from pipeline.net.http.client.connection import ClientConnection
from pipeline.net.http.client.deadline import Deadline
from pipeline.net.http.client.dialer import Dialer
from pipeline.net.http.client.request import HeaderList, Route, prepare
from pipeline.net.http.client.response import BodyTooLargeError, HttpError, NoResponseError, Response
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Tls, client_context
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import Redactor

__all__ = ["MAX_BODY_SIZE", "BodyTooLargeError", "HeaderList", "HttpClient", "HttpError", "Response"]

MAX_BODY_SIZE = 256 << 20  # After decompression.

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MAX_REDIRECTS = 10
# A connection that is unused between two sweeps is closed. Gateways silently drop idle connections soon after.
_SWEEP_INTERVAL = 150.0


class _PreparedRequest(NamedTuple):
    cache_key: tuple[HeaderList, HeaderList, bool]  # Headers, secret headers, and whether it is a GET.
    head: bytes
    route: Route
    needs_tls: bool
    idle: list[ClientConnection]  # The idle connections of its route.


class HttpClient:
    def __init__(
        self,
        tls: Tls,
        proxy: Proxy,
        *,
        follow_redirects: bool,
        log: Log | None = None,
        sweep_interval: float = _SWEEP_INTERVAL,
    ) -> None:
        self._ssl = tls.rotating(client_context, log)
        self._has_pem = any(tls.ca) or any(tls.certificate)
        self._proxy, self._dialer = proxy, Dialer(tls.server_name)
        self._redirect_statuses = _REDIRECTS if follow_redirects else frozenset()
        self._prepared: dict[URL, _PreparedRequest] = {}
        self._idle: dict[Route, list[ClientConnection]] = {}
        self._busy: set[ClientConnection] = set()
        self._deadline: Deadline | None = None  # The latest one, which the next request may join.
        self._sweeper: asyncio.TimerHandle | None = None
        self._sweep_interval = sweep_interval
        self._is_closed = False

    def check_tls(self) -> None:
        """Load the certificates now, so that bad ones fail start-up instead of each request. Raises StartError."""
        try:
            if self._has_pem:
                self._ssl.current()
        except OSError as error:
            raise StartError(f"TLS: {describe(error)}") from error

    async def request(
        self,
        url: URL,
        headers: HeaderList,
        *,
        secret_headers: HeaderList = (),
        body: bytes | None = None,
        timeout: float | None,
        limit: int = MAX_BODY_SIZE,
    ) -> Response:
        """Send a GET, or a POST if there is a body. A response whose size reaches `limit` is an error.

        `secret_headers` do not follow a redirect to another scheme, host or port.
        The caller must not change either list afterwards.
        """
        task = cast(asyncio.Task[Any], asyncio.current_task())
        deadline = self._deadline if timeout else None
        if timeout and not (deadline and deadline.try_join(timeout, task)):
            deadline = self._deadline = Deadline(timeout, task)
        try:
            request = self._prepared.get(url)
            if request is None or request.cache_key != (headers, secret_headers, body is None):
                request = self._prepared[url] = self._prepare(url, headers, secret_headers, body)
            response = await self._round_trip(request, body, limit)
            if response.status < 300:
                return response
            response = await self._follow_redirects(response, url, headers, secret_headers, body, limit)
        except asyncio.CancelledError:
            if deadline and deadline.caused_cancellation(task):
                raise HttpError(f"no complete response within {timeout:g}s") from None
            raise
        except (HttpError, OSError, ValueError) as error:
            kind = BodyTooLargeError if isinstance(error, BodyTooLargeError) else HttpError
            raise kind(self._redacted(describe(error), url, secret_headers)) from None
        finally:
            if deadline:
                deadline.leave(task)
        if response.status < 300:
            return response
        reason = self._redacted(response.reason, url, secret_headers)
        return response._replace(reason=reason, body=Redactor.for_request(url, secret_headers).mask(response.body))

    async def close(self) -> None:
        self._is_closed = True
        self._dialer.close()
        if self._sweeper:
            self._sweeper.cancel()
        for connections in (self._busy, *self._idle.values()):
            for connection in connections:
                connection.close()
        await asyncio.sleep(0)  # Transports close their sockets in the loop's next iteration.

    def _prepare(
        self, url: URL, headers: HeaderList, secret_headers: HeaderList, body: bytes | None
    ) -> _PreparedRequest:
        is_get = body is None
        route, head = prepare("GET" if is_get else "POST", url, [*headers, *secret_headers], self._proxy)
        if self._sweeper is None and not self._is_closed:
            self._sweeper = asyncio.get_running_loop().call_later(self._sweep_interval, self._sweep)
        cache_key, idle = (headers, secret_headers, is_get), self._idle.setdefault(route, [])
        return _PreparedRequest(cache_key, head + b"\r\n" if is_get else head, route, route.needs_tls, idle)

    async def _round_trip(self, request: _PreparedRequest, body: bytes | None, limit: int) -> Response:
        tls = self._ssl.current() if request.needs_tls else None
        head = request.head if body is None else b"%bContent-Length: %d\r\n\r\n" % (request.head, len(body))
        reused = _take_idle(request.idle, tls)
        while True:
            connection = reused or await self._dialer.open(request.route, tls)
            self._busy.add(connection)
            try:
                response = await connection.send(head, body, limit, self._redirect_statuses)
            except BaseException as error:
                connection.close()
                # The server may have closed a reused connection just as we sent the request. A GET is safe to repeat.
                if not (reused and body is None and isinstance(error, NoResponseError)) or self._is_closed:
                    raise
                reused = None
                continue
            finally:
                self._busy.remove(connection)
            if connection.is_reusable() and not self._is_closed:
                connection.is_stale = False
                self._idle.setdefault(request.route, request.idle).append(connection)
            else:
                connection.close()
            return response

    async def _follow_redirects(
        self, response: Response, url: URL, headers: HeaderList, secrets: HeaderList, body: bytes | None, limit: int
    ) -> Response:
        requests = 1
        while response.status in self._redirect_statuses and response.location:
            if body is not None and response.status not in {307, 308}:
                raise HttpError(f"redirected with status {response.status}, which would lose the body")
            if requests == _MAX_REDIRECTS:
                raise HttpError(f"stopped after {_MAX_REDIRECTS} redirects")
            previous, url = url, url.join(URL(response.location))
            if (url.scheme, url.host, url.port) != (previous.scheme, previous.host, previous.port):
                secrets = ()
            response = await self._round_trip(self._prepare(url, headers, secrets, body), body, limit)
            requests += 1
        return response

    def _redacted(self, message: str, url: URL, secret_headers: HeaderList) -> str:
        redactor = Redactor.for_request(url, [*secret_headers, *self._proxy.connect_headers])
        return redactor.mask(message.encode(errors="replace")).decode()

    def _sweep(self) -> None:
        """Close idle connections, and clear the caches of prepared requests and DNS lookups."""
        for connections in self._idle.values():
            for connection in connections:
                if connection.is_stale:
                    connection.close()
                connection.is_stale = True
            connections[:] = [connection for connection in connections if connection.is_open]
        self._idle = {route: connections for route, connections in self._idle.items() if connections}
        self._prepared.clear()
        self._dialer.clear_cache()
        self._sweeper = asyncio.get_running_loop().call_later(self._sweep_interval, self._sweep)


def _take_idle(idle: list[ClientConnection], tls: SSLContext | None) -> ClientConnection | None:
    while idle:
        connection = idle.pop()
        if connection.is_usable and connection.tls is tls:  # Rotated certificates need a new connection.
            return connection
        connection.close()
    return None
