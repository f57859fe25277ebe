"""The series that max_series keeps out. A query that might match one of them has no answer."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.store.labels import Labels
from pipeline.store.limits import DORMANT_FOR, Limits
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.series import Series
from pipeline.store.source import Health, Source

_MAX_FOR_A_METRIC = 1_000
_MAX_IN_ALL = 10_000

_Key = tuple[Labels, Labels, Source] | None  # A point's labels and its resource's. Sources may differ in scope alone.


class _Refusal(NamedTuple):
    source: Source
    since: int
    at: int
    evicted_until: int | None = None  # For one that is missing only from the window: it has ended, or is in by now.

    @property
    def was_reported(self) -> bool:
        """Whether it stands for a point that was kept out, rather than for a series that was evicted."""
        return self.evicted_until is None and self.source.heard >= self.at

    def is_in_window(self, now: int, limits: Limits) -> bool:
        """A series that ended while it was kept out still has a share of a mean."""
        return self.evicted_until is None and now < max(self.at, self.source.gone_at) + limits.retention


class Refusals:
    """Where there are too many to remember, None stands for any label set, or for any metric."""

    def __init__(self) -> None:
        self._by_metric: dict[MetricKey | None, dict[_Key, _Refusal]] = {}
        self._count = 0
        self.has_ever_refused = False

    def add(
        self,
        key: MetricKey,
        labels: Labels,
        resource: Labels,
        source: Source,
        now: int,
        evicted_until: int | None = None,
    ) -> None:
        has_room = self._count < _MAX_IN_ALL or len(self._by_metric) < _MAX_IN_ALL
        refused = self._by_metric.setdefault(key if has_room or key in self._by_metric else None, {})
        series: _Key = labels, resource, source
        if series not in refused and (len(refused) >= _MAX_FOR_A_METRIC or self._count >= _MAX_IN_ALL):
            series = None
        self._count, self.has_ever_refused = self._count + (series not in refused), True
        known = refused.get(series)
        if known and known.evicted_until is None and not (series and evicted_until):
            refused[series] = known if evicted_until else _Refusal(source, known.since, now)
        else:
            refused[series] = _Refusal(source, now, now, evicted_until)

    def admit(self, key: MetricKey, labels: Labels, resource: Labels, source: Source, now: int, limits: Limits) -> int:
        """Gives since when the series has been there. What was kept out is missing for as long as a window lasts."""
        refused = self._by_metric.get(key, {})
        refusal = refused.get((labels, resource, source)) or refused.get(None)
        if refusal is None or refusal.evicted_until is not None:
            return now
        if (labels, resource, source) in refused and not labels.get("UUID"):  # A GPU's stands until it has been read.
            refused[labels, resource, source] = refusal._replace(evicted_until=refusal.at + limits.retention)
        return refusal.since

    def has_other(self, series: Series, label: str) -> bool:
        """Whether a series with the same value of the label has been kept out since that one was read."""
        every = self._by_metric.get(series.family.metric.key, {}).items()
        refused = ((key, one) for key, one in every if one.evicted_until is None)
        return any(
            key and key[0].get(label) == series.label(label) and one.since >= series.sampled_at for key, one in refused
        )

    def __bool__(self) -> bool:
        return bool(self._count)

    def might_match(self, selector: Selector, now: int, limits: Limits, *, last_live: int, in_window: bool) -> bool:
        """last_live is when a live match was last heard. in_window says that series that have ended matter too."""
        for key in (selector.key, None):
            for series, refusal in self._by_metric.get(key, {}).items():
                if refusal.evicted_until is not None and not in_window:
                    continue
                values = (
                    (one, series[0].get(one.key) or series[1].get(one.key)) for one in selector.matchers if series
                )
                if all(matcher.admits(value) for matcher, value in values) and (
                    self._stands(key, series, refusal, now, limits, last_live)
                    or (in_window and refusal.is_in_window(now, limits))
                ):
                    return True
        return False

    def sweep(self, now: int, limits: Limits) -> Iterator[None]:
        for key, refused in list(self._by_metric.items()):
            for series in [
                series
                for series, refusal in refused.items()
                if not self._stands(key, series, refusal, now, limits, now - DORMANT_FOR)
                and not refusal.is_in_window(now, limits)
            ]:
                del refused[series]
                self._count -= 1
            if not refused:
                del self._by_metric[key]
            yield

    def _stands(
        self,
        key: MetricKey | None,
        series: _Key,
        refusal: _Refusal,
        now: int,
        limits: Limits,
        last_live: int,
    ) -> bool:
        """For as long as the series would have been live or held."""
        if refusal.evicted_until is not None:
            return now < refusal.evicted_until
        source = refusal.source
        match source.health(now, limits):
            case Health.GONE:
                return now <= source.taken_over_by(limits)
            case Health.SILENT:
                return last_live - source.heard <= source.leaves_after(limits)
        if series and series[0].get("UUID") and source.healthy_at > refusal.at:  # If its row is missing, it is held.
            return not self._is_reported_otherwise(key, series[0].get("UUID"), refusal)
        return source.healthy_at - max(refusal.at, source.steady_since()) <= source.leaves_after(limits)

    def _is_reported_otherwise(self, key: MetricKey | None, uuid: str, refusal: _Refusal) -> bool:
        stored = (family.series.values() for metric, family in refusal.source.families.items() if metric.key == key)
        if any(one.times and one.heard > refusal.at and one.label("UUID") == uuid for some in stored for one in some):
            return True
        refused = ((series, one) for series, one in self._by_metric[key].items() if one.was_reported)
        return any(one.at > refusal.at and (not series or series[0].get("UUID") == uuid) for series, one in refused)
