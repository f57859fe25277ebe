"""Parses Prometheus's durations and sizes, and converts its metric units to UCUM."""

import re
from typing import Annotated, TypeAlias

from pipeline.config.settings import Codec, require
from pipeline.prometheus.names import PER_UNITS, UNITS

_MILLISECONDS = {
    "y": 365 * 86_400_000,
    "w": 7 * 86_400_000,
    "d": 86_400_000,
    "h": 3_600_000,
    "m": 60_000,
    "s": 1000,
    "ms": 1,
}
_DURATION = re.compile("".join(f"(?:([0-9]{{1,12}}){unit})?" for unit in _MILLISECONDS))
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]+)?)(?:([KMGTPE])i?)?B")

_UCUM = {name or "ratio": symbol for symbol, name in UNITS.items()}
_UCUM_PER = {name: symbol for symbol, name in PER_UNITS.items()}


def read_interval(text: str) -> float:
    """Return seconds. Unlike Go's syntax, Prometheus's allows 1d but not 1.5s."""
    match = _DURATION.fullmatch(text)
    require(match or text == "0", f'"{text}" is not a Prometheus duration such as 500ms, 15s or 1m30s')
    amounts = match.groups() if match else ()
    return (
        sum(int(amount) * unit for amount, unit in zip(amounts, _MILLISECONDS.values(), strict=False) if amount) / 1000
    )


def interval_text(seconds: float) -> str:
    rest, text = round(seconds * 1000), ""
    for name, unit in _MILLISECONDS.items():
        if rest >= unit and (name not in "yw" or rest % unit == 0):
            amount, rest = divmod(rest, unit)
            text += f"{amount}{name}"
    return text or "0s"


def _read_bytes(text: str) -> int:
    match = _SIZE.fullmatch(text)
    require(match or text in {"", "0"}, f'"{text}" is not a size such as 512KB or 10MB')
    size = int(float(match[1]) * 1024 ** " KMGTPE".index(match[2] or " ")) if match else 0
    require(size < 2**63, f'"{text}" does not fit in 64 bits')
    return size


Interval: TypeAlias = Annotated[float, Codec(str, read_interval, interval_text, name="duration")]
ByteSize: TypeAlias = Annotated[int, Codec(str, _read_bytes, "{}B".format, name="size, as 10MB")]


def to_ucum(unit: str) -> str:
    amount, per, period = unit.partition("_per_")
    return _UCUM.get(amount, amount) + (f"/{_UCUM_PER.get(period, period)}" if per and period else "")
