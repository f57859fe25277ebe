"""An HTTP/1.1 client whose every failure is one error with the cause in words.

It is our own because a general one takes more CPU for a scrape than reading the page does.
"""

import asyncio
from ssl import SSLContext
from typing import Any, NamedTuple, cast

from yarl import URL

from pipeline.errors import StartError, describe
from pipeline.net.http.client.connection import Link
from pipeline.net.http.client.deadline import Deadline
from pipeline.net.http.client.dialer import Dialer
from pipeline.net.http.client.request import HeaderList, Route, prepare
from pipeline.net.http.client.response import BodyTooLargeError, HttpError, Response, UnansweredError
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Tls, client_context
from pipeline.telemetry.log import Log
from pipeline.telemetry.redaction import Redactor

__all__ = ["MAX_BODY_SIZE", "BodyTooLargeError", "HeaderList", "HttpClient", "HttpError", "Response"]

MAX_BODY_SIZE = 256 << 20  # After decompression.

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MAX_REDIRECTS = 10
# A connection is closed if it was not used between two sweeps. Gateways drop idle ones in silence not much later.
_SWEEP_EVERY = 150.0


class _Prepared(NamedTuple):
    given: tuple[HeaderList, HeaderList, bool]  # Headers, secret headers, and whether it is a GET.
    head: bytes
    route: Route
    needs_tls: bool
    idle: list[Link]  # Those of its route.


class HttpClient:
    def __init__(self, tls: Tls, proxy: Proxy, *, follow_redirects: bool, log: Log | None = None) -> None:
        self._ssl = tls.rotating(client_context, log)
        self._has_pem = any(tls.ca) or any(tls.certificate)
        self._proxy, self._dialer = proxy, Dialer(tls.server_name)
        self._followed = _REDIRECTS if follow_redirects else frozenset()
        self._prepared: dict[URL, _Prepared] = {}
        self._idle: dict[Route, list[Link]] = {}
        self._busy: set[Link] = set()
        self._deadline: Deadline | None = None  # The newest.
        self._sweeper: asyncio.TimerHandle | None = None
        self._is_closed = False

    def check_tls(self) -> None:
        """For those who would rather not start than fail at each request. Raises StartError."""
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
        """GET, or POST if there is a body. An answer whose size reaches limit is refused.

        secret_headers are sent to url's own scheme, host and port alone, wherever it redirects.
        The caller must not change either list afterwards.
        """
        task = cast(asyncio.Task[Any], asyncio.current_task())
        deadline = self._deadline if timeout else None
        if timeout and not (deadline and deadline.admits(timeout, task)):
            deadline = self._deadline = Deadline(timeout, task)
        try:
            request = self._prepared.get(url)
            if request is None or request.given != (headers, secret_headers, body is None):
                request = self._prepared[url] = self._prepare(url, headers, secret_headers, body)
            response = await self._exchange(request, body, limit)
            if response.status < 300:
                return response
            response = await self._follow(response, url, headers, secret_headers, body, limit)
        except asyncio.CancelledError:
            if deadline and deadline.takes_blame(task):
                raise HttpError(f"no complete answer within {timeout:g}s") from None
            raise
        except (HttpError, OSError, ValueError) as error:
            kind = BodyTooLargeError if isinstance(error, BodyTooLargeError) else HttpError
            raise kind(self._hidden(describe(error), url, secret_headers)) from None
        finally:
            if deadline:
                deadline.leave(task)
        if response.status < 300:
            return response
        reason = self._hidden(response.reason, url, secret_headers)
        return response._replace(reason=reason, body=Redactor.for_request(url, secret_headers).mask(response.body))

    async def close(self) -> None:
        self._is_closed = True
        self._dialer.close()
        if self._sweeper:
            self._sweeper.cancel()
        for links in (self._busy, *self._idle.values()):
            for link in links:
                link.close()
        await asyncio.sleep(0)  # Transports let go of their sockets in the next turn.

    def _prepare(self, url: URL, headers: HeaderList, secret_headers: HeaderList, body: bytes | None) -> _Prepared:
        is_get = body is None
        route, head = prepare("GET" if is_get else "POST", url, [*headers, *secret_headers], self._proxy)
        if self._sweeper is None and not self._is_closed:
            self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_EVERY, self._sweep)
        given, idle = (headers, secret_headers, is_get), self._idle.setdefault(route, [])
        return _Prepared(given, head + b"\r\n" if is_get else head, route, route.needs_tls, idle)

    async def _exchange(self, request: _Prepared, body: bytes | None, limit: int) -> Response:
        tls = self._ssl.current() if request.needs_tls else None
        head = request.head if body is None else b"%bContent-Length: %d\r\n\r\n" % (request.head, len(body))
        kept = _take(request.idle, tls)
        while True:
            link = kept or await self._dialer.open(request.route, tls)
            self._busy.add(link)
            try:
                response = await link.ask(head, body, limit, self._followed)
            except BaseException as error:
                link.close()
                # The server may have closed a kept connection just as we asked. A GET is safe to repeat.
                if not (kept and body is None and isinstance(error, UnansweredError)) or self._is_closed:
                    raise
                kept = None
                continue
            finally:
                self._busy.remove(link)
            if link.is_reusable() and not self._is_closed:
                link.is_stale = False
                self._idle.setdefault(request.route, request.idle).append(link)
            else:
                link.close()
            return response

    async def _follow(
        self, response: Response, url: URL, headers: HeaderList, secrets: HeaderList, body: bytes | None, limit: int
    ) -> Response:
        requests = 1
        while response.status in self._followed and response.location:
            if body is not None and response.status not in {307, 308}:
                raise HttpError(f"redirected with status {response.status}, which would lose the body")
            if requests == _MAX_REDIRECTS:
                raise HttpError(f"stopped after {_MAX_REDIRECTS} redirects")
            previous, url = url, url.join(URL(response.location))
            if (url.scheme, url.host, url.port) != (previous.scheme, previous.host, previous.port):
                secrets = ()
            response = await self._exchange(self._prepare(url, headers, secrets, body), body, limit)
            requests += 1
        return response

    def _hidden(self, said: str, url: URL, secret_headers: HeaderList) -> str:
        redactor = Redactor.for_request(url, [*secret_headers, *self._proxy.connect_headers])
        return redactor.mask(said.encode(errors="replace")).decode()

    def _sweep(self) -> None:
        """Lets go of what was kept for servers that are no longer asked."""
        for links in self._idle.values():
            for link in links:
                if link.is_stale:
                    link.close()
                link.is_stale = True
            links[:] = [link for link in links if link.is_open]
        self._idle = {route: links for route, links in self._idle.items() if links}
        self._prepared.clear()
        self._dialer.forget()
        self._sweeper = asyncio.get_running_loop().call_later(_SWEEP_EVERY, self._sweep)


def _take(idle: list[Link], tls: SSLContext | None) -> Link | None:
    while idle:
        link = idle.pop()
        if link.is_usable and link.tls is tls:  # New certificates take a new connection.
            return link
        link.close()
    return None
