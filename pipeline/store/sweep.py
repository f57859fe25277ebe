"""Expires the series and sources that no answer can depend on any more."""

from collections.abc import Container, Hashable, Iterator

from pipeline.store.gpus import gpu_of
from pipeline.store.labels import Labels
from pipeline.store.limits import DORMANT_TTL, SECOND
from pipeline.store.peers import number_of
from pipeline.store.series import Series, SeriesFamily
from pipeline.store.source import Health, SampleSource, SourceGroup
from pipeline.store.state import State, state_of
from pipeline.store.store import Store

_SERIES_PER_STEP = 300
_SERIES_PER_VISIT = 100
_REMOVAL_COST = 5  # In visits to a series.
_MAX_EMPTY_METRICS = 10_000
_EXPORTER_REPLACED_WITHIN = 10  # In rounds.
_GONE_SOURCE_TTL = 600 * SECOND  # Keep a gone source this long, so that a late retry does not revive it.


class Sweep:
    """One expiry pass. It also fills `unreadable`: sources with unreadable series, and the oldest last read."""

    def __init__(self, store: Store, needed: Container[Series], now: int) -> None:
        """`needed` holds the held series that a query depends on."""
        self._store, self._needed, self._now = store, needed, now
        self._is_full = store.is_full and bool(store.rejections)
        self._kept_for_history = 0
        self._changed: set[SourceGroup] = set()
        self.unreadable: dict[SampleSource, int] = {}

    def steps(self) -> Iterator[None]:
        """The caller holds the store's lock for each step. Others may use the store in between."""
        store, done = self._store, 0
        for source in list(store.sources):
            for family in list(source.families.values()):
                identities = list(family.series)
                for start in range(0, len(identities), _SERIES_PER_VISIT):
                    done += self._visit(family, identities[start : start + _SERIES_PER_VISIT])
                    if done >= _SERIES_PER_STEP:
                        done = 0
                        yield
            if source.duplicates:
                known = source.duplicates.items()
                source.duplicates = {key: some for key, some in known if not all(one.is_removed for one in some)}
            if not source.families and not source.is_removed and self._is_source_expired(source):
                store.remove_source(source)
                self._changed.add(source.group)
            if (done := done + 1) >= _SERIES_PER_STEP:
                done = 0
                yield
        store.kept_for_history = self._kept_for_history
        for index in store.indexes:
            yield from index.compact(_SERIES_PER_STEP)
        for group in self._changed:
            group.members = {member: owner for member, owner in group.members.items() if _is_in_use(member, owner)}
            yield
        yield from store.rejections.sweep(self._now, store.limits)
        self._forget_metrics()
        for job in store.jobs.values():
            job.interval = min(filter(None, (source.timeline.interval for source in job.sources)), default=job.interval)
            job.longest_cadence = max(source.timeline.cadence for source in job.sources) or job.longest_cadence

    def _visit(self, family: SeriesFamily, identities: list[Hashable]) -> int:
        done = len(identities)
        for identity in identities:
            series = family.series.get(identity)
            if series and series.number is None:  # Number it while its twins are still here.
                number_of(series)
            if series and series.family is family and self._is_expired(series):
                done += _REMOVAL_COST
                self._store.remove_series(family, identity)
                self._changed.add(family.source.group)
        return done

    def _is_expired(self, series: Series) -> bool:
        state, window = state_of(series, self._now, self._store), series.family.metric.window
        if state is State.LIVE and not series.family.is_delta:
            return False
        age = self._now - series.last_point_at
        if state is State.ENDED:
            until = series.ended_at + window + series.source.cadence
            is_history = until - window + self._store.limits.retention < self._now <= until
            must_leave = self._is_full or (is_history and self._kept_for_history >= self._store.limits.max_series)
            self._kept_for_history += is_history and not must_leave
            if must_leave and self._now <= until and series.times:
                self._record_eviction(series, until)
            # Keep it longer, so that a new exporter's series for the same pod does not look like a new pod.
            if series.source.gone_time > series.source.up_time and gpu_of(series):
                until += _EXPORTER_REPLACED_WITHIN * series.source.cadence
            return must_leave or self._now > until
        if state is State.UNREADABLE and series.times:
            since = self.unreadable.get(series.source, series.seen_at)
            self.unreadable[series.source] = min(since, series.seen_at)
        is_dormant = state is State.LIVE or (state is State.SILENT and series not in self._needed)
        limits = self._store.limits
        limit = max(limits.retention, series.source.max_silence(limits)) if self._is_full else DORMANT_TTL
        is_expired = is_dormant and age > limit
        if is_expired and state is State.SILENT and self._is_full:
            self._record_eviction(series, None)
        return is_expired

    def _record_eviction(self, series: Series, until: int | None) -> None:
        key, series.family.metric.rejected_at = series.family.metric.key, self._now
        self._store.rejections.add(key, series.labels, series.resource, series.source, self._now, until)

    def _is_source_expired(self, source: SampleSource) -> bool:
        store, target = self._store, source.group.target
        if target and store.own_targets[target][0] is not source:  # An instance that has left its target's page.
            return True
        if source.health(self._now, store.limits) not in (Health.GONE, Health.SILENT):
            return False
        return self._now - source.seen_at > (store.limits.retention if self._is_full else _GONE_SOURCE_TTL)

    def _forget_metrics(self) -> None:
        store = self._store
        empty = [key for key, metric in store.metrics.items() if not metric.size]
        if forgotten := set(empty[:-_MAX_EMPTY_METRICS]):
            for key in forgotten:
                store.catalog.remove(store.metrics.pop(key))
            for job in store.jobs.values():
                job.metrics -= forgotten


def _is_in_use(member: Hashable, owner: SampleSource) -> bool:
    return not owner.is_removed and not (isinstance(member, Labels) and member.members is None)
