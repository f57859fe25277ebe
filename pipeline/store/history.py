"""Decides how much history each metric keeps, from what queries and rules ask for."""

import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from pipeline.gocompat import format_duration
from pipeline.promql.errors import LimitError
from pipeline.promql.matcher import Matcher
from pipeline.store.catalog import Catalog
from pipeline.store.limits import SECOND, Limits
from pipeline.store.selector import MetricKey
from pipeline.store.series import MAX_SAMPLES, StoredMetric

Subject: TypeAlias = str | tuple[Matcher, ...]  # A name as a query writes it, or the matchers on `__name__`.

_ROUNDED_TO = 10 * SECOND
_SLACK = 15 * SECOND  # The same query reaches a little further when it arrives late.
_MAX_NAMES = 10_000
_MAX_PATTERNS = 100


class Asker(enum.Enum):
    RULE = enum.auto()
    TRIGGER = enum.auto()  # It reads the series' arrays, so its history stays in them.
    API = enum.auto()


# A request lasts for its own length, so that it can fill, and then for this long.
_REMEMBERED_FOR = {Asker.RULE: 3600 * SECOND, Asker.TRIGGER: 3600 * SECOND, Asker.API: 900 * SECOND}


class HistoryError(LimitError):
    """A range reaches past the samples that are held."""


