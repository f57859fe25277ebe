"""Maps a metric to the kinds of series that it becomes. A histogram becomes `_sum`, `_count` and its buckets."""

import contextlib
import enum
import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

from pipeline.data.layout import NUMBER_TYPES, Descriptor, MetricType, Temporality
from pipeline.data.points import Summary
from pipeline.known_metrics import dcgm
from pipeline.prometheus.names import UntranslatableError, metric_name, unit_name
from pipeline.prometheus.report import EXTRA_REPORT_METRICS, REPORT_METRICS
from pipeline.store.labels import escaped
from pipeline.store.selector import MetricKey

# The series that a scraper emits even for a failed scrape, with any prefix that a processor has added.
_SCRAPE_REPORT = re.compile(f"(.*[_:])?({'|'.join([*REPORT_METRICS, *EXTRA_REPORT_METRICS])})")
_REPORT_HELP = {metadata.help for metadata in REPORT_METRICS.values()}
_TYPES = {
    MetricType.HISTOGRAM: "histogram",
    MetricType.EXPONENTIAL_HISTOGRAM: "histogram",
    MetricType.SUMMARY: "summary",
}


class Role(enum.Enum):
    DATA = enum.auto()
    UP = enum.auto()
    REPORT = enum.auto()  # A `scrape_*` series. It does not show that the source is up.
    QUANTILE = enum.auto()  # NaN means that nothing was observed.


class Naming(NamedTuple):
    """What Prometheus would call a series, and the metadata of its metric."""

    name: str  # Empty if Prometheus would have no such series.
    is_scraped: bool
    family: str  # The name without `_bucket`, `_sum` or `_count`.
    type: str
    help: str
    unit: str


class SeriesKind(NamedTuple):
    key: MetricKey
    naming: Naming
    role: Role = Role.DATA
    is_delta: bool = False
    is_counter: bool = False
    has_blanks: bool = False
    part: Callable[[Any], float | None] | None = None  # Extracts the number from a histogram or a summary.


@lru_cache(maxsize=4096)
def kinds_of(descriptor: Descriptor, is_named_as_up: bool, is_sdk: bool) -> tuple[SeriesKind, ...]:
    naming = _naming(descriptor, is_sdk)
    name, is_delta = escaped(descriptor.name), descriptor.temporality == Temporality.DELTA
    if descriptor.type in NUMBER_TYPES:
        has_blanks = dcgm.is_dcgm(name) and dcgm.is_level(Descriptor(name, descriptor.type))
        role = _role(name, descriptor.description, is_named_as_up)
        is_counter = descriptor.is_monotonic and not is_delta
        return (SeriesKind(MetricKey(name), naming, role, is_delta, is_counter, has_blanks),)
    if descriptor.type == MetricType.NONE:
        return ()
    whole = SeriesKind(MetricKey(name, holds_buckets=True), naming, is_delta=is_delta, is_counter=not is_delta)
    is_native = descriptor.type == MetricType.EXPONENTIAL_HISTOGRAM
    total, count = (
        whole._replace(
            key=MetricKey(name + suffix),
            naming=naming._replace(name="" if is_native else naming.name + suffix),
            part=attrgetter(field),
        )
        for suffix, field in (("_sum", "sum"), ("_count", "total"))
    )
    whole = whole if is_native else whole._replace(naming=naming._replace(name=f"{naming.name}_bucket"))
    return (total, count) if descriptor.type == MetricType.SUMMARY else (total, count, whole)


@lru_cache(maxsize=4096)
def quantile_kind(descriptor: Descriptor, quantile: float, is_sdk: bool) -> SeriesKind:
    key = MetricKey(escaped(descriptor.name))
    return SeriesKind(key, _naming(descriptor, is_sdk), Role.QUANTILE, part=partial(_quantile, quantile))


def up_name_for(name: str) -> str | None:
    """Given a `scrape_*` name, return the name of `up` with the same prefix. `pg_up` alone is an ordinary metric."""
    found = _SCRAPE_REPORT.fullmatch(escaped(name)) if "scrape_" in name else None
    return f"{found[1] or ''}up" if found else None


def skip_reason(value: float | None, kind: SeriesKind) -> str | None:
    if value is None or not math.isfinite(value):
        return "not_a_number"
    return "dcgm_blank" if kind.has_blanks and dcgm.is_blank(value, in_level=True) else None


def _naming(descriptor: Descriptor, is_sdk: bool) -> Naming:
    """A page's metric keeps its name, even if a processor has removed what marks its resource as a target."""
    page_type = descriptor.metadata.to_dict().get("prometheus.type")
    name, unit, is_scraped = descriptor.name, unit_name(descriptor.unit), bool(page_type) or not is_sdk
    if not is_scraped:
        with contextlib.suppress(UntranslatableError):
            name = metric_name(descriptor, "", "UnderscoreEscapingWithSuffixes")
    kind = _TYPES.get(descriptor.type, "counter" if descriptor.is_monotonic else "gauge")
    kind = page_type if isinstance(page_type, str) and kind == "gauge" else kind
    # The receiver takes the suffix off an OpenMetrics info metric.
    shown = f"{name}_info" if page_type == "info" and not name.endswith("_info") else name
    return Naming(shown, is_scraped, name, kind, descriptor.description, unit)


def _role(name: str, description: str, is_named_as_up: bool) -> Role:
    if name == "up" or is_named_as_up or description == REPORT_METRICS["up"].help:
        return Role.UP
    return Role.REPORT if description in _REPORT_HELP or _SCRAPE_REPORT.fullmatch(name) else Role.DATA


def _quantile(quantile: float, summary: Summary) -> float | None:
    return next((value for own, value in summary.quantiles if own == quantile), None)
