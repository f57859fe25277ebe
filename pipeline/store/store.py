"""The store: what it holds, how a selector finds its series, and what it lets go of."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from operator import attrgetter

from pipeline.store.index import Index
from pipeline.store.labels import Labels, PointLabels, ResourceLabels
from pipeline.store.limits import Limits
from pipeline.store.rejections import Refusals
from pipeline.store.selector import Matcher, MetricKey, Selector
from pipeline.store.series import Family, Metric, Series, Window
from pipeline.store.source import Group, Job, Source
from pipeline.store.state import State, state_of
from pipeline.store.warm_up import WarmUp

_FEW_SERIES = 200  # Trying this many is quicker than asking the index.
_PATTERN_COST = 10  # In steps through the index, for each value that a pattern is tried on.
_INDEX_ADVANTAGE = 4  # Trying a series costs this many steps through the index.


class _FairLock:
    """A plain lock goes straight back to the thread that has just let go of it, for as long as that has work."""

    def __init__(self) -> None:
        self._next, self._inside = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._inside.acquire()

    def __exit__(self, *_: object) -> None:
        self._inside.release()


class Store:
    """One thread writes, and others may read. All hold `lock`, and a writer lets go of it between small steps."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.lock = _FairLock()
        self.size = 0
        self.metrics: dict[MetricKey, Metric] = {}
        self.has_twins = False  # Whether one job and instance has come by two ways, such as a scrape and OTLP.
        self._by_instance = Counter[Hashable]()
        self.jobs: dict[str, Job] = {}
        self.groups: dict[Hashable, Group] = {}
        self.sources: dict[Source, None] = {}
        self.own_targets: dict[int, list[Source]] = {}  # A page may bring other jobs and instances than its target's.
        # Sources that have failed ever since the store started, so that it never saw their series.
        self.never_read: set[Source] = set()
        self.warm_up = WarmUp(limits)
        self.refusals = Refusals()
        self.point_labels, self.resource_labels = PointLabels(), ResourceLabels()
        self.indexes = Index(attrgetter("labels")), Index(attrgetter("resource"))
        # By job, the attributes that a processor has moved from points to resources. They still tell series apart.
        self.moved_attributes: dict[str, frozenset[str]] = {}

    def set_limits(self, limits: Limits) -> None:
        self.limits = self.warm_up.limits = limits

    def state(self, series: Series, now: int) -> State:
        return state_of(series, now, self)

    def select(self, selector: Selector, admits: Callable[[Matcher, str], bool] = Matcher.admits) -> list[Series]:
        """The series that match, in any state. A caller that asks often may pass a memoized `admits`."""
        metric = self.metrics.get(selector.key)
        if metric is None:
            return []
        found = self._candidates(metric, selector.matchers, admits)
        for matcher in sorted(selector.matchers, key=lambda matcher: matcher.regex is not None):
            values = [series.label(matcher.key) for series in found]
            wanted = {value for value in set(values) if admits(matcher, value)}
            found = [series for series, value in zip(found, values, strict=True) if value in wanted]
        return found

    def windows(self, selector: Selector, start: int, end: int) -> Iterator[tuple[Series, Window]]:
        """Each match that has samples after start and up to end, with those samples."""
        for series in self.select(selector):
            if (window := series.between(start, end)).times:
                yield series, window

    def with_label(self, metric: Metric, name: str, *values: str) -> list[Series]:
        """The metric's series that have one of the values, on the point or on the resource."""
        wanted = set(values)
        found = {
            one: None for index in self.indexes for one in index.members(name, values) if one.family.metric is metric
        }
        return [one for one in found if not one.is_removed and one.label(name) in wanted]

    def values_for(self, matcher: Matcher, admits: Callable[[Matcher, str], bool]) -> Collection[str]:
        """The values that a positive matcher takes, of those that the store has under its label."""
        if matcher.regex is None:
            return (matcher.text,)
        known = (index.values(matcher.key, matcher.regex.prefix()) for index in self.indexes)
        return {value for values in known for value in values if admits(matcher, value)}

    def _candidates(
        self, metric: Metric, matchers: Iterable[Matcher], admits: Callable[[Matcher, str], bool]
    ) -> list[Series]:
        positive = [matcher for matcher in matchers if matcher.is_positive] if metric.size > _FEW_SERIES else []
        if positive:
            best = min(positive, key=self._cost)
            if self._cost(best) < _INDEX_ADVANTAGE * metric.size:
                return self.with_label(metric, best.key, *self.values_for(best, admits))
        return list(metric.series())

    def _cost(self, matcher: Matcher) -> float:
        """Roughly how many steps through the index it takes."""
        if matcher.regex:
            return _PATTERN_COST * sum(len(index.values(matcher.key, matcher.regex.prefix())) for index in self.indexes)
        sets = ((len(index.label_sets(matcher.key, matcher.text)), index.size) for index in self.indexes)
        return sum(self.size * some / every for some, every in sets if some)

    def add_source(self, group: Group, job_name: str, resource: Labels, now: int) -> Source:
        job = self.jobs.get(job_name) or self.jobs.setdefault(job_name, Job(job_name))
        source = Source(group, job, resource, now)
        self.groups[group.key], self.sources[source] = group, None
        group.sources.add(source)
        job.sources.add(source)
        if len(group.sources) == 1 and group.instance:
            self._by_instance[group.instance] += 1
            self.has_twins |= self._by_instance[group.instance] > 1
        if group.target:
            self.own_targets.setdefault(group.target, []).append(source)
        return source

    def set_resource(self, series: Series, resource: Labels) -> None:
        self.indexes[1].note_removal(series)
        series.resource = resource
        self.indexes[1].add(series)
        series.family.metric.note_labels(series.labels, resource)

    def add_series(
        self, source: Source, key: MetricKey, identity: Hashable, labels: Labels, resource: Labels, now: int
    ) -> Series | None:
        """None if there is no room."""
        if self.size >= self.limits.max_series:
            self.refusals.add(key, labels, resource, source, now)
            return None
        born = self.refusals.admit(key, labels, resource, source, now, self.limits) if self.refusals else now
        metric = self.metrics.get(key) or self.metrics.setdefault(key, Metric(key, born))
        family = source.families.get(metric)
        if family is None:
            family = source.families[metric] = Family(metric, source)
            metric.families[family] = None
            source.job.metrics.add(key)
        series = family.series[identity] = Series(family, labels, resource, now)
        series.born = born
        for index in self.indexes:
            index.add(series)
        metric.note_labels(labels, resource)
        metric.size += 1
        self.size += 1
        return series

    def find(self, source: Source, key: MetricKey, identity: Hashable) -> Series | None:
        metric = self.metrics.get(key)
        family = source.families.get(metric) if metric else None
        return family.series.get(identity) if family else None

    def remove_series(self, family: Family, identity: Hashable) -> None:
        series, metric, source = family.series.pop(identity), family.metric, family.source
        series.is_removed = True
        if source.repeated_times:
            source.repeated_times.pop(series, None)
        for index in self.indexes:
            index.note_removal(series)
        self.size, metric.size, metric.edition = self.size - 1, metric.size - 1, metric.edition + 1
        source.group.edition += 1
        if not family.series:
            del source.families[metric], metric.families[family]

    def remove_source(self, source: Source) -> None:
        """It has no series left."""
        group, job = source.group, source.job
        source.is_removed = True
        del self.sources[source]
        self.never_read.discard(source)
        group.sources.remove(source)
        group.edition += 1
        if group.latest is source:
            group.latest = next(iter(group.sources), None)
        if not group.sources:
            del self.groups[group.key]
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

    def merge(self, source: Source, into: Source) -> None:
        """They have turned out to be two parts of one source."""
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
            into.families[metric], metric.families[home] = home, None
            del metric.families[family]
        source.families = {}
        into.copies |= source.copies
        members = into.group.members
        members.update([(member, into) for member, owner in members.items() if owner is source])
        into.first_heard = min(into.first_heard, source.first_heard)
        into.up_labels = into.up_labels or source.up_labels
        self.warm_up.replace(source, into)
        self.remove_source(source)
