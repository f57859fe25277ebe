"""Opens a client's connections: DNS lookup, TCP, proxy tunnel and TLS handshake."""

import asyncio
import os
import socket
import ssl
from functools import partial
from typing import Any, cast

from pipeline.errors import describe
from pipeline.net.address import is_ip_address
from pipeline.net.http.client.connection import ClientConnection
from pipeline.net.http.client.request import Endpoint, Route
from pipeline.net.http.client.response import HttpError

_DNS_CACHE_TTL = 10.0
_HAPPY_EYEBALLS_DELAY = 0.25  # As RFC 8305 advises, so that a dead IPv6 route does not use up the timeout.
_ANY_STATUS = range(100, 1000)


class Dialer:
    def __init__(self, server_name: str) -> None:
        self._server_name = server_name
        self._lookups: dict[Endpoint, tuple[float, asyncio.Future[Any]]] = {}

    async def open(self, route: Route, tls: ssl.SSLContext | None) -> ClientConnection:
        """Raises HttpError."""
        server_name = self._server_name or route.server.host
        endpoint = route.proxy or route.server
        try:
            connection = await self._connect(endpoint, tls, endpoint.host if route.proxy else server_name)
            if route.tunnel:
                endpoint = route.server
                connection = await _tunnel(connection, route.tunnel, server_name)
        except OSError as error:
            raise HttpError(_connect_failure(endpoint.host, endpoint.port, error)) from None
        return connection

    def clear_cache(self) -> None:
        self._lookups = {endpoint: entry for endpoint, entry in self._lookups.items() if not entry[1].done()}

    def close(self) -> None:
        for _, lookup in self._lookups.values():
            lookup.cancel()
        self._lookups.clear()

    async def _connect(self, endpoint: Endpoint, tls: ssl.SSLContext | None, name: str) -> ClientConnection:
        options: dict[str, Any] = {"ssl": tls, "server_hostname": name.rstrip(".")} if endpoint.is_secure else {}
        if is_ip_address(endpoint.host):
            options |= {"host": endpoint.host, "port": endpoint.port}
        else:
            from aiohappyeyeballs import start_connection  # Most targets are given by address.

            addresses = await self._resolve(endpoint)
            options["sock"] = await start_connection(addresses, happy_eyeballs_delay=_HAPPY_EYEBALLS_DELAY)
        _, connection = await asyncio.get_running_loop().create_connection(partial(ClientConnection, tls), **options)
        return connection

    async def _resolve(self, endpoint: Endpoint) -> Any:
        """Lookups are cached and shared, because many targets may have one name and each lookup takes a thread."""
        loop = asyncio.get_running_loop()
        expires_at, lookup = self._lookups.get(endpoint, (0.0, None))
        if lookup is None or (lookup.done() and (loop.time() > expires_at or lookup.cancelled() or lookup.exception())):
            lookup = asyncio.ensure_future(
                loop.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
            )
            # Retrieve the exception, or asyncio logs it when every caller has already timed out.
            lookup.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._lookups[endpoint] = loop.time() + _DNS_CACHE_TTL, lookup
        await asyncio.wait([lookup])  # Cancelling one caller must not cancel the shared lookup.
        if lookup.cancelled():
            raise OSError("the client was closed")
        return lookup.result()


async def _tunnel(outer: ClientConnection, request: bytes, server_name: str) -> ClientConnection:
    try:
        response = await outer.send(request, None, 1, _ANY_STATUS)
        if response.status != 200:
            raise HttpError(f"the proxy returned HTTP status {response.status} {response.reason}")
        await asyncio.sleep(0)  # Leave the transport's callback before replacing its protocol.
        if not outer.is_open:
            raise HttpError("the proxy closed the connection")
        connection = ClientConnection(outer.tls)
        connection.connection_made(outer.transport)
        transport = await asyncio.get_running_loop().start_tls(
            outer.transport, connection, cast(ssl.SSLContext, outer.tls), server_hostname=server_name.rstrip(".")
        )
    except BaseException:
        outer.close()
        raise
    connection.connection_made(transport)
    return connection


def _connect_failure(host: str, port: int, error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"TLS: {error}"
    number = None if isinstance(error, ssl.SSLError | socket.gaierror) else error.errno
    return f"cannot connect to {host}:{port}: {os.strerror(number) if number else describe(error)}"
