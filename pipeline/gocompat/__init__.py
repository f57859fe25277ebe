"""Go's behaviour for numbers, durations, strings and addresses, where it differs. See also `floats` and `regex`."""

import ipaddress
import math
import re

# In nanoseconds. Go takes both the micro sign and the Greek mu.
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = re.compile(rf"([0-9]{{1,30}}(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_DURATION_PART.pattern})+)")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_HEX_FLOAT = re.compile(r"[-+]?0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[-+]?[0-9]+", re.IGNORECASE | re.ASCII)
_DIGIT_SEPARATOR = re.compile(r"(?<=[0-9])_(?=[0-9])")
_INT = re.compile(r"([-+]?)([0-9a-z_]+)", re.IGNORECASE | re.ASCII)
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_NOT_FINITE = re.compile(r"[-+]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)


def wrap_signed(number: int, bits: int = 64) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def wrap_unsigned(number: int, bits: int = 64) -> int:
    return number % (1 << bits)


def to_int64(number: float) -> int:
    """Convert as Go does on amd64: a number out of range becomes the lowest int64."""
    return int(number) if -(2.0**63) <= number < 2.0**63 else -(2**63)


def unix_nanoseconds(seconds: float) -> int:
    whole = to_int64(seconds)
    return wrap_unsigned(whole * 10**9 + to_int64((seconds - whole) * 1e9))


def to_uint64(number: float) -> int:
    return int(number) if 0 <= number < 2.0**64 else wrap_unsigned(to_int64(number))


def parse_float(text: str) -> float | None:
    """Parse a decimal number with no surrounding spaces. Return None if it is invalid or overflows a double."""
    if _FLOAT.fullmatch(text):
        return number if math.isfinite(number := float(text)) else None
    return float(text) if _NOT_FINITE.fullmatch(text) else None


def parse_float_literal(text: str) -> float | None:
    """Like parse_float, but also in hex, and with underscores between digits."""
    text = _DIGIT_SEPARATOR.sub("", text)
    try:
        return float.fromhex(text) if _HEX_FLOAT.fullmatch(text) else parse_float(text)
    except OverflowError:
        return None


def parse_int(text: str, base: int = 10) -> int | None:
    """Parse an int64, as strconv.ParseInt does. Only base 0 allows a prefix and underscores."""
    if not (match := _INT.fullmatch(text)) or not 0 <= base <= len(_DIGITS):
        return None
    sign, digits = match[1], match[2].lower()
    if base and digits.strip(_DIGITS[:base]):
        return None
    is_octal = base == 0 and digits.startswith("0") and digits[1:2] not in ("b", "o", "x")
    try:
        number = int(sign + digits, 8 if is_octal else base)
    except ValueError:
        return None
    return number if number == wrap_signed(number) else None


def parse_duration(text: str) -> int | None:
    """Parse text such as 1m30s into nanoseconds."""
    if not _DURATION.fullmatch(text):
        return None
    total = 0
    for amount, unit in _DURATION_PART.findall(text):
        whole, _, fraction = amount.partition(".")
        total += int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
    return None if total >= 2**63 else -total if text.startswith("-") else total


def format_duration(nanoseconds: int) -> str:
    if nanoseconds < 0:
        return "-" + format_duration(-nanoseconds)
    if 0 < nanoseconds < 10**9:
        unit = next(unit for unit in ("ms", "µs", "ns") if nanoseconds >= _UNITS[unit])
        return _decimal(nanoseconds, _UNITS[unit]) + unit
    minutes, rest = divmod(nanoseconds, _UNITS["m"])
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "") + _decimal(rest, 10**9) + "s"


def _decimal(amount: int, unit: int) -> str:
    whole, fraction = divmod(amount, unit)
    return f"{whole}.{str(unit + fraction)[1:]}".rstrip("0").rstrip(".")


def to_bytes(text: str) -> bytes:
    """A Go string may hold bytes that are not UTF-8; here they are surrogates."""
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def lower(text: str) -> str:
    """Map each code point to exactly one, regardless of its neighbours, as strings.ToLower does."""
    return text.lower() if text.isascii() else "".join(character.lower()[0] for character in text)


def upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(up if len(up := char.upper()) == 1 else char for char in text)


def split_host_port(address: str) -> tuple[str, str] | None:
    host, colon, port = address.rpartition(":")
    if host.startswith("[") and host.endswith("]"):
        return host[1:-1], port
    return (host, port) if colon and not set(host) & set(":[]") and "]" not in port else None


def is_loopback(host: str) -> bool:
    return is_local(host) and host not in {"0.0.0.0", "::"}


def is_local(host: str) -> bool:
    """Whether host is `localhost`, a loopback address or the unspecified address."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
