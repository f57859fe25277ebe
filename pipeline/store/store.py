"""The store's tables of metrics, sources and series, and the lookup of series by selector."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from operator import attrgetter
from weakref import WeakValueDictionary

from pipeline.promql.matcher import Matcher
from pipeline.store.catalog import Catalog
from pipeline.store.history import History
from pipeline.store.index import LabelIndex
from pipeline.store.kinds import SeriesKind
from pipeline.store.labels import Labels, PointLabels, ResourceLabels
from pipeline.store.limits import Limits
from pipeline.store.naming import ShownLabels
from pipeline.store.peers import Peers, job_of, may_have_twins, number_of
from pipeline.store.rejections import Rejections
from pipeline.store.selector import MetricKey, Selector
from pipeline.store.series import Series, SeriesFamily, StoredMetric
from pipeline.store.source import SampleSource, SourceGroup, SourceJob
from pipeline.store.warm_up import WarmUp

_FEW_SERIES = 200  # Up to this many, a scan is faster than the index.
_PATTERN_COST = 10  # The cost of one regex match, in index steps.
_INDEX_ADVANTAGE = 4  # The cost of scanning one series, in index steps.


class _FairLock:
    """A lock that takes turns. With a plain lock, a busy writer would reacquire it at once and starve readers."""

    def __init__(self) -> None:
        self._next, self._inside = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._inside.acquire()

    def __exit__(self, *_: object) -> None:
        self._inside.release()


class Store:
    """One thread writes, and others may read. All hold `lock`, and the writer releases it between small steps."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.lock = _FairLock()
        self.size = 0
        self.kept_for_history = 0  # Ended series that only a trigger's long range keeps. They take no room.
        self.metrics: dict[MetricKey, StoredMetric] = {}
        self.catalog = Catalog(self.metrics)
        self.history = History(limits, self.metrics, self.catalog)
        self.shown_labels = ShownLabels()
        self._peers = WeakValueDictionary[tuple[str, str], Peers]()  # By job and instance.
        self.has_duplicate_targets = False  # Whether one target has arrived by two routes, such as scrape and OTLP.
        self._by_instance = Counter[Hashable]()
        self.jobs: dict[str, SourceJob] = {}
        self.groups: dict[Hashable, SourceGroup] = {}
        self.sources: dict[SampleSource, None] = {}
        self.overlap = 0, 0  # The Unix times between which the last reload replaced targets, and both may show.
        self.own_targets: dict[
            int, list[SampleSource]
        ] = {}  # By target key. A page may name further jobs and instances.
        # Sources that have been down since the store started, so that their series are unknown.
        self.never_read: set[SampleSource] = set()
        self.warm_up = WarmUp(limits)
        self.rejections = Rejections()
        self.point_labels, self.resource_labels = PointLabels(), ResourceLabels()
        self.resource_index = LabelIndex(attrgetter("resource"))
        self.indexes = LabelIndex(attrgetter("labels")), self.resource_index
        # By job, the attributes that a processor moved from points to resources. They still distinguish series.
        self.moved_attributes: dict[str, frozenset[str]] = {}

    @property
    def is_full(self) -> bool:
        return self.size - self.kept_for_history >= self.limits.max_series

    def set_limits(self, limits: Limits, now: int) -> None:
        self.limits = self.warm_up.limits = limits
        self.history.set_limits(limits, now)

    def select(self, selector: Selector, admits: Callable[[Matcher, str], bool] = Matcher.admits) -> list[Series]:
        """Return the matching series, in any state. A frequent caller may pass a memoized `admits`."""
        metric = self.metrics.get(selector.key)
        if metric is None:
            return []
        found = self.candidates(metric, selector.matchers, admits)
        for matcher in sorted(selector.matchers, key=lambda matcher: matcher.regex is not None):
            if _may_name_namespace(matcher, metric):
                found = [series for series in found if _admits_job(matcher, series, admits)]
                continue
            values = [series.label(matcher.key) for series in found]
            wanted = {value for value in set(values) if admits(matcher, value)}
            found = [series for series, value in zip(found, values, strict=True) if value in wanted]
        return found

    def with_label(self, metric: StoredMetric, name: str, *values: str) -> list[Series]:
        """Return the metric's series whose label has one of the values, on the point or on the resource."""
        wanted = set(values)
        found = {
            one: None for index in self.indexes for one in index.members(name, values) if one.family.metric is metric
        }
        return [one for one in found if not one.is_removed and one.label(name) in wanted]

    def values_for(self, matcher: Matcher, admits: Callable[[Matcher, str], bool]) -> Collection[str]:
        """Return the stored label values that a positive matcher accepts."""
        if matcher.regex is None:
            return (matcher.text,)
        known = (index.values(matcher.key, matcher.regex.prefix()) for index in self.indexes)
        return {value for values in known for value in values if admits(matcher, value)}

    def candidates(
        self, metric: StoredMetric, matchers: Iterable[Matcher], admits: Callable[[Matcher, str], bool]
    ) -> list[Series]:
        """Return series that include all matches. They come from the index if that is cheaper than a scan."""
        positive = (one for one in matchers if one.is_positive and not _may_name_namespace(one, metric))
        best = min(positive, key=self._cost, default=None) if metric.size > _FEW_SERIES else None
        if best and self._cost(best) < _INDEX_ADVANTAGE * metric.size:
            return self.with_label(metric, best.key, *self.values_for(best, admits))
        return list(metric.series())

    def _cost(self, matcher: Matcher) -> float:
        """Estimate how many index steps the matcher takes."""
        if matcher.regex:
            return _PATTERN_COST * sum(len(index.values(matcher.key, matcher.regex.prefix())) for index in self.indexes)
        sets = ((len(index.label_sets(matcher.key, matcher.text)), index.size) for index in self.indexes)
        return sum(self.size * some / every for some, every in sets if some)

    def add_source(self, group: SourceGroup, job_name: str, resource: Labels, now: int) -> SampleSource:
        job = self.jobs.get(job_name) or self.jobs.setdefault(job_name, SourceJob(job_name))
        source = SampleSource(group, job, resource, now)
        self.groups[group.key], self.sources[source] = group, None
        if not group.sources:
            group.peers = self._peers.setdefault((job_of(resource, group.kind), resource.get("instance")), Peers())
            group.peers.add(group)
        group.sources.add(source)
        job.sources.add(source)
        if len(group.sources) == 1 and group.instance:
            self._by_instance[group.instance] += 1
            self.has_duplicate_targets |= self._by_instance[group.instance] > 1
        if group.target:
            self.own_targets.setdefault(group.target, []).append(source)
        return source

    def set_resource(self, series: Series, resource: Labels) -> None:
        self.resource_index.record_removal(series)
        series.resource = resource
        self.resource_index.add(series)
        series.family.metric.record_labels(series.labels, resource)

    def add_series(
        self, source: SampleSource, kind: SeriesKind, identity: Hashable, labels: Labels, resource: Labels, now: int
    ) -> Series | None:
        """Return None if the store is full."""
        key = kind.key
        if self.is_full:
            if known := self.metrics.get(key):
                known.rejected_at = now
            self.rejections.add(key, labels, resource, source, now)
            return None
        began_at = self.rejections.admit(key, labels, resource, source, now, self.limits) if self.rejections else now
        if (metric := self.metrics.get(key)) is None:
            metric = self.metrics[key] = StoredMetric(key, began_at)
            self.history.add(metric)
        self.catalog.add(metric, kind.naming)
        family = source.families.get(metric)
        if family is None:
            family = source.families[metric] = SeriesFamily(metric, source)
            metric.families[family] = None
            source.job.metrics.add(key)
        series = family.series[identity] = Series(family, kind.naming, labels, resource, now)
        series.began_at = began_at
        family.has_twins |= identity is not labels
        if not may_have_twins(family):
            series.number = 0
        for index in self.indexes:
            index.add(series)
        metric.record_labels(labels, resource)
        metric.size += 1
        self.size += 1
        return series

    def find(self, source: SampleSource, key: MetricKey, identity: Hashable) -> Series | None:
        metric = self.metrics.get(key)
        family = source.families.get(metric) if metric else None
        return family.series.get(identity) if family else None

    def remove_series(self, family: SeriesFamily, identity: Hashable) -> None:
        number_of(family.series[identity])
        series, metric, source = family.series.pop(identity), family.metric, family.source
        series.retire()
        self.shown_labels.record_removal()
        series.is_removed = True
        if source.repeated_times:
            source.repeated_times.pop(series, None)
        for index in self.indexes:
            index.record_removal(series)
        self.size, metric.size, metric.generation = self.size - 1, metric.size - 1, metric.generation + 1
        source.group.generation += 1
        if not family.series:
            del source.families[metric], metric.families[family]

    def remove_source(self, source: SampleSource) -> None:
        """Remove a source that has no series left."""
        group, job = source.group, source.job
        source.is_removed = True
        del self.sources[source]
        self.never_read.discard(source)
        group.sources.remove(source)
        group.generation += 1
        if group.latest is source:
            group.latest = next(iter(group.sources), None)
        if not group.sources:
            del self.groups[group.key]
            group.peers.own_targets.discard(group)
            if left := self._by_instance.pop(group.instance, 1) - 1:
                self._by_instance[group.instance] = left
        if group.target:
            self.own_targets[group.target].remove(source)
            if not self.own_targets[group.target]:
                del self.own_targets[group.target]
        job.sources.remove(source)
        if not job.sources:
            del self.jobs[job.name]
            self.warm_up.forget(job)

    def merge(self, source: SampleSource, into: SampleSource) -> None:
        """Merge two sources that turned out to be parts of one."""
        for metric, family in source.families.items():
            home = into.families.setdefault(metric, family)
            if home is family:
                family.source = into
                continue
            for identity in family.series.keys() & home.series.keys():
                self.remove_series(home, identity)
            for series in family.series.values():
                series.family = home
            home.series |= family.series
            home.has_twins |= family.has_twins
            into.families[metric], metric.families[home] = home, None
            del metric.families[family]
        source.families = {}
        into.duplicates |= source.duplicates
        members = into.group.members
        members.update([(member, into) for member, owner in members.items() if owner is source])
        into.first_seen_at = min(into.first_seen_at, source.first_seen_at)
        into.up_labels = into.up_labels or source.up_labels
        self.warm_up.replace(source, into)
        self.remove_source(source)


def _may_name_namespace(matcher: Matcher, metric: StoredMetric) -> bool:
    return matcher.key == "job" and "service.namespace" in metric.label_names


def _admits_job(matcher: Matcher, series: Series, admits: Callable[[Matcher, str], bool]) -> bool:
    """An SDK's job matches with its namespace, as in Prometheus, and without it."""
    forms = series.label("job"), series.labels.get("job") or job_of(series.resource, series.source.group.kind)
    return (all if matcher.is_negated else any)(admits(matcher, form) for form in forms)
