"""Accepts TCP connections for an HTTP server, up to a limit.

asyncio's own server cannot replace its TLS context, and does not count connections that are still in their handshake.
"""

import asyncio
import errno
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pipeline.errors import describe
from pipeline.net.limits import max_connections
from pipeline.net.rotating import Rotating
from pipeline.runtime.tasks import Tasks
from pipeline.telemetry.log import Log

if TYPE_CHECKING:
    from pipeline.net.http.server.connection import ServerConnection

_BACKLOG = 1024
_PAUSE_AFTER_FAILURE = 0.1
_UNSUPPORTED_FAMILY = {errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT}
_REFUSAL = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 21\r\n\r\ntoo many connections\n"


class TcpListener:
    def __init__(
        self,
        connect: Callable[[], Awaitable["ServerConnection"]],
        tls: Rotating[ssl.SSLContext] | None,
        timeout: float,
        log: Log,
    ) -> None:
        self._new_connection, self._tls, self._handshake_timeout, self._log = connect, tls, timeout, log
        self._max_connections = max_connections()
        self._listening: list[socket.socket] = []
        self._open: set[socket.socket] = set()
        self._unclaimed: set[socket.socket] = set()  # Accepted, but not yet handed to the event loop.
        self._tasks = Tasks(log)

    async def start(self, host: str, port: int) -> None:
        """Raises OSError."""
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        missing = OSError("the name has no address")
        for family, address in dict.fromkeys((entry[0], entry[4]) for entry in found):
            try:
                self._listening.append(socket.create_server(address, family=family, backlog=_BACKLOG))
            except OSError as error:
                if error.errno not in _UNSUPPORTED_FAMILY:  # localhost may resolve to ::1 even where IPv6 is off.
                    raise
                missing = error
        if not self._listening:
            raise missing
        for listening in self._listening:
            listening.setblocking(False)
            self._tasks.spawn(self._accept(listening), "accept")

    async def stop(self) -> None:
        """Stop accepting. Established connections stay open."""
        await self._tasks.cancel()
        for unused in (*self._listening, *self._unclaimed):
            unused.close()

    async def _accept(self, listening: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                self._admit((await loop.sock_accept(listening))[0])
                with suppress(BlockingIOError):  # One accept per iteration is too slow on a busy event loop.
                    for _ in range(_BACKLOG):
                        self._admit(listening.accept()[0])
                await asyncio.sleep(0)
            except OSError as error:
                self._log.warning("Failed to accept a connection", error=describe(error))
                await asyncio.sleep(_PAUSE_AFTER_FAILURE)

    def _admit(self, client: socket.socket) -> None:
        client.setblocking(False)
        if len(self._open) < self._max_connections:
            self._open.add(client)
            self._unclaimed.add(client)
            self._tasks.spawn(self._connect(client), "handshake")
            return
        self._log.warning("Too many connections. Refusing new ones.", limit=self._max_connections)
        with client, suppress(OSError):
            if not self._tls:
                client.send(_REFUSAL)
                client.recv(1 << 16)  # With a request unread, closing would reset the connection.

    async def _connect(self, client: socket.socket) -> None:
        try:
            connection = await self._new_connection()
        except BaseException:
            self._open.discard(client)
            client.close()
            raise
        finally:
            self._unclaimed.discard(client)  # The loop closes it from here on.
        connection.closed.add_done_callback(lambda _: self._open.discard(client))
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: connection,
                client,
                ssl=self._tls.current() if self._tls else None,
                ssl_handshake_timeout=self._handshake_timeout if self._tls else None,
            )
        except OSError as error:
            self._open.discard(client)
            self._log.debug("A client's handshake failed", error=describe(error))
