"""Writes the page, in the Prometheus text format or in OpenMetrics."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from exporters.prometheus.accumulator import LatestPoint
from exporters.prometheus.translate import HIDDEN, ExposedFamily, ExposedSeries
from pipeline.data.points import Exemplar, Histogram, Number, Summary
from pipeline.gocompat import parse_float
from pipeline.gocompat.floats import float_text
from pipeline.prometheus.translate import trace_labels
from pipeline.prometheus.write import help_text, label_text, legacy_metric_name, quoted

_OPEN_METRICS = "application/openmetrics-text"
_SUFFIXES = {"histogram": ("_count", "_sum", "_bucket"), "summary": ("_count", "_sum")}


class ExpositionFormat(NamedTuple):
    open_metrics: str = ""  # The OpenMetrics version, or empty for the text format.
    utf8: bool = False

    @property
    def content_type(self) -> str:
        kind = f"{_OPEN_METRICS}; version={self.open_metrics}" if self.open_metrics else "text/plain; version=0.0.4"
        return f"{kind}; charset=utf-8; escaping={'allow-utf-8' if self.utf8 else 'underscores'}"


def choices(header: str) -> list[tuple[str, dict[str, str]]]:
    """Parse an Accept or Accept-Encoding header into its choices and their parameters, best first."""
    ranked = []
    for choice in header.lower().replace(" ", "").split(","):
        name, *rest = choice.split(";")
        parameters = dict(part.partition("=")[::2] for part in rest)
        if (quality := parse_float(parameters.get("q", "1")) or 0) > 0:
            ranked.append((quality, name, parameters))
    return [(name, parameters) for _, name, parameters in sorted(ranked, key=lambda choice: -choice[0])]


def negotiate(accept: str, *, open_metrics: bool) -> ExpositionFormat:
    for name, parameters in choices(accept):
        version, utf8 = parameters.get("version", ""), parameters.get("escaping") == "allow-utf-8"
        if name == _OPEN_METRICS and open_metrics and version in {"", "0.0.1", "1.0.0"}:
            return ExpositionFormat(version or "0.0.1", utf8)
        if name == "text/plain" and version in {"", "0.0.4", "1.0.0"}:
            return ExpositionFormat("", utf8)
    return ExpositionFormat()


class ExpositionWriter:
    def __init__(self, form: ExpositionFormat, target_info: ExposedFamily, *, with_times: bool, has_utf8: bool) -> None:
        self._may_repeat = has_utf8 and not form.utf8  # Escaping may make two series identical.
        self.hidden: list[str] = []  # A cause for each series that is not on the page.
        self._open_metrics, self._utf8 = bool(form.open_metrics), form.utf8
        self._target_info, self._with_times = target_info, with_times
        self._number = _open_metrics_number if form.open_metrics else _number

    def render(self, entries: list[LatestPoint]) -> bytes:
        by_family: dict[ExposedFamily, list[LatestPoint]] = {}
        for entry in entries:
            by_family.setdefault(entry[0].family, []).append(entry)
        by_family.pop(HIDDEN, None)
        # A name has one type and one help text: those of its oldest series.
        families: dict[str, tuple[ExposedFamily, list[str]]] = {}
        info = self._target_info
        if targets := dict.fromkeys(filter(None, [entry[0].target for entry in entries])):
            rows: list[LatestPoint] = [
                (ExposedSeries("", info, labels, False, None), 1, 0, (), 0) for labels in targets
            ]
            families[self._name(info)] = info, list(self._samples(info, rows, with_times=False))
        served: dict[str, list[LatestPoint]] = {}
        for family, members in by_family.items():
            first, _ = families.setdefault(name := self._name(family), (family, []))
            if first.kind == family.kind and (first is not info or family == info):
                served.setdefault(name, []).extend(members)
            else:
                self.hidden += [f"{name}: another metric has this name, as a {first.kind}"] * len(members)
        # A family named like a histogram's or summary's lines would make the whole page unparsable.
        taken = {name + suffix for name, (family, _) in families.items() for suffix in _SUFFIXES.get(family.kind, ())}
        parts = []
        for name, (family, lines) in sorted(families.items()):
            members = served.get(name, [])
            if name in taken:
                self.hidden += [f"{name}: the lines of a histogram or a summary have this name"] * len(members)
                continue
            if self._may_repeat:
                distinct = {entry[0].labels.escaped: entry for entry in members}
                self.hidden += [f"{name}: escaping makes two series identical"] * (len(members) - len(distinct))
                members = list(distinct.values())
            parts += [self._comments(family), *lines, *self._samples(family, members, with_times=self._with_times)]
        return "".join([*parts, "# EOF\n" if self._open_metrics else ""]).encode(errors="replace")

    def _name(self, family: ExposedFamily) -> str:
        return family.name if self._utf8 else _legacy(family.name)

    def _comments(self, family: ExposedFamily) -> str:
        name, kind = self._name(family), family.kind
        if self._open_metrics and kind == "counter":
            name, kind = (name.removesuffix("_total"), kind) if name.endswith("_total") else (name, "unknown")
        name = name if name == _legacy(name) else quoted(name)
        return f"# HELP {name} {help_text(family.help, open_metrics=self._open_metrics)}\n# TYPE {name} {kind}\n"

    def _samples(self, family: ExposedFamily, entries: list[LatestPoint], *, with_times: bool) -> Iterator[str]:
        name, number, utf8 = self._name(family), self._number, self._utf8
        opening = f"{name}{{" if name == _legacy(name) else f"{{{quoted(name)},"
        shows_exemplars = self._open_metrics and family.kind != "gauge"
        for series, value, time, held_exemplars, _ in entries:
            labels, exemplars = series.labels[utf8], held_exemplars if shows_exemplars else ()
            timestamp = self._timestamp(time) if with_times else ""
            if isinstance(value, Histogram):
                yield from self._histogram(name, labels, value, timestamp, exemplars)
            elif isinstance(value, Summary):
                for quantile, at in sorted(dict(value.quantiles).items()):
                    own = f'quantile="{number(quantile)}"'
                    yield f"{_series_text(name, labels, own)} {number(at)}{timestamp}\n"
                yield from self._totals(name, labels, value, timestamp)
            else:
                head = f"{opening}{labels}}}" if labels else _series_text(name)
                yield f"{head} {number(value)}{timestamp}{_exemplar(exemplars[-1]) if exemplars else ''}\n"

    def _histogram(
        self, name: str, labels: str, point: Histogram, timestamp: str, exemplars: tuple[Exemplar, ...]
    ) -> Iterator[str]:
        counts = dict(zip(point.bounds, point.counts, strict=False))
        bounds = sorted(filter(math.isfinite, counts))
        by_bucket = {bisect_left(bounds, exemplar.value or 0): _exemplar(exemplar) for exemplar in exemplars}
        running = [*accumulate(map(counts.__getitem__, bounds)), point.total]
        for index, (bound, count) in enumerate(zip([*bounds, math.inf], running, strict=True)):
            head = _series_text(f"{name}_bucket", labels, f'le="{self._number(bound)}"')
            yield f"{head} {self._count(count)}{timestamp}{by_bucket.get(index, '')}\n"
        yield from self._totals(name, labels, point, timestamp)

    def _totals(self, name: str, labels: str, point: Histogram | Summary, timestamp: str) -> Iterator[str]:
        if point.sum is not None:
            yield f"{_series_text(f'{name}_sum', labels)} {self._number(point.sum)}{timestamp}\n"
        yield f"{_series_text(f'{name}_count', labels)} {self._count(point.total)}{timestamp}\n"

    def _count(self, count: int) -> str:
        return str(count) if self._open_metrics else _number(count)

    def _timestamp(self, time: int) -> str:
        milliseconds = time // 10**6
        return f" {_open_metrics_number(milliseconds / 1000) if self._open_metrics else milliseconds}"


_legacy = lru_cache(maxsize=4096)(legacy_metric_name)


def _series_text(name: str, *labels: str) -> str:
    if name != _legacy(name):
        name, labels = "", (quoted(name), *labels)
    inside = ",".join(filter(None, labels))
    return f"{name}{{{inside}}}" if inside else name


def _exemplar(exemplar: Exemplar) -> str:
    if not (labels := trace_labels(exemplar)):
        return ""
    value, time = _open_metrics_number(exemplar.value), _open_metrics_number(exemplar.time / 1e9)
    return f" # {{{label_text(labels, utf8=False)}}} {value} {time}"


def _number(value: Number) -> str:
    if not value:
        return "0"
    number = float(value)
    if 1e-4 <= abs(number) < 1e6:  # In this range, Python's faster repr matches Go's format.
        return repr(number).removesuffix(".0")
    return float_text(number)


def _open_metrics_number(value: Number) -> str:
    text = _number(value)
    return f"{text}.0" if text.lstrip("-").isdigit() else text
