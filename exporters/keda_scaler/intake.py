"""Puts the points of a chunk into the store."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from exporters.keda_scaler.labels import Labels, LabelTable, escaped
from exporters.keda_scaler.series import Series
from exporters.keda_scaler.store import MetricKey, Store
from pipeline import dcgm
from pipeline.data.attributes import Attributes
from pipeline.data.batch import Chunk
from pipeline.data.layout import NUMBER_TYPES, MetricLayout, MetricType, Temporality
from pipeline.data.points import NO_RECORDED_VALUE

SKIPS = ("not_a_number", "dcgm_blank", "repeated_or_late", "max_series")

_FAR_AHEAD = 60 * 10**9
_MOST_CLASHES = 8
# What a scraper reports of a failed scrape too.
_SCRAPE_REPORTS = frozenset({
    "up", "scrape_duration_seconds", "scrape_samples_scraped", "scrape_samples_post_metric_relabeling",
    "scrape_series_added", "scrape_timeout_seconds", "scrape_sample_limit", "scrape_body_size_bytes",
})  # fmt: skip


class Moment(NamedTuple):
    monotonic: float
    wall: int


class _Column(NamedTuple):
    """The points of one metric of one resource, as they are stored under one name."""

    key: MetricKey
    resource: Labels
    attributes: Sequence[Attributes]
    values: Sequence[Any]
    times: Sequence[int]
    flags: Sequence[int]
    is_delta: bool
    has_blanks: bool = False


class Intake:
    def __init__(
        self, store: Store, on_skip: Callable[[str], None], on_shared: Callable[[str, Labels, Labels], None]
    ) -> None:
        """on_shared hears of a series that two resources send in turn."""
        self._store, self._on_skip, self._on_shared = store, on_skip, on_shared
        self._labels = LabelTable()

    def add(self, chunk: Chunk, now: Moment) -> Iterator[int]:
        """Yields the size of each metric once it is whole in the store, which others may then use."""
        resource, start = self._labels.of_resource(chunk.layout.resource.attributes), 0
        for metric in chunk.layout.metrics():
            rows = slice(start, start := start + len(metric.points))
            for column in _columns(metric, resource, chunk, rows) if metric.points else ():
                self._add(column, now)
            yield len(metric.points)

    def _add(self, column: _Column, now: Moment) -> None:
        key, resource = column.key, column.resource.values
        origin = resource.get("service.name", ""), resource.get("service.instance.id", "")
        family, seasoned = self._store.family(key, origin), None
        for attributes, value, time, flags in zip(*column[2:6], strict=True):
            is_marker = flags & NO_RECORDED_VALUE
            if not (is_marker or key.holds_buckets) and (reason := _flaw(value, column.has_blanks)):
                self._on_skip(reason)
                continue
            known = family.series.get(self._labels.of_point(attributes)) if family else None
            if series := known or self._create(column, origin, attributes, now.monotonic):
                family, seasoned = series.family, known or seasoned
                if is_marker:
                    _mark(series, key.name, time or now.wall, now)
                else:
                    self._record(series, column, time or now.wall, value, now)
        if seasoned and (interval := seasoned.interval()):
            self._store.metrics[key].interval = interval

    def _record(self, series: Series, column: _Column, time: int, value: Any, now: Moment) -> None:
        family, times, limits = series.family, series.times, self._store.limits
        if series.resource is not column.resource or series.clashes:
            self._watch_for_sharing(series, column)
        if times and time <= times[-1]:
            if not time <= now.wall + _FAR_AHEAD < times[-1]:
                if not series.insert(time, value, limits.window):
                    self._on_skip("repeated_or_late")
                return
            series.forget_samples()  # The sender's clock was wrong, and has been set back.
            family.newest = family.target.reported = time
        series.append(time, value, limits.window)
        series.is_delta, series.heard = column.is_delta, now.monotonic
        if series.resource is not column.resource:
            self._move(column.key, series, column.resource)
        if time >= family.newest:
            family.newest = time
        elif (lag := (min(family.newest, now.wall) - time) / 1e9) > limits.stale_after:
            series.heard -= lag  # Far behind its neighbours, it is a late retry, and must not bring a dead pod back.
        if time > series.marker and _shows_health(column.key.name, value):
            family.target.note_health(time, now.monotonic)

    def _create(self, column: _Column, origin: tuple[str, str], attributes: Attributes, now: float) -> Series | None:
        series = self._store.create(column.key, origin, self._labels.of_point(attributes), column.resource, now)
        if series is None:
            self._on_skip("max_series")
        else:
            self._store.metrics[column.key].note_keys({**attributes.to_dict(), **column.resource.values})
        return series

    def _move(self, key: MetricKey, series: Series, resource: Labels) -> None:
        series.resource = resource
        self._store.metrics[key].enrol(series)
        self._store.metrics[key].note_keys(resource.values)

    def _watch_for_sharing(self, series: Series, column: _Column) -> None:
        """A few clashes are a target that changes hands. Two senders with one identity never stop."""
        if series.resource is column.resource:
            series.clashes -= 1
        elif series.clashes < _MOST_CLASHES:
            series.clashes += 2
        else:
            self._on_shared(column.key.name, series.resource, column.resource)


def _mark(series: Series, name: str, time: int, now: Moment) -> None:
    target, newest = series.family.target, series.times[-1] if series.times else -1
    if time > series.marker and time >= newest:
        # When a target changes hands, one collector may scrape it at the very time at which the other marks it.
        if time == newest == target.reported and _shows_health(name, series.values[-1]):
            target.standing -= 1
        series.marker, series.marked = time, now.monotonic


def _shows_health(name: str, value: Any) -> bool:
    return name not in _SCRAPE_REPORTS or (name == "up" and value == 1)


def _flaw(value: float | None, has_blanks: bool) -> str | None:
    if value is None or not math.isfinite(value):
        return "not_a_number"
    return "dcgm_blank" if has_blanks and value >= dcgm.SMALLEST_BLANK and dcgm.is_blank(value, in_level=True) else None


def _columns(metric: MetricLayout, resource: Labels, chunk: Chunk, rows: slice) -> Iterator[_Column]:
    descriptor, name = metric.descriptor, escaped(metric.descriptor.name)
    values: Sequence[Any] = chunk.values[rows]
    times, flags = ([one] * len(values) if isinstance(one, int) else one[rows] for one in (chunk.times, chunk.flags))
    is_delta = descriptor.temporality == Temporality.DELTA
    column = _Column(MetricKey(name), resource, metric.points, values, times, flags, is_delta)
    if descriptor.type in NUMBER_TYPES:
        yield column._replace(has_blanks=True) if dcgm.is_dcgm(name) and dcgm.is_level(descriptor) else column
    elif descriptor.type != MetricType.NONE:
        yield column._replace(key=MetricKey(f"{name}_count"), values=[value.total for value in values])
        yield column._replace(key=MetricKey(f"{name}_sum"), values=[value.sum for value in values])
        if descriptor.type != MetricType.SUMMARY:
            yield column._replace(key=MetricKey(name, holds_buckets=True))
