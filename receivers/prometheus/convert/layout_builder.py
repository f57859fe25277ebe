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
from receivers.prometheus.convert.chunk_template import Block
from receivers.prometheus.convert.metadata import Catalogue, Role, Route, describe, gauge_route
from receivers.prometheus.convert.metric_family import Family
from receivers.prometheus.convert.native_histograms import NativeForm
from receivers.prometheus.convert.points import Member, Recipe, makes_a_point
from receivers.prometheus.convert.series import SCOPE_PREFIX, LabelSet, Place, Samples, Series
from receivers.prometheus.job import Job
from receivers.prometheus.losses import Losses, Reason
from receivers.prometheus.relabel import Labels
from receivers.prometheus.target import Target

# Rules and dashboards select on the Collector's name for it.
_DEFAULT_SCOPE = Scope(
    "github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver", __version__
)
_BOUND_LABELS = {MetricType.HISTOGRAM: "le", MetricType.SUMMARY: "quantile"}
_NAMES = attrgetter("name", "written_name")


class Arrangement:
    def __init__(self, job: Job, target: Target, catalogue: Catalogue, stale_samples: range) -> None:
        self._job, self._target, self._catalogue, self._stale_samples = job, target, catalogue, stale_samples
        self._places: dict[Place, dict[str | tuple[str, MetricType], Family]] = {}
        self._added: list[Samples] = []
        self._target_info: dict[tuple[str, str], Labels] = {}
        self._routes: list[tuple[tuple[str, str], Route]] = []
        self._routed_by: set[str] = set()  # The families whose notes those routes go by.
        self._renamed: set[str] = set()  # The families that only a rule's new names have made.
        self._has_late_note = False
        self._last_labels: list[LabelSet] = []
        self._last_points: tuple[Attributes, ...] = ()
        self.losses = Losses()

    def add(self, samples: Samples, notes: Sequence[tuple[int, MetadataLine]]) -> None:
        """A TYPE line holds from its place on, and then for the next scrapes."""
        self._added.append(samples)
        numbers, series = samples
        start = 0
        for first_after, note in notes:
            if (stop := bisect_left(numbers, first_after, start)) > start:
                self._add_stretch(numbers[start:stop], series[start:stop])
            self._catalogue.note(note)
            self._has_late_note |= note.family in self._routed_by
            start = stop
        self._add_stretch(numbers[start:], series[start:])

    def add_native(self, sample: int, series: Series, form: NativeForm) -> None:
        """Each kind is a metric of its own, beside any classic histogram of its name."""
        name, labels, kind = series.name, series.labels, form.kind
        if kind == MetricType.NONE:
            self._lose(Reason.INVALID_HISTOGRAM, sample, name, labels)
            return
        metadata = self._catalogue.route(name, series.written_name).metadata._replace(type="histogram")
        route = Route(name, metadata, kind, Role.VALUE, name)
        family = self._places.setdefault(labels.place, {}).setdefault((name, kind), Family(route))
        if labels.key in family.points:
            self._lose(Reason.IDENTICAL_SERIES, sample, name, labels)
        if sample in self._stale_samples:
            buckets = [Member(sample, Role.BOUND, bound) for bound in form.bounds]
            family.put(labels, [Member(sample, Role.VALUE, None), *buckets])
        else:
            family.put(labels, sample)

    def is_settled(self) -> bool:
        """False if a TYPE line came after its samples, so that the next scrape will sort them otherwise."""
        return not self._has_late_note or all(self._catalogue.route(*names) == route for names, route in self._routes)

    def out_of_step(self, times: Mapping[int, int]) -> Iterator[int]:
        """The samples that are skipped since their point began with another timestamp."""
        for family in (family for families in self._places.values() for family in families.values()):
            for members in family.points.values():
                if not isinstance(members, int) and makes_a_point(family.route.type, members):
                    first = times.get(members[0].sample)
                    yield from (member.sample for member in members if times.get(member.sample) != first)

    def blocks(self, earlier: Sequence[Block]) -> list[Block]:
        """A layout that equals an earlier one is that one, with all that it remembers."""
        self._send_as_gauges(
            [part for families in self._places.values() for part in self._loose_parts(families.values())]
        )
        resources: dict[tuple[str, str], list[Place]] = {}
        for place in self._places:
            resources.setdefault(place[:2], []).append(place)
        known = {block.layout.resource: block.layout for block in earlier}
        return [block for key, places in resources.items() for block in self._block(key, places, known)]

    def _add_stretch(self, numbers: Sequence[int], series: list[Series]) -> None:
        """Samples with no note between them. Most are one more number of the metric before."""
        stop = 0
        for (name, written_name), group in groupby(series, _NAMES):
            run = list(group)
            start, stop = stop, stop + len(run)
            if name == "target_info":
                for sample, one in zip(numbers[start:stop], run, strict=True):
                    self._note_target_info(sample, one.labels)
            else:
                self._add_run(name, written_name, numbers[start:stop], run)

    def _add_run(self, name: str, written_name: str, numbers: Sequence[int], run: list[Series]) -> None:
        route = self._catalogue.route(name, written_name)
        self._routes.append(((name, written_name), route))
        self._routed_by.update((name, route.declared_as, route.family))
        if written_name and self._catalogue.route(name).family != route.family:
            self._renamed.add(route.family)
        for either in (name, written_name) if written_name else ():
            self._routed_by.update((either, self._catalogue.route(either).declared_as))
        if route.role is Role.VALUE and name == route.family:
            families = self._places.setdefault(place := run[0].labels.place, {})
            family = families.get(name) or families.setdefault(name, Family(route))
            if family.route == route and family.extend(place, numbers, run):
                return
        for sample, one in zip(numbers, run, strict=True):
            self._add(sample, name, one.labels, route)

    def _note_target_info(self, sample: int, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            own = {name: value for name, value in labels.to_dict().items() if name not in ("job", "instance")}
            self._target_info.setdefault(labels.place[:2], {}).update(own)

    def _add(self, sample: int, name: str, labels: LabelSet, route: Route) -> None:
        families = self._places.get(labels.place) or self._places.setdefault(labels.place, {})
        if name != route.family and name in families:  # It began before the TYPE line that would claim it.
            route = families[name].route
        family = families.get(route.family) or families.setdefault(route.family, Family(route))
        kind = family.route.type
        if kind != route.type and kind in NUMBER_TYPES and name != route.family:  # It is no part of a gauge or a sum.
            route = gauge_route(name, route.metadata)
            family, kind = families.setdefault(name, Family(route)), route.type
        elif kind in _BOUND_LABELS and route.role is Role.VALUE:  # Nor is a gauge or a sum a part of these.
            family, kind = families.setdefault((route.family, route.type), Family(route)), route.type
        elif kind != route.type:  # Its TYPE changed further down the page, and the first holds.
            route = route.within(kind, name)
        own, bound = labels.apart_from(_BOUND_LABELS[kind]) if kind in _BOUND_LABELS else (labels, None)
        if route.role is Role.BOUND and bound is None:
            self._lose(Reason.INVALID_BOUND, sample, name, labels)
        else:
            family.add(own, Member(sample, route.role, bound))

    def _lose(self, reason: Reason, sample: int, name: str, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            self.losses.add(reason, name, labels.attributes)

    def _loose_parts(self, families: Iterable[Family]) -> Iterator[tuple[Member, Route]]:
        for family in families:
            if family.has_members:
                loose = family.take_loose_parts(self._stale_samples, is_renamed=family.route.family in self._renamed)
                yield from ((member, family.route) for member in loose)

    def _send_as_gauges(self, parts: list[tuple[Member, Route]]) -> None:
        """Each has the name and the labels of its line."""
        series = dict(chain.from_iterable(zip(*samples, strict=True) for samples in self._added)) if parts else {}
        for (sample, role, _), whole in parts:
            name, labels = series[sample].name, series[sample].labels
            if role is Role.CREATED:
                self._lose(Reason.UNUSED_CREATED, sample, name, labels)
                continue
            families = self._places[labels.place]
            family = families.get(name)
            if family is None or family.route.type not in NUMBER_TYPES:
                family = families.setdefault((name, MetricType.GAUGE), Family(gauge_route(name, whole.metadata)))
            family.add(labels, Member(sample, Role.VALUE, None))

    def _block(self, key: tuple[str, str], places: list[Place], known: dict[Resource, Layout]) -> Iterator[Block]:
        attributes = Attributes({**self._target.resource_attributes(*key), **self._target_info.get(key, {})})
        resource = Resource(attributes, target=self._target.key)
        earlier = known.get(resource)
        unchanged = {metric.descriptor: metric for metric in earlier.metrics()} if earlier else {}
        first_samples: list[int] = []
        recipes: dict[int, tuple[str, MetricType, Recipe]] = {}
        scopes = []
        for place in places:
            metrics = []
            for family in self._places[place].values():
                if points := self._points(family, first_samples, recipes):
                    name, metadata, kind = family.route[:3]
                    metric = MetricLayout(describe(name, metadata, kind, self._job.trims_suffixes), points)
                    before = unchanged.get(metric.descriptor)
                    metrics.append(before if before and before == metric else metric)
            scopes.append(ScopeLayout(_scope(place), tuple(metrics)))
        if first_samples:
            layout = Layout(earlier.resource if earlier else resource, tuple(scopes))
            yield Block(
                earlier if earlier and earlier.same_as(layout) else layout, first_samples, recipes, self._stale_samples
            )

    def _points(
        self, family: Family, first_samples: list[int], recipes: dict[int, tuple[str, MetricType, Recipe]]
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
                recipe = Recipe(family.route.type, members, self._stale_samples)
                recipes[len(first_samples)] = family.route.family, family.route.type, recipe
                first_samples.append(members[0].sample)
            else:
                continue
            points.append(labels.attributes)
        return tuple(points)


def _scope(place: Place) -> Scope:
    labels = {name.removeprefix(SCOPE_PREFIX): value for name, value in place[2]}
    if not labels:
        return _DEFAULT_SCOPE
    name, version, schema_url = (labels.pop(key, "") for key in ("name", "version", "schema_url"))
    return Scope(name, version, Attributes(labels), schema_url=schema_url)
