"""Streams GET responses that are too large to buffer or never end, such as Kubernetes watches."""

import asyncio
import sys
from collections.abc import AsyncGenerator

from yarl import URL

from pipeline.net.http.client.dialer import Dialer
from pipeline.net.http.client.request import HeaderList, prepare
from pipeline.net.http.client.response import HttpError, Response, ResponseParser
from pipeline.net.proxy import Proxy
from pipeline.net.tls import Tls, client_context

_CONNECT_TIMEOUT = 10.0
_READ_SIZE = 1 << 16  # We yield to the loop after each read. Parsing this much JSON takes about a millisecond.
_COMPRESSED_READ_SIZE = 1 << 11  # This decompresses to about the same size.


class ReadTimeoutError(HttpError):
    """No data has arrived for so long that the connection may be dead."""


class StreamingClient:
    """Opens a connection for each request, because an idle one may have died along with the previous stream."""

    def __init__(self, tls: Tls, proxy: Proxy) -> None:
        self._ssl, self._proxy, self._dialer = tls.rotating(client_context), proxy, Dialer(tls.server_name)

    async def get(self, url: URL, headers: HeaderList, read_timeout: float) -> AsyncGenerator[Response, None]:
        """Yield the response repeatedly, each time with the next part of its body, which may be empty.

        Raises HttpError, OSError and ValueError.
        """
        route, head = prepare("GET", url, headers, self._proxy)
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                connection = await self._dialer.open(route, self._ssl.current() if route.needs_tls else None)
        except TimeoutError:
            raise HttpError(f"no connection within {_CONNECT_TIMEOUT:g}s") from None
        parser = ResponseParser()
        parser.expect(sys.maxsize, ())
        try:
            incoming = connection.stream(head + b"\r\n")
            while True:
                try:
                    async with asyncio.timeout(read_timeout):
                        data = await incoming.read(_READ_SIZE if parser.is_uncompressed else _COMPRESSED_READ_SIZE)
                except TimeoutError:
                    raise ReadTimeoutError(f"no data received for {read_timeout:g}s") from None
                if last := parser.feed(data) if data else parser.feed_eof():
                    yield last
                    return
                if part := parser.take():
                    yield part
                await asyncio.sleep(0)
        finally:
            connection.close()
            parser.close()

    def close(self) -> None:
        self._dialer.close()
