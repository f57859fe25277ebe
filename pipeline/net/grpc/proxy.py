"""Chooses the CONNECT proxy of a gRPC channel, by Go's rules.

grpcio has rules of its own: it reads only lower-case variables, falls back on http_proxy, and takes any suffix in
no_proxy for a match. So those are switched off, and the channel is pointed at the proxy.
"""

from typing import NamedTuple

from yarl import URL

from pipeline.errors import StartError
from pipeline.net.address import join_host_port
from pipeline.net.auth import basic_credentials
from pipeline.net.proxy import Proxy

_DEFAULT_PORT = 443  # As in grpc-go, whatever the scheme.


class Tunnel(NamedTuple):
    proxy: str  # The channel's target.
    server: str
    options: dict[str, str]


def tunnel_to(host: str, port: int) -> Tunnel | None:
    """HTTPS_PROXY applies even without TLS. Raises StartError."""
    server = join_host_port(host, port)
    try:
        proxy = Proxy(from_environment=True).for_url(URL(f"https://{server}"))
    except ValueError:  # The host is not valid in a URL, so it cannot be proxied.
        return None
    if proxy is None:
        return None
    try:
        url = URL(proxy)
        host, port = url.raw_host or "", url.explicit_port or _DEFAULT_PORT
    except ValueError:
        host = ""
    if not host:
        raise StartError("HTTPS_PROXY is neither a URL nor host:port")
    options = {"grpc.http_connect_server": server}
    if url.user is not None:
        credentials = basic_credentials(url.user, url.password or "")
        options["grpc.http_connect_headers"] = f"Proxy-Authorization:{credentials}"
    return Tunnel(join_host_port(host, port), server, options)
