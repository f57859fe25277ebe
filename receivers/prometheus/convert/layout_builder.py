"""Sorts a scrape's samples into resources, scopes, metrics and points."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import cast

from pipeline.data.attributes import Attributes
from pipeline.data.layout import NUMBER_TYPES, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.prometheus.lines import MetadataLine
from pipeline.version import __version__
from receivers.prometheus.convert.chunk_template import ChunkTemplate
from receivers.prometheus.convert.metadata import FamilyInfo, MetadataCache, SampleRole, family_descriptor, gauge_route
from receivers.prometheus.convert.metric_family import FamilyBuilder
from receivers.prometheus.convert.native_histograms import NativeForm
from receivers.prometheus.convert.points import CompoundPoint, Member, makes_a_point
from receivers.prometheus.convert.series import SCOPE_PREFIX, LabelSet, SampleList, ScopeKey, ScrapedSeries
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.losses import LossReason, SampleLosses
from receivers.prometheus.relabel import Labels
from receivers.prometheus.target import Target

# Rules and dashboards select on the Collector's name for it.
_DEFAULT_SCOPE = Scope(
    "github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver", __version__
)
_BOUND_LABELS = {MetricType.HISTOGRAM: "le", MetricType.SUMMARY: "quantile"}
_NAMES = attrgetter("name", "original_name")


class LayoutBuilder:
    def __init__(self, job: ScrapeJob, target: Target, metadata_cache: MetadataCache, stale_samples: range) -> None:
        self._job, self._target, self._metadata_cache, self._stale_samples = job, target, metadata_cache, stale_samples
        self._scopes: dict[ScopeKey, dict[str | tuple[str, MetricType], FamilyBuilder]] = {}
        self._added: list[SampleList] = []
        self._target_info: dict[tuple[str, str], Labels] = {}
        self._routes: list[tuple[tuple[str, str], FamilyInfo]] = []
        self._routed_by: set[str] = set()  # The families whose notes those routes go by.
        self._renamed: set[str] = set()  # The families that only a rule's new names have made.
        self._has_late_note = False
        self._last_labels: list[LabelSet] = []
        self._last_points: tuple[Attributes, ...] = ()
        self.losses = SampleLosses()

    def add(self, samples: SampleList, notes: Sequence[tuple[int, MetadataLine]]) -> None:
        """A TYPE line holds from its place on, and then for the next scrapes."""
        self._added.append(samples)
        numbers, series = samples
        start = 0
        for first_after, note in notes:
            if (stop := bisect_left(numbers, first_after, start)) > start:
                self._add_stretch(numbers[start:stop], series[start:stop])
            self._metadata_cache.note(note)
            self._has_late_note |= note.family in self._routed_by
            start = stop
        self._add_stretch(numbers[start:], series[start:])

    def add_native(self, sample: int, series: ScrapedSeries, form: NativeForm) -> None:
        """Each kind is a metric of its own, beside any classic histogram of its name."""
        name, labels, kind = series.name, series.labels, form.kind
        if kind == MetricType.NONE:
            self._lose(LossReason.INVALID_HISTOGRAM, sample, name, labels)
            return
        metadata = self._metadata_cache.route(name, series.original_name).metadata._replace(type="histogram")
        route = FamilyInfo(name, metadata, kind, SampleRole.VALUE, name)
        family = self._scopes.setdefault(labels.scope_key, {}).setdefault((name, kind), FamilyBuilder(route))
        if labels.key in family.points:
            self._lose(LossReason.IDENTICAL_SERIES, sample, name, labels)
        if sample in self._stale_samples:
            buckets = [Member(sample, SampleRole.BOUND, bound) for bound in form.bounds]
            family.put(labels, [Member(sample, SampleRole.VALUE, None), *buckets])
        else:
            family.put(labels, sample)

    def is_settled(self) -> bool:
        """False if a TYPE line came after its samples, so that the next scrape will sort them otherwise."""
        return not self._has_late_note or all(
            self._metadata_cache.route(*names) == route for names, route in self._routes
        )

    def out_of_step(self, times: Mapping[int, int]) -> Iterator[int]:
        """The samples that are skipped since their point began with another timestamp."""
        for family in (family for families in self._scopes.values() for family in families.values()):
            for members in family.points.values():
                if not isinstance(members, int) and makes_a_point(family.route.type, members):
                    first = times.get(members[0].sample)
                    yield from (member.sample for member in members if times.get(member.sample) != first)

    def templates(self, earlier: Sequence[ChunkTemplate]) -> list[ChunkTemplate]:
        """A layout that equals an earlier one is that one, with all that it remembers."""
        self._send_as_gauges(
            [part for families in self._scopes.values() for part in self._loose_parts(families.values())]
        )
        resources: dict[tuple[str, str], list[ScopeKey]] = {}
        for scope_key in self._scopes:
            resources.setdefault(scope_key[:2], []).append(scope_key)
        known = {template.layout.resource: template.layout for template in earlier}
        return [template for key, scopes in resources.items() for template in self._template(key, scopes, known)]

    def _add_stretch(self, numbers: Sequence[int], series: list[ScrapedSeries]) -> None:
        """Samples with no note between them. Most are one more number of the metric before."""
        stop = 0
        for (name, original_name), group in groupby(series, _NAMES):
            run = list(group)
            start, stop = stop, stop + len(run)
            if name == "target_info":
                for sample, one in zip(numbers[start:stop], run, strict=True):
                    self._note_target_info(sample, one.labels)
            else:
                self._add_run(name, original_name, numbers[start:stop], run)

    def _add_run(self, name: str, original_name: str, numbers: Sequence[int], run: list[ScrapedSeries]) -> None:
        route = self._metadata_cache.route(name, original_name)
        self._routes.append(((name, original_name), route))
        self._routed_by.update((name, route.declared_as, route.family))
        if original_name and self._metadata_cache.route(name).family != route.family:
            self._renamed.add(route.family)
        for either in (name, original_name) if original_name else ():
            self._routed_by.update((either, self._metadata_cache.route(either).declared_as))
        if route.role is SampleRole.VALUE and name == route.family:
            families = self._scopes.setdefault(scope_key := run[0].labels.scope_key, {})
            family = families.get(name) or families.setdefault(name, FamilyBuilder(route))
            if family.route == route and family.extend(scope_key, numbers, run):
                return
        for sample, one in zip(numbers, run, strict=True):
            self._add(sample, name, one.labels, route)

    def _note_target_info(self, sample: int, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            own = {name: value for name, value in labels.to_dict().items() if name not in ("job", "instance")}
            self._target_info.setdefault(labels.scope_key[:2], {}).update(own)

    def _add(self, sample: int, name: str, labels: LabelSet, route: FamilyInfo) -> None:
        families = self._scopes.get(labels.scope_key) or self._scopes.setdefault(labels.scope_key, {})
        if name != route.family and name in families:  # It began before the TYPE line that would claim it.
            route = families[name].route
        family = families.get(route.family) or families.setdefault(route.family, FamilyBuilder(route))
        kind = family.route.type
        if kind != route.type and kind in NUMBER_TYPES and name != route.family:  # It is no part of a gauge or a sum.
            route = gauge_route(name, route.metadata)
            family, kind = families.setdefault(name, FamilyBuilder(route)), route.type
        elif kind in _BOUND_LABELS and route.role is SampleRole.VALUE:  # Nor is a gauge or a sum a part of these.
            family, kind = families.setdefault((route.family, route.type), FamilyBuilder(route)), route.type
        elif kind != route.type:  # Its TYPE changed further down the page, and the first holds.
            route = route.within(kind, name)
        own, bound = labels.apart_from(_BOUND_LABELS[kind]) if kind in _BOUND_LABELS else (labels, None)
        if route.role is SampleRole.BOUND and bound is None:
            self._lose(LossReason.INVALID_BOUND, sample, name, labels)
        else:
            family.add(own, Member(sample, route.role, bound))

    def _lose(self, reason: LossReason, sample: int, name: str, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            self.losses.add(reason, name, labels.attributes)

    def _loose_parts(self, families: Iterable[FamilyBuilder]) -> Iterator[tuple[Member, FamilyInfo]]:
        for family in families:
            if family.has_members:
                loose = family.take_loose_parts(self._stale_samples, is_renamed=family.route.family in self._renamed)
                yield from ((member, family.route) for member in loose)

    def _send_as_gauges(self, parts: list[tuple[Member, FamilyInfo]]) -> None:
        """Each has the name and the labels of its line."""
        series = dict(chain.from_iterable(zip(*samples, strict=True) for samples in self._added)) if parts else {}
        for (sample, role, _), whole in parts:
            name, labels = series[sample].name, series[sample].labels
            if role is SampleRole.CREATED:
                self._lose(LossReason.UNUSED_CREATED, sample, name, labels)
                continue
            families = self._scopes[labels.scope_key]
            family = families.get(name)
            if family is None or family.route.type not in NUMBER_TYPES:
                family = families.setdefault((name, MetricType.GAUGE), FamilyBuilder(gauge_route(name, whole.metadata)))
            family.add(labels, Member(sample, SampleRole.VALUE, None))

    def _template(
        self, key: tuple[str, str], scopes: list[ScopeKey], known: dict[Resource, Layout]
    ) -> Iterator[ChunkTemplate]:
        attributes = Attributes({**self._target.resource_attributes(*key), **self._target_info.get(key, {})})
        resource = Resource(attributes, target=self._target.key)
        earlier = known.get(resource)
        unchanged = {metric.descriptor: metric for metric in earlier.metrics()} if earlier else {}
        first_samples: list[int] = []
        compounds: dict[int, tuple[str, MetricType, CompoundPoint]] = {}
        scope_layouts = []
        for scope_key in scopes:
            metrics = []
            for family in self._scopes[scope_key].values():
                if points := self._points(family, first_samples, compounds):
                    name, metadata, kind = family.route[:3]
                    metric = MetricLayout(family_descriptor(name, metadata, kind, self._job.trims_suffixes), points)
                    before = unchanged.get(metric.descriptor)
                    metrics.append(before if before and before == metric else metric)
            scope_layouts.append(ScopeLayout(_scope(scope_key), tuple(metrics)))
        if first_samples:
            layout = Layout(earlier.resource if earlier else resource, tuple(scope_layouts))
            yield ChunkTemplate(
                earlier if earlier and earlier.same_as(layout) else layout,
                first_samples,
                compounds,
                self._stale_samples,
            )

    def _points(
        self,
        family: FamilyBuilder,
        first_samples: list[int],
        compounds: dict[int, tuple[str, MetricType, CompoundPoint]],
    ) -> tuple[Attributes, ...]:
        """Adds each point's row to first_samples, and to recipes unless it is just one sample."""
        if not family.has_members:
            first_samples += cast("Iterable[int]", family.points.values())
            if family.labels != self._last_labels:  # Neighbours often have the same.
                self._last_labels, self._last_points = family.labels, tuple([one.attributes for one in family.labels])
            return self._last_points
        points = []
        for labels, members in zip(family.labels, family.points.values(), strict=True):
            if isinstance(members, int):
                first_samples.append(members)
            elif members:
                compound = CompoundPoint(family.route.type, members, self._stale_samples)
                compounds[len(first_samples)] = family.route.family, family.route.type, compound
                first_samples.append(members[0].sample)
            else:
                continue
            points.append(labels.attributes)
        return tuple(points)


def _scope(scope_key: ScopeKey) -> Scope:
    labels = {name.removeprefix(SCOPE_PREFIX): value for name, value in scope_key[2]}
    if not labels:
        return _DEFAULT_SCOPE
    name, version, schema_url = (labels.pop(key, "") for key in ("name", "version", "schema_url"))
    return Scope(name, version, Attributes(labels), schema_url=schema_url)
