"""Which proxy a request goes through, by Go's rules."""

import ipaddress
import os
from typing import NamedTuple

from yarl import URL

from pipeline.golang import is_local


class Proxy(NamedTuple):
    url: str = ""
    exceptions: str = ""
    from_environment: bool = False
    connect_headers: tuple[tuple[str, str], ...] = ()

    def for_url(self, target: URL) -> str | None:
        proxy, exceptions = self.url, self.exceptions
        if not proxy and self.from_environment:
            proxy, exceptions = _variable(f"{target.scheme}_proxy"), _variable("no_proxy")
        if not proxy:
            return None
        host = target.host or ""
        if (exceptions or not self.url) and is_local(host):
            return None
        if any(_covers(entry.strip().lower(), host, target.port) for entry in exceptions.split(",") if entry.strip()):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(entry: str, host: str, port: int | None) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removesuffix(f":{port}").removeprefix("*")
        return not domain or host == domain or host.endswith("." + domain.removeprefix("."))
