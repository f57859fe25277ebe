"""Hosts, ports and URLs."""

import ipaddress
from urllib.parse import urlsplit

from pipeline.component import Listener
from pipeline.errors import SettingError
from pipeline.gocompat import split_host_port
from pipeline.telemetry.redaction import without_password

_EVERY_INTERFACE = {"", "0.0.0.0", "::"}
_LOCALHOST = {"localhost", "127.0.0.1", "::1"}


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


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
