"""Hosts, ports and URLs."""

import ipaddress
import re
from urllib.parse import urlsplit

from pipeline.component import Listener
from pipeline.errors import SettingError
from pipeline.golang import split_host_port

_EVERY_INTERFACE = {"", "0.0.0.0", "::"}
_USER = re.compile(r"^((?>\w+://|))[^/]*@")  # The name too, as a token is often put there.
_USER_WITH_SLASH = re.compile(
    r"^((?>\w+://|))[^/:@\[]*:(?!\d*(?:[/?#]|$)|//).*@", re.DOTALL
)  # No port follows the colon.
_PARAMETER = re.compile(r"([^&=]*)=[^&]*|[^&]+")
_LOCALHOST = {"localhost", "127.0.0.1", "::1"}

# These tell one target from another, and hold no secret. Any other parameter may be a token.
PUBLIC_PARAMETERS = frozenset({"target", "module", "format", "collector_id", "match%5B%5D", "collect%5B%5D"})


def host_and_port(address: str, *at: str | int) -> tuple[str, int]:
    host, port = split_host_port(address) or ("", "")
    if "@" in host or not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16):
        raise SettingError(f'"{without_password(address)}" is not of the form host:port', *at)
    return host, int(port)


def listen_address(address: str, *at: str | int) -> Listener:
    return Listener(*host_and_port(address, *at), at)


def join_host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def overlap(first: Listener, second: Listener) -> bool:
    hosts = {first.host, second.host}
    same_host = len(hosts) == 1 or bool(hosts & _EVERY_INTERFACE) or ("localhost" in hosts and hosts <= _LOCALHOST)
    return first.port == second.port != 0 and same_host


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if url and not usable:
        raise SettingError("expected a URL that starts with http:// or https://")
    return url


def without_password(address: str) -> str:
    """Without its user and the values of its query. Takes a URL or a bare address, however malformed."""
    before, mark, query = _USER.sub(r"\1xxxxx@", _USER_WITH_SLASH.sub(r"\1@", address)).partition("?")
    return before + mark + _PARAMETER.sub(_shown_parameter, query)


def _shown_parameter(found: re.Match[str]) -> str:
    if found[1] is None:
        return "xxxxx"
    return found[0] if found[1] in PUBLIC_PARAMETERS else f"{found[1]}=xxxxx"


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
