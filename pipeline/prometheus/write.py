"""Writes lines of the text format, version 0.0.4."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from pipeline.gocompat.floats import float_text

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n"})
_VALUE_ESCAPES = _HELP_ESCAPES | str.maketrans({'"': r"\""})
_NOT_LEGACY = re.compile(r"^[0-9]|[^a-zA-Z0-9_]")


def legacy_name(label: str) -> str:
    return _NOT_LEGACY.sub("_", label)


def family(name: str, kind: str, description: str) -> str:
    return f"# HELP {name} {description.translate(_HELP_ESCAPES)}\n# TYPE {name} {kind}\n"


def sample(name: str, labels: Mapping[str, str], value: float) -> str:
    pairs = ",".join(f'{key}="{text.translate(_VALUE_ESCAPES)}"' for key, text in labels.items())
    return f"{name}{{{pairs}}} {float_text(value)}\n" if pairs else f"{name} {float_text(value)}\n"


def histogram(
    name: str, labels: Mapping[str, str], bounds: Sequence[float], counts: Sequence[int], total: float, count: int
) -> Iterator[str]:
    for bound, cumulative in zip([*bounds, math.inf], accumulate(counts), strict=True):
        yield sample(f"{name}_bucket", {**labels, "le": float_text(bound)}, cumulative)
    yield sample(f"{name}_sum", labels, total)
    yield sample(f"{name}_count", labels, count)


def quoted(text: str) -> str:
    return f'"{text.translate(_VALUE_ESCAPES)}"'


def help_text(text: str, *, open_metrics: bool) -> str:
    return text.translate(_VALUE_ESCAPES if open_metrics else _HELP_ESCAPES)


def legacy_metric_name(name: str) -> str:
    return ":".join(legacy_name(f"_{part}")[1:] if at else legacy_name(part) for at, part in enumerate(name.split(":")))


def label_text(labels: Mapping[str, str], *, utf8: bool) -> str:
    """Returns sorted labels without the braces. A non-legacy name is quoted if utf8 is set, and escaped if not."""
    written: dict[str, str] = {}
    for name in sorted(labels):
        key = name if name.isascii() and name.isidentifier() else quoted(name) if utf8 else legacy_name(name)
        written[key] = f"{written[key]};{labels[name]}" if key in written else labels[name]
    return ",".join([f"{key}={quoted(value)}" for key, value in written.items()])
