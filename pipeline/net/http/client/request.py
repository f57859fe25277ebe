"""Serializes a request's head, and works out its route: direct or through a proxy."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from yarl import URL

from pipeline.errors import SettingError
from pipeline.net.auth import basic_credentials
from pipeline.net.proxy import Proxy
from pipeline.net.settings import check_header
from pipeline.version import USER_AGENT

HeaderList: TypeAlias = Sequence[tuple[str, str]]

_SPACE_OR_CONTROL = re.compile(r"[\x00-\x20\x7f]")
_FRAMING_HEADERS = {"content-length", "transfer-encoding"}  # As in Go, users cannot set these.


class Endpoint(NamedTuple):
    host: str
    port: int
    is_secure: bool


class Route(NamedTuple):
    """Requests with equal routes may use the same connection."""

    server: Endpoint
    proxy: Endpoint | None
    tunnel: bytes  # The CONNECT request to send to the proxy, or empty.

    @property
    def needs_tls(self) -> bool:
        return self.server.is_secure or bool(self.proxy and self.proxy.is_secure)


def prepare(method: str, url: URL, headers: HeaderList, proxy: Proxy) -> tuple[Route, bytes]:
    """The returned head lacks its final blank line. Raises ValueError."""
    server, host = _endpoint(url), url.host_port_subcomponent or ""
    target = url.raw_path_qs
    defaults = [("Host", host), ("User-Agent", USER_AGENT), *_auth_from_url("Authorization", url)]
    route = Route(server, None, b"")
    if chosen_proxy := proxy.for_url(url):
        proxy_url, tunnel = _proxy_url(chosen_proxy), b""
        proxy_auth = _auth_from_url("Proxy-Authorization", proxy_url)
        if server.is_secure:
            address = f"{url.host_subcomponent}:{server.port}"
            tunnel_headers = [("Host", address), ("User-Agent", USER_AGENT), *proxy_auth]
            tunnel = _head("CONNECT", address, tunnel_headers, proxy.connect_headers) + b"\r\n"
        else:
            target, defaults = f"http://{host}{target}", defaults + proxy_auth
        route = Route(server, _endpoint(proxy_url), tunnel)
    return route, _head(method, target, defaults, headers)


def _endpoint(url: URL) -> Endpoint:
    try:
        host, port = url.raw_host, url.port
    except ValueError:  # The error's message may contain a password.
        host = port = None
    if url.scheme not in {"http", "https"} or not host or port is None or _SPACE_OR_CONTROL.search(host):
        raise ValueError("not a valid http or https URL")
    return Endpoint(host, port, url.scheme == "https")


def _proxy_url(written: str) -> URL:
    try:
        url = URL(written)
        _endpoint(url)
    except ValueError:
        raise ValueError("the proxy is not a valid http or https URL") from None
    return url


def _auth_from_url(header: str, url: URL) -> list[tuple[str, str]]:
    if url.raw_user is None and url.raw_password is None:
        return []
    return [(header, basic_credentials(url.user or "", url.password or ""))]


def _head(method: str, target: str, defaults: HeaderList, headers: HeaderList) -> bytes:
    if _SPACE_OR_CONTROL.search(target):
        raise ValueError("not a valid http or https URL")
    given = {name.lower() for name, _ in headers}
    lines = [f"{method} {target} HTTP/1.1\r\n"]
    for name, value in (*(one for one in defaults if one[0].lower() not in given), *headers):
        try:
            check_header(name, value)
        except SettingError as error:
            raise ValueError(str(error)) from None
        if name.lower() not in _FRAMING_HEADERS:
            lines.append(f"{name}: {value}\r\n")
    return "".join(lines).encode(errors="surrogateescape")
