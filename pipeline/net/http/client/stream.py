"""GET requests whose answers are too long to hold, or never end."""

import asyncio
import sys
from collections.abc import AsyncGenerator

from yarl import URL

from pipeline.net.http.client.dialer import Dialer
from pipeline.net.http.client.request import HeaderList, prepare
from pipeline.net.http.client.response import AnswerReader, HttpError, Response
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Tls, client_context

_CONNECT_TIMEOUT = 10.0
_READ = 1 << 16  # The loop gets a turn after each; parsing that much JSON takes about a millisecond.
_PACKED_READ = 1 << 11  # It inflates to about as much.


class ReadTimeoutError(HttpError):
    """Nothing has come for so long that the connection may be dead."""


class StreamingClient:
    """Each request has a connection of its own: a kept one may have died with the one that is being replaced."""

    def __init__(self, tls: Tls, proxy: Proxy) -> None:
        self._ssl, self._proxy, self._dialer = tls.rotating(client_context), proxy, Dialer(tls.server_name)

    async def get(self, url: URL, headers: HeaderList, longest_silence: float) -> AsyncGenerator[Response, None]:
        """The answer again and again, each time with the next part of its body, which may be empty.

        Raises HttpError, OSError and ValueError.
        """
        route, head = prepare("GET", url, headers, self._proxy)
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                link = await self._dialer.open(route, self._ssl.current() if route.needs_tls else None)
        except TimeoutError:
            raise HttpError(f"no connection within {_CONNECT_TIMEOUT:g}s") from None
        reader = AnswerReader()
        reader.expect(sys.maxsize, ())
        try:
            incoming = link.stream(head + b"\r\n")
            while True:
                try:
                    async with asyncio.timeout(longest_silence):
                        data = await incoming.read(_READ if reader.is_plain else _PACKED_READ)
                except TimeoutError:
                    raise ReadTimeoutError(f"nothing came for {longest_silence:g}s") from None
                if last := reader.feed(data) if data else reader.feed_end():
                    yield last
                    return
                if part := reader.take():
                    yield part
                await asyncio.sleep(0)
        finally:
            link.close()
            reader.close()

    def close(self) -> None:
        self._dialer.close()
