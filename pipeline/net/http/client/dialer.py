"""Opens a client's connections: names, addresses, proxies and TLS."""

import asyncio
import os
import socket
import ssl
from functools import partial
from typing import Any, cast

from pipeline.errors import describe
from pipeline.net.address import is_ip_address
from pipeline.net.http.client.connection import Link
from pipeline.net.http.client.request import Place, Route
from pipeline.net.http.client.response import HttpError

_NAME_LIFE = 10.0
_NEXT_ADDRESS_AFTER = 0.25  # As RFC 8305 advises, so that a dead IPv6 route does not use up the time-out.
_ANY_STATUS = range(100, 1000)


class Dialer:
    def __init__(self, server_name: str) -> None:
        self._server_name = server_name
        self._lookups: dict[Place, tuple[float, asyncio.Future[Any]]] = {}

    async def open(self, route: Route, tls: ssl.SSLContext | None) -> Link:
        """Raises HttpError."""
        server_name = self._server_name or route.server.host
        place = route.proxy or route.server
        try:
            link = await self._connect(place, tls, place.host if route.proxy else server_name)
            if route.tunnel:
                place = route.server
                link = await _tunnel(link, route.tunnel, server_name)
        except OSError as error:
            raise HttpError(_connect_failure(place.host, place.port, error)) from None
        return link

    def forget(self) -> None:
        self._lookups = {place: entry for place, entry in self._lookups.items() if not entry[1].done()}

    def close(self) -> None:
        for _, lookup in self._lookups.values():
            lookup.cancel()
        self._lookups.clear()

    async def _connect(self, place: Place, tls: ssl.SSLContext | None, name: str) -> Link:
        options: dict[str, Any] = {"ssl": tls, "server_hostname": name.rstrip(".")} if place.is_secure else {}
        if is_ip_address(place.host):
            options |= {"host": place.host, "port": place.port}
        else:
            from aiohappyeyeballs import start_connection  # Most targets are given by address.

            addresses = await self._addresses(place)
            options["sock"] = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
        _, link = await asyncio.get_running_loop().create_connection(partial(Link, tls), **options)
        return link

    async def _addresses(self, place: Place) -> Any:
        """Many targets may have one name, and each look-up takes a thread."""
        loop = asyncio.get_running_loop()
        good_until, lookup = self._lookups.get(place, (0.0, None))
        if lookup is None or (lookup.done() and (loop.time() > good_until or lookup.cancelled() or lookup.exception())):
            lookup = asyncio.ensure_future(
                loop.getaddrinfo(place.host, place.port, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
            )
            # It may fail after all who asked have given up, and asyncio would log that as a fault.
            lookup.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._lookups[place] = loop.time() + _NAME_LIFE, lookup
        await asyncio.wait([lookup])  # One who gives up leaves it running for the others.
        if lookup.cancelled():
            raise OSError("the client was closed")
        return lookup.result()


async def _tunnel(outer: Link, request: bytes, server_name: str) -> Link:
    try:
        response = await outer.ask(request, None, 1, _ANY_STATUS)
        if response.status != 200:
            raise HttpError(f"the proxy returned HTTP status {response.status} {response.reason}")
        await asyncio.sleep(0)  # Out of the transport's callback, before its protocol is changed.
        if not outer.is_open:
            raise HttpError("the proxy closed the connection")
        link = Link(outer.tls)
        link.connection_made(outer.transport)
        transport = await asyncio.get_running_loop().start_tls(
            outer.transport, link, cast(ssl.SSLContext, outer.tls), server_hostname=server_name.rstrip(".")
        )
    except BaseException:
        outer.close()
        raise
    link.connection_made(transport)
    return link


def _connect_failure(host: str, port: int, error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"TLS: {error}"
    number = None if isinstance(error, ssl.SSLError | socket.gaierror) else error.errno
    return f"cannot connect to {host}:{port}: {os.strerror(number) if number else describe(error)}"
