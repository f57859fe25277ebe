"""Chooses the proxy for a request, by Go's rules."""

import ipaddress
import os
from typing import NamedTuple

from yarl import URL

from pipeline.gocompat import is_local, split_host_port


class Proxy(NamedTuple):
    url: str = ""
    no_proxy: str = ""
    from_environment: bool = False
    connect_headers: tuple[tuple[str, str], ...] = ()

    def for_url(self, target: URL) -> str | None:
        proxy, no_proxy = self.url, self.no_proxy
        if not proxy and self.from_environment:
            proxy, no_proxy = _from_environment(f"{target.scheme}_proxy"), _from_environment("no_proxy")
        host = target.host or ""
        if not proxy or ((no_proxy or not self.url) and is_local(host)):
            return None
        if any(_matches_no_proxy(entry.strip(), host, target.port) for entry in no_proxy.lower().split(",")):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _from_environment(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _matches_no_proxy(entry: str, host: str, port: int | None) -> bool:
    if entry == "*":
        return True
    name, only_port = split_host_port(entry) or (entry, "")
    if not name or only_port not in {"", str(port)}:
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = name[1:] if name.startswith("*.") else name
        return host == domain or host.endswith("." + domain.removeprefix("."))
    try:
        return address in ipaddress.ip_network(name, strict=False)
    except ValueError:
        return False
