"""Reads and writes durations as Prometheus's config and rule files have them."""

import re
from typing import Annotated, TypeAlias

from pipeline.config.settings import Codec, require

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


Interval: TypeAlias = Annotated[float, Codec(str, read_interval, interval_text, name="duration")]
