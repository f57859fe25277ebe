"""Parses Prometheus's sizes, and converts its metric units to UCUM."""

import re
from typing import Annotated, TypeAlias

from pipeline.config.settings import Codec, require
from pipeline.prometheus.names import PER_UNITS, UNITS

_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]+)?)(?:([KMGTPE])i?)?B")

_UCUM = {name or "ratio": symbol for symbol, name in UNITS.items()}
_UCUM_PER = {name: symbol for symbol, name in PER_UNITS.items()}


def _read_bytes(text: str) -> int:
    match = _SIZE.fullmatch(text)
    require(match or text in {"", "0"}, f'"{text}" is not a size such as 512KB or 10MB')
    size = int(float(match[1]) * 1024 ** " KMGTPE".index(match[2] or " ")) if match else 0
    require(size < 2**63, f'"{text}" does not fit in 64 bits')
    return size


ByteSize: TypeAlias = Annotated[int, Codec(str, _read_bytes, "{}B".format, name="size, as 10MB")]


def to_ucum(unit: str) -> str:
    amount, per, period = unit.partition("_per_")
    return _UCUM.get(amount, amount) + (f"/{_UCUM_PER.get(period, period)}" if per and period else "")