class History:
    """Callers hold the store's lock."""

    def __init__(self, limits: Limits, metrics: Mapping[MetricKey, StoredMetric], catalog: Catalog) -> None:
        self.limits, self._metrics, self._catalog = limits, metrics, catalog
        self.started_at: int | None = None
        self.started_time = 0  # Unix time.
        # For each subject, when the request for each duration expires. The subjects are in order of last use.
        self._names: dict[Asker, dict[Subject, dict[int, int]]] = {asker: {} for asker in Asker}
        self._patterns: dict[Asker, dict[Subject, dict[int, int]]] = {asker: {} for asker in Asker}
        self._limited: dict[Asker, set[StoredMetric]] = {asker: set() for asker in Asker}

    def begin(self, now: int, wall: int) -> None:
        if self.started_at is None:
            self.started_at, self.started_time = now, wall

    def set_limits(self, limits: Limits, now: int) -> None:
        before, self.limits = self.limits, limits
        for metric in self._metrics.values():
            window = metric.window if metric.window > before.retention else 0
            self._grant(metric, window, metric.history if metric.history > before.floor else 0, now)

    def add(self, metric: StoredMetric) -> None:
        """Give a new metric the floor. The next sweep applies earlier requests, before any sample expires."""
        self._grant(metric, 0, 0, metric.first_seen_at)

    def ask(self, name: Subject, duration: int, now: int, asker: Asker) -> None:
        """Keep this much of a metric, which need not exist yet. Raises HistoryError if it is past max_history."""
        if duration > self.limits.ceiling:
            raise HistoryError(self.too_long(name if isinstance(name, str) else "the selected metrics", duration))
        if duration > (self.limits.retention if asker is Asker.TRIGGER else self.limits.floor):
            self.extend(name, self._catalog.metrics_for(name), duration, now, asker)

    def extend(self, name: Subject, metrics: Iterable[StoredMetric], duration: int, now: int, asker: Asker) -> None:
        """Like `ask`, for a caller that has found the metrics. It takes as much as max_history allows."""
        duration = min(-(-duration // _ROUNDED_TO) * _ROUNDED_TO, self.limits.ceiling)
        table, limit = (self._names, _MAX_NAMES) if isinstance(name, str) else (self._patterns, _MAX_PATTERNS)
        requests = table[asker].pop(name, {})
        if len(table[asker]) >= limit:
            del table[asker][next(iter(table[asker]))]
        requests[duration], table[asker][name] = now + duration + _REMEMBERED_FOR[asker], requests
        for metric in metrics:
            window = max(metric.window, duration if asker is Asker.TRIGGER else 0)
            if (window > metric.window or duration + _SLACK > metric.history) and metric not in self._limited[asker]:
                self._grant(metric, window, max(metric.history, duration + _SLACK), now)

    def held_for(self, key: MetricKey, now: int) -> int:
        """Return how far back the store was running, and the metric's series have every sample in their arrays."""
        held = 0 if self.started_at is None else now - self.started_at
        metric = self._metrics.get(key)
        if metric is None:
            return held
        # Within the retention, the store's rejections say which selectors max_series affects.
        return min(held, now - metric.trimmed_until(now), max(self.limits.retention, now - metric.rejected_at))

    def too_long(self, name: str, duration: int) -> str:
        limit = duration_text(self.limits.ceiling)
        return f"the query needs {duration_text(duration)} of {name}, and max_history allows {limit}"

    def outlook(self, key: MetricKey, duration: int, missing: int, asker: Asker) -> str:
        """Say when a metric that lacks `missing` will have `duration`, or which setting prevents that."""
        metric = self._metrics.get(key)
        if duration > self.limits.ceiling:
            return f"max_history allows {duration_text(self.limits.ceiling)}"
        if metric in self._limited[asker]:
            return f"max_history_samples allows no more, at {self.limits.max_history_samples:,} for all metrics"
        if metric and asker is Asker.TRIGGER and metric.is_capped:
            return f"a series keeps at most {MAX_SAMPLES:,} samples for each retention"
        return f"the history is now growing, and will be enough in {duration_text(missing)}"

    def allocate(self, rates: Mapping[StoredMetric, float], now: int) -> Iterator[None]:
        """Share out max_history_samples. `rates` has the samples that each metric gets in a microsecond."""
        floor, wanted = self.limits.floor, {asker: dict[StoredMetric, int]() for asker in Asker}
        for asker in Asker:
            for table in self._names[asker], self._patterns[asker]:
                for name in list(table):
                    yield from self._add_wanted(table, name, wanted[asker], now)
        left, granted = float(self.limits.max_history_samples), dict[StoredMetric, int]()
        limited, windows = {asker: set[StoredMetric]() for asker in Asker}, dict[StoredMetric, int]()
        for asker in (Asker.TRIGGER, Asker.RULE, Asker.API):
            # The cheapest come first, so that one wide query does not starve the others.
            costs = {one: rates.get(one, 0) * (duration - floor) for one, duration in wanted[asker].items()}
            for metric in sorted(costs, key=costs.__getitem__):
                duration, has, rate = wanted[asker][metric], granted.get(metric, floor), rates.get(metric, 0)
                affordable = has + int(left / rate) if rate else duration + _SLACK
                granted[metric] = max(has, min(duration + _SLACK, affordable))
                left = max(0, left - rate * (granted[metric] - has))
                if affordable < duration + _SLACK:
                    limited[asker].add(metric)
                if asker is Asker.TRIGGER:
                    windows[metric] = min(duration, granted[metric])
        self._limited = limited
        for metric in self._metrics.values():
            if metric in granted or metric.is_extended:
                self._grant(metric, windows.get(metric, 0), granted.get(metric, 0), now)
        self._renew(now)

    def _add_wanted(
        self, table: dict[Subject, dict[int, int]], name: Subject, wanted: dict[StoredMetric, int], now: int
    ) -> Iterator[None]:
        requests = {duration: until for duration, until in table.get(name, {}).items() if until > now}
        if not requests:
            table.pop(name, None)
            return
        table[name], longest = requests, min(max(requests), self.limits.ceiling)
        for metric in self._catalog.metrics_for(name):
            wanted[metric] = max(wanted.get(metric, 0), longest)
        yield

    def _renew(self, now: int) -> None:
        """Grant again what was asked while `allocate` was between two steps."""
        for asker in Asker:
            for table in self._names[asker], self._patterns[asker]:
                for name, requests in list(table.items()):
                    fresh = [one for one, until in requests.items() if until - one - _REMEMBERED_FOR[asker] >= now]
                    if fresh:
                        self.extend(name, self._catalog.metrics_for(name), max(fresh), now, asker)

    def _grant(self, metric: StoredMetric, window: int, history: int, now: int) -> None:
        limits = self.limits
        window = max(limits.retention, min(window, limits.ceiling))
        history = max(window, limits.floor, min(history, limits.ceiling + _SLACK))
        metric.keep(window, history, limits.retention, now)


def duration_text(duration: int) -> str:
    """In whole seconds, rounded up."""
    text = format_duration(-(-max(duration, 0) // SECOND) * 10**9)
    return text.replace("m0s", "m").replace("h0m", "h")
