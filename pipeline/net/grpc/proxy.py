"""The CONNECT proxy of a gRPC channel, chosen by Go's rules.

grpcio has rules of its own: it reads only lower-case variables, falls back on http_proxy, and takes any suffix in
no_proxy for a match. So those are switched off, and the channel is pointed at the proxy.
"""

import base64
from typing import NamedTuple

from yarl import URL

from pipeline.errors import StartError
from pipeline.net.address import join_host_port
from pipeline.net.proxy import Proxy

_DEFAULT_PORT = 443  # As in grpc-go, whatever the scheme.


class Tunnel(NamedTuple):
    proxy: str  # The channel's target.
    server: str
    options: dict[str, str]


def tunnel_to(host: str, port: int) -> Tunnel | None:
    """HTTPS_PROXY counts even without TLS. Raises StartError."""
    server = join_host_port(host, port)
    try:
        written = Proxy(from_environment=True).for_url(URL(f"https://{server}"))
    except ValueError:  # No proxy could be asked for such a host.
        return None
    if written is None:
        return None
    try:
        url = URL(written)
        host, port = url.raw_host or "", url.explicit_port or _DEFAULT_PORT
    except ValueError:
        host = ""
    if not host:
        raise StartError("HTTPS_PROXY is neither a URL nor host:port")
    options = {"grpc.http_connect_server": server}
    if url.user is not None:
        credentials = base64.b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
        options["grpc.http_connect_headers"] = f"Proxy-Authorization:Basic {credentials}"
    return Tunnel(join_host_port(host, port), server, options)
