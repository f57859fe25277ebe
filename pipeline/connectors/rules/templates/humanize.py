"""Prometheus's `humanize` functions. Each takes a number, or a string that holds one."""

import math
from datetime import UTC, datetime, timedelta

from pipeline import gocompat
from pipeline.connectors.rules.templates.printf import printf
from pipeline.connectors.rules.templates.values import TemplateError, text_of, type_name


def humanize(value: object) -> str:
    number = _number(value)
    return _scaled_up(number) if abs(number) < 1 else _scaled_down(number, 1000, "kMGTPEZY", "")


def humanize_1024(value: object) -> str:
    return _scaled_down(_number(value), 1024, "kMGTPEZY", "i")


def humanize_percentage(value: object) -> str:
    return _digits(_number(value) * 100) + "%"


def humanize_duration(value: object) -> str:
    number = _number(value)
    if not math.isfinite(number):
        return _digits(number)
    if abs(number) < 1:
        return _scaled_up(number) + "s"
    if not 60 <= abs(number) < 2**63:
        return _digits(number) + "s"
    minutes, seconds = divmod(int(abs(number)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [f"{days}d", f"{hours}h", f"{minutes}m", f"{seconds}s"]
    return ("-" if number < 0 else "") + " ".join(parts[0 if days else 1 if hours else 2 :])


def humanize_timestamp(value: object) -> str:
    number = _number(value)
    if not math.isfinite(number):
        return _digits(number)
    if abs(nanoseconds := number * 1e9) > 2**63:
        raise TemplateError(f"{text_of(number)} is out of range for a timestamp")
    milliseconds = int(abs(nanoseconds)) // 10**6 * (-1 if number < 0 else 1)
    time = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
    return f"{time:%Y-%m-%d %H:%M:%S}{f'.{time:%f}'.rstrip('.0')} +0000 UTC"


def _number(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if not isinstance(value, str):
        raise TemplateError(f"expected a number, not a {type_name(value)}")
    if (number := gocompat.parse_float_literal(value)) is None:
        raise TemplateError(f'"{value[:40]}" is not a number')
    return number


def _scaled_down(number: float, base: int, prefixes: str, suffix: str) -> str:
    unit = ""
    for prefix in prefixes:
        if base <= abs(number) < math.inf:
            number, unit = number / base, prefix + suffix
    return _digits(number) + unit


def _scaled_up(number: float) -> str:
    unit = ""
    for prefix in "munpfazy":
        if 0 < abs(number) < 1:
            number, unit = number * 1000, prefix
    return _digits(number) + unit


def _digits(number: float) -> str:
    return printf("%.4g", number)
