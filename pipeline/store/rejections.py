"""Tracks the series that max_series rejects. A query that might match one of them has no answer."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.store.labels import Labels
from pipeline.store.limits import DORMANT_TTL, NEVER, Limits
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.series import Series
from pipeline.store.source import Health, SampleSource

_MAX_FOR_A_METRIC = 1_000
_MAX_IN_ALL = 10_000

_Key = (
    tuple[Labels, Labels, SampleSource] | None
)  # Point labels, resource labels, source (two may differ only in scope).


class _Rejection(NamedTuple):
    source: SampleSource
    first_at: int
    last_at: int
    evicted_until: int | None = None  # Set if only the window lacks the series: it has ended, or has been admitted.

    @property
    def was_reported(self) -> bool:
        """Whether this records a rejected point, as opposed to an evicted series."""
        return self.evicted_until is None and self.source.seen_at >= self.last_at

    def is_in_window(self, now: int, limits: Limits) -> bool:
        """A series that ended while it was rejected still contributes to a mean over the window."""
        return self.evicted_until is None and now < max(self.last_at, self.source.gone_at) + limits.retention


class Rejections:
    """Past the size limits, the key None stands for any label set or any metric."""

    def __init__(self) -> None:
        self._by_metric: dict[MetricKey | None, dict[_Key, _Rejection]] = {}
        self._count = 0
        self.has_ever_rejected = False
        self._last_at: dict[MetricKey | None, int] = {}  # It outlasts the records, for queries that look further back.

    def add(
        self, key: MetricKey, labels: Labels, resource: Labels, source: SampleSource, now: int, until: int | None = None
    ) -> None:
        """`until` is set for an ended series that was evicted: a mean lacks its share until then."""
        has_room = self._count < _MAX_IN_ALL or len(self._by_metric) < _MAX_IN_ALL
        rejected = self._by_metric.setdefault(key if has_room or key in self._by_metric else None, {})
        self._last_at[key if key in self._last_at or len(self._last_at) < _MAX_IN_ALL else None] = now
        series: _Key = labels, resource, source
        if series not in rejected and (len(rejected) >= _MAX_FOR_A_METRIC or self._count >= _MAX_IN_ALL):
            series = None
        self._count, self.has_ever_rejected = self._count + (series not in rejected), True
        known = rejected.get(series)
        if known and known.evicted_until is None and not (series and until):
            rejected[series] = known if until else _Rejection(source, known.first_at, now)
        else:
            rejected[series] = _Rejection(source, now, now, until)

    def admit(
        self, key: MetricKey, labels: Labels, resource: Labels, source: SampleSource, now: int, limits: Limits
    ) -> int:
        """Return when a newly admitted series first arrived. Its rejected samples stay missing for one window."""
        rejected = self._by_metric.get(key, {})
        rejection = rejected.get((labels, resource, source)) or rejected.get(None)
        if rejection is None or rejection.evicted_until is not None:
            return now
        if (labels, resource, source) in rejected and not labels.get("UUID"):  # A GPU's lasts until it is read.
            rejected[labels, resource, source] = rejection._replace(evicted_until=rejection.last_at + limits.retention)
        return rejection.first_at

    def has_any_since(self, key: MetricKey, since: int) -> bool:
        return any(self._last_at.get(one, NEVER) >= since for one in (key, None))

    def metrics_since(self, since: int) -> Iterator[MetricKey]:
        return (key for key, at in self._last_at.items() if key and at >= since)

    def has_other(self, series: Series, label: str) -> bool:
        """Whether a series with the same value for `label` was rejected after the last sample of this one."""
        every, value = self._by_metric.get(series.family.metric.key, {}).items(), series.label(label)
        rejected = ((key[0], one) for key, one in every if key and one.evicted_until is None)
        return any(labels.get(label) == value and one.first_at >= series.sampled_at for labels, one in rejected)

    def __bool__(self) -> bool:
        return bool(self._count)

    def might_match(self, selector: Selector, now: int, limits: Limits, *, last_live: int, in_window: bool) -> bool:
        """`last_live` is when a live match last arrived. With `in_window`, series that have ended count too."""
        for key in (selector.key, None):
            for series, rejection in self._by_metric.get(key, {}).items():
                if rejection.evicted_until is not None and not in_window:
                    continue
                # An SDK's job has a second form, with its namespace.
                matchers = (one for one in selector.matchers if one.key != "job" or "/" not in one.text)
                values = ((one, series[0].get(one.key) or series[1].get(one.key)) for one in matchers if series)
                if all(matcher.admits(value) for matcher, value in values) and (
                    self._is_active(key, series, rejection, now, limits, last_live)
                    or (in_window and rejection.is_in_window(now, limits))
                ):
                    return True
        return False

    def sweep(self, now: int, limits: Limits) -> Iterator[None]:
        for key, rejected in list(self._by_metric.items()):
            for series in [
                series
                for series, rejection in rejected.items()
                if not self._is_active(key, series, rejection, now, limits, now - DORMANT_TTL)
                and not rejection.is_in_window(now, limits)
            ]:
                del rejected[series]
                self._count -= 1
            if not rejected:
                del self._by_metric[key]
            yield

    def _is_active(
        self, key: MetricKey | None, series: _Key, rejection: _Rejection, now: int, limits: Limits, last_live: int
    ) -> bool:
        """A rejection lasts for as long as its series would have been live or held."""
        if rejection.evicted_until is not None:
            return now < rejection.evicted_until
        source = rejection.source
        match source.health(now, limits):
            case Health.GONE:
                return now <= source.handover_deadline(limits)
            case Health.SILENT:
                return last_live - source.seen_at <= source.max_silence(limits)
        if series and series[0].get("UUID") and source.up_at > rejection.last_at:  # A missing GPU row is held.
            return not self._is_reported_otherwise(key, series[0].get("UUID"), rejection)
        return source.up_at - max(rejection.last_at, source.steady_since()) <= source.max_silence(limits)

    def _is_reported_otherwise(self, key: MetricKey | None, uuid: str, rejection: _Rejection) -> bool:
        stored = (family.series.values() for metric, family in rejection.source.families.items() if metric.key == key)
        since = rejection.last_at
        if any(one.times and one.seen_at > since and one.label("UUID") == uuid for some in stored for one in some):
            return True
        later = (series for series, one in self._by_metric[key].items() if one.was_reported and one.last_at > since)
        return any(not series or series[0].get("UUID") == uuid for series in later)
