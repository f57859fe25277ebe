"""Puts the points of a chunk into the store."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from exporters.keda_scaler.labels import Labels, LabelTable, escaped
from exporters.keda_scaler.series import Origin, Series
from exporters.keda_scaler.store import MetricKey, Store
from pipeline import dcgm
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, Descriptor, MetricType, Temporality
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.exposition.report import EXTRA_REPORTED, REPORTED

_Point: TypeAlias = tuple[Attributes, Any, int, int]  # With its value, time and flags.

SKIPS = ("not_a_number", "dcgm_blank", "repeated_or_late", "max_series")

_FAR_AHEAD = 60 * 10**9
_MOST_CLASHES = 8
# What a scraper reports of a failed scrape too, with any prefix that a processor has put before it.
_SCRAPE_REPORT = re.compile(f"(.*[_:])?({'|'.join([*REPORTED, *EXTRA_REPORTED])})")


class Moment(NamedTuple):
    monotonic: float
    wall: int


class _Kind(NamedTuple):
    """How a metric's points are stored under one name."""

    key: MetricKey
    is_delta: bool
    part: Callable[[Any], float | None] | None = None  # Of a histogram or a summary.
    has_blanks: bool = False
    is_report: bool = False

    def shows_health(self, value: Any) -> bool:
        return not self.is_report or (self.key.name.endswith("up") and value == 1)


class Intake:
    def __init__(
        self, store: Store, on_skip: Callable[[str], None], on_shared: Callable[[str, Labels, Labels], None]
    ) -> None:
        """on_shared hears of a series that two resources send in turn."""
        self._store, self._on_skip, self._on_shared = store, on_skip, on_shared
        self.labels = LabelTable()

    def add(self, chunk: Chunk, now: Moment) -> Iterator[int]:
        """Yields the size of each metric once it is whole in the store, which others may then use."""
        resource, start = self.labels.of_resource(chunk.layout.resource.attributes), 0
        origin = resource.values.get("service.name", ""), resource.values.get("service.instance.id", "")
        columns = chunk.times, chunk.flags
        times, flags = ([one] * len(chunk.values) if isinstance(one, int) else one for one in columns)
        for descriptor, points in chunk.layout.metrics():
            rows = slice(start, start := start + len(points))
            with self._store.lock:
                for kind in _kinds(descriptor.name, descriptor.type, descriptor.temporality):
                    values = map(kind.part, chunk.values[rows]) if kind.part else chunk.values[rows]
                    self._add(kind, resource, origin, zip(points, values, times[rows], flags[rows], strict=True), now)
            yield len(points)

    def _add(self, kind: _Kind, resource: Labels, origin: Origin, points: Iterable[_Point], now: Moment) -> None:
        key, table, seasoned = kind.key, self.labels, None
        family = self._store.family(key, origin)
        for attributes, value, time, flags in points:
            is_marker = flags & NO_RECORDED_VALUE
            is_plain = is_marker or key.holds_buckets or (value is not None and -math.inf < value < dcgm.SMALLEST_BLANK)
            flaw = None if is_plain else _flaw(value, kind.has_blanks)
            known = family.series.get(table.of_point(attributes)) if family else None
            if series := known or self._create(key, resource, origin, attributes, now.monotonic):
                family, seasoned = series.family, known or seasoned
                if is_marker:
                    _mark(series, kind, time or now.wall, now)
                elif flaw:
                    self._on_skip(flaw)
                    series.note_blank(time or now.wall, now.monotonic)
                else:
                    self._record(series, kind, resource, time or now.wall, value, now)
        if seasoned and (interval := seasoned.interval()):
            self._store.metrics[key].interval = interval

    def _record(self, series: Series, kind: _Kind, resource: Labels, time: int, value: Any, now: Moment) -> None:
        family, times, limits = series.family, series.times, self._store.limits
        if series.resource is not resource or series.clashes:
            self._watch_for_sharing(kind.key, series, resource)
        if times and time <= times[-1]:
            if not time <= now.wall + _FAR_AHEAD < times[-1]:
                if not series.insert(time, value, limits.window):
                    self._on_skip("repeated_or_late")
                return
            series.forget_samples()  # The sender's clock was wrong, and has been set back.
        series.append(time, value, limits.window)
        series.is_delta, series.heard = kind.is_delta, now.monotonic
        if series.resource is not resource:
            self._move(kind.key, series, resource)
        # A time far ahead says nothing of the others' age, or of markers that come later.
        if time > family.newest:
            family.newest = min(time, now.wall)
        if series.marker < time <= now.wall + _FAR_AHEAD and kind.shows_health(value):
            family.target.note_health(time, now.monotonic)

    def _create(
        self, key: MetricKey, resource: Labels, origin: Origin, attributes: Attributes, now: float
    ) -> Series | None:
        series = self._store.create(key, origin, self.labels.of_point(attributes), resource, now)
        if series is None:
            self._on_skip("max_series")
        else:
            self._store.metrics[key].note_keys([*attributes.to_dict(), *resource.values])
        return series

    def _move(self, key: MetricKey, series: Series, resource: Labels) -> None:
        series.resource = resource
        self._store.metrics[key].enrol(series)
        self._store.metrics[key].note_keys(resource.values)

    def _watch_for_sharing(self, key: MetricKey, series: Series, resource: Labels) -> None:
        """A few clashes are a target that changes hands. Two senders with one identity never stop."""
        if series.resource is resource:
            series.clashes -= 1
        elif series.clashes < _MOST_CLASHES:
            series.clashes += 2
        else:
            self._on_shared(key.name, series.resource, resource)


def _mark(series: Series, kind: _Kind, time: int, now: Moment) -> None:
    target, newest = series.family.target, series.times[-1] if series.times else -1
    if time > series.marker and time >= newest:
        # When a target changes hands, one collector may scrape it at the very time at which the other marks it.
        if time == newest == target.reported and kind.shows_health(series.values[-1]):
            target.standing -= 1
        series.marker, series.marked = time, now.monotonic


def _flaw(value: float | None, has_blanks: bool) -> str | None:
    if value is None or not math.isfinite(value):
        return "not_a_number"
    return "dcgm_blank" if has_blanks and dcgm.is_blank(value, in_level=True) else None


@lru_cache(maxsize=4096)
def _kinds(name: str, type_: MetricType, temporality: int) -> tuple[_Kind, ...]:
    name, is_delta = escaped(name), temporality == Temporality.DELTA
    if type_ in NUMBER_TYPES:
        has_blanks = dcgm.is_dcgm(name) and dcgm.is_level(Descriptor(name, type_))
        return (_Kind(MetricKey(name), is_delta, None, has_blanks, bool(_SCRAPE_REPORT.fullmatch(name))),)
    total = _Kind(MetricKey(f"{name}_sum"), is_delta, attrgetter("sum"))
    count = _Kind(MetricKey(f"{name}_count"), is_delta, attrgetter("total"))
    buckets = _Kind(MetricKey(name, holds_buckets=True), is_delta)
    return (total, count) if type_ == MetricType.SUMMARY else (total, count, buckets)
