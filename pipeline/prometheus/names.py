"""Translates OTLP's metric names, units and attribute keys to Prometheus's."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from pipeline.data.layout import Descriptor, MetricType

Strategy: TypeAlias = Literal[
    "",
    "UnderscoreEscapingWithSuffixes",
    "UnderscoreEscapingWithoutSuffixes",
    "NoUTF8EscapingWithSuffixes",
    "NoTranslation",
]
UTF8_STRATEGIES = frozenset({"NoUTF8EscapingWithSuffixes", "NoTranslation"})

UNITS = {
    "d": "days", "h": "hours", "min": "minutes", "s": "seconds", "ms": "milliseconds", "us": "microseconds",
    "ns": "nanoseconds", "By": "bytes", "KiBy": "kibibytes", "MiBy": "mebibytes", "GiBy": "gibibytes",
    "TiBy": "tibibytes", "KBy": "kilobytes", "MBy": "megabytes", "GBy": "gigabytes", "TBy": "terabytes",
    "m": "meters", "V": "volts", "A": "amperes", "J": "joules", "W": "watts", "g": "grams", "Cel": "celsius",
    "Hz": "hertz", "1": "", "%": "percent",
}  # fmt: skip
PER_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_WORD = re.compile(r"[a-zA-Z0-9:]+")
_LEGAL_RUN = re.compile(r"[a-zA-Z0-9:_]+")
_NOT_IN_A_LABEL = re.compile(r"[^a-zA-Z0-9_]")


class UntranslatableError(Exception):
    """Prometheus has no form for this metric or point."""


@lru_cache(maxsize=4096)
def label_name(key: str, utf8: bool = False) -> str:
    name = key if utf8 else _NOT_IN_A_LABEL.sub("_", key)
    if not name.strip("_"):
        raise UntranslatableError(f'the attribute key "{key}" makes no label name')
    return f"key_{name}" if name[0].isdigit() and not utf8 else name


@lru_cache(maxsize=4096)
def metric_name(metric: Descriptor, namespace: str, strategy: Strategy) -> str:
    if strategy == "NoTranslation":
        name = metric.name
    elif strategy == "NoUTF8EscapingWithSuffixes":
        name = _with_suffixes(metric)
    elif strategy == "UnderscoreEscapingWithoutSuffixes":
        name, namespace = escaped_name(metric.name), escaped_name(namespace)
    else:
        name = "_".join(_words_with_suffixes(metric))
    name = "_".join(filter(None, [namespace, name]))
    if not name.strip("_"):
        raise UntranslatableError(f'"{metric.name}" makes no metric name')
    return f"_{name}" if name[0].isdigit() and strategy not in UTF8_STRATEGIES else name


def escaped_name(name: str) -> str:
    return "_".join(_LEGAL_RUN.findall(name))


def unit_name(unit: str) -> str:
    return "_".join(filter(None, map(_escaped, _unit_parts(unit))))


def _words_with_suffixes(metric: Descriptor) -> list[str]:
    words: list[str] = _WORD.findall(metric.name)
    words += [part for part in map(_escaped, _unit_parts(metric.unit)) if part and part not in words]
    type_suffix = _type_suffix(metric)
    return [*(word for word in words if word != type_suffix), type_suffix] if type_suffix else words


def _with_suffixes(metric: Descriptor) -> str:
    (main, per), type_suffix = _unit_parts(metric.unit), _type_suffix(metric)
    name = metric.name
    for suffix in filter(None, [type_suffix, per]):
        name = name.removesuffix(f"_{suffix}")
    return "_".join(filter(None, [name, "" if name.endswith(main) else main, per, type_suffix]))


def _type_suffix(metric: Descriptor) -> str:
    if metric.type == MetricType.SUM:
        return "total" if metric.is_monotonic else ""
    return "ratio" if metric.type == MetricType.GAUGE and metric.unit == "1" else ""


def _unit_parts(unit: str) -> tuple[str, str]:
    """Splits a unit at its slash. Text in braces is an annotation, and is dropped."""
    main, _, per = ("" if "{" in part or "}" in part else part.strip() for part in unit.partition("/"))
    return UNITS.get(main, main), per and f"per_{PER_UNITS.get(per, per)}"


def _escaped(unit: str) -> str:
    return "_".join(_WORD.findall(unit))
