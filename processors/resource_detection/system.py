"""Reads the host's resource attributes. These calls may block."""

import platform
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from pipeline.data.attributes import Value

_ARCHITECTURES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "i386": "x86",
    "i686": "x86",
    "armv7l": "arm32",
    "ppc64le": "ppc64",
}


def host_name(source: str) -> str:
    """Raises OSError or UnicodeError if this source has none."""
    return _NAME_SOURCES[source](socket.gethostname())


def _canonical_name(name: str) -> str:
    return socket.getaddrinfo(name, None, flags=socket.AI_CANONNAME)[0][3].rstrip(".") or name


def _reverse_name(name: str) -> str:
    return socket.gethostbyaddr(name)[0].rstrip(".")


def _qualified_name(name: str) -> str:
    for line in _text("/etc/hosts").splitlines():
        if name in (names := line.partition("#")[0].split()[1:]):
            return names[0]
    return _reverse_name(name)


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    return ""


def _release(key: str) -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release().get(key, "")
    return ""


def _os_description() -> str:
    system = platform.uname()
    kernel = f"{system.system} {system.node} {system.release} {system.version} {system.machine}"
    name = f"{_release('NAME')} {_release('VERSION') or _release('VERSION_ID')}".strip()
    return f"{name} ({kernel})" if name else kernel


def _os_version() -> str:
    # Debian's os-release leaves out the point release.
    return (_release("ID") == "debian" and _text("/etc/debian_version")) or _release("VERSION_ID")


def _interfaces() -> list[str]:
    return [name for _, name in sorted(socket.if_nameindex())]


def _addresses(*families: int) -> list[str]:
    """The addresses of all interfaces that are up, except loopback."""
    states, addresses = psutil.net_if_stats(), psutil.net_if_addrs()
    flags = {name: state.flags.split(",") for name, state in states.items()}
    names = [name for name in _interfaces() if "up" in flags.get(name, ()) and "loopback" not in flags[name]]
    return [one.address for name in names for one in addresses.get(name, ()) if one.family in families]


def _cpu(key: str) -> str:
    fields = (line.partition(":") for line in _text("/proc/cpuinfo").splitlines())
    return next((value.strip() for name, _, value in fields if name.strip() == key), "")


def _cache_size() -> int:
    size = _cpu("cache size").removesuffix(" KB")
    return int(size) if size.isdecimal() else 0


_NAME_SOURCES: dict[str, Callable[[str], str]] = {
    "os": str,
    "dns": _qualified_name,
    "cname": _canonical_name,
    "lookup": _reverse_name,
}

DETECTORS: dict[str, Callable[[], Value]] = {
    "os.type": lambda: platform.system().lower(),
    "os.version": _os_version,
    "host.id": lambda: _text("/etc/machine-id") or _text("/var/lib/dbus/machine-id") or None,
    "host.arch": lambda: _ARCHITECTURES.get(platform.machine(), platform.machine()),
    "host.ip": lambda: [address.partition("%")[0] for address in _addresses(socket.AF_INET, socket.AF_INET6)],
    "host.mac": lambda: [address.upper().replace(":", "-") for address in _addresses(psutil.AF_LINK)],
    "host.interface": lambda: [*_interfaces()],
    "os.description": _os_description,
    "os.name": lambda: _release("ID"),
    "os.build.id": platform.release,
    "host.cpu.vendor.id": lambda: _cpu("vendor_id"),
    "host.cpu.family": lambda: _cpu("cpu family"),
    "host.cpu.model.id": lambda: _cpu("model") or None,
    "host.cpu.model.name": lambda: _cpu("model name"),
    "host.cpu.stepping": lambda: _cpu("stepping"),
    "host.cpu.cache.l2.size": _cache_size,
}
