"""Sorts a scrape's samples into resources, scopes, metrics and points."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter, countOf
from typing import cast

from pipeline.data.attributes import Attributes
from pipeline.data.layout import Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from pipeline.exposition.lines import Note
from pipeline.version import __version__
from receivers.prometheus.blocks import Block
from receivers.prometheus.families import Catalogue, Role, Route, describe
from receivers.prometheus.job import Job
from receivers.prometheus.points import Member, Recipe
from receivers.prometheus.relabel import Labels
from receivers.prometheus.series import SCOPE_PREFIX, LabelSet, Place, Samples, Series
from receivers.prometheus.target import Target

# Rules and dashboards select on the Collector's name for it.
_DEFAULT_SCOPE = Scope(
    "github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver", __version__
)
_BOUND_LABELS = {MetricType.HISTOGRAM: "le", MetricType.SUMMARY: "quantile"}
_NAME, _LABELS, _KEY, _PLACE = map(attrgetter, ("name", "labels", "key", "place"))


class _Family:
    __slots__ = ("has_members", "labels", "points", "route")

    def __init__(self, route: Route) -> None:
        self.route = route
        # By label key. A gauge or a sum of one sample is just that sample's number, as is a live native histogram.
        self.points: dict[bytes, int | list[Member]] = {}
        self.labels: list[LabelSet] = []  # Of each point.
        self.has_members = False

    def put(self, labels: LabelSet, members: int | list[Member]) -> None:
        if labels.key not in self.points:
            self.labels.append(labels)
        self.points[labels.key] = members
        self.has_members |= not isinstance(members, int)

    def extend(self, place: Place, numbers: Sequence[int], series: list[Series]) -> bool:
        """Makes a point of each sample, or else does nothing: if one is of another place, or of a point there is."""
        labels = list(map(_LABELS, series))
        added = dict(zip(map(_KEY, labels), numbers, strict=True))
        is_plain = len(added) == len(labels) == countOf(map(_PLACE, labels), place)
        if not is_plain or (self.points and not added.keys().isdisjoint(self.points.keys())):
            return False
        self.points.update(added)
        self.labels += labels
        return True


class Arrangement:
    def __init__(self, job: Job, target: Target, catalogue: Catalogue, stale_samples: range) -> None:
        self._job, self._target, self._catalogue, self._stale_samples = job, target, catalogue, stale_samples
        self._places: dict[Place, dict[str | tuple[str, str], _Family]] = {}
        self._target_info: dict[tuple[str, str], Labels] = {}
        self._routes: list[tuple[str, Route]] = []
        self._routed_by: set[str] = set()  # The families whose notes those routes go by.
        self._has_late_note = False
        self._last_labels: list[LabelSet] = []
        self._last_points: tuple[Attributes, ...] = ()
        self.warnings: set[str] = set()

    def add(self, samples: Samples, notes: Sequence[tuple[int, Note]]) -> None:
        """A TYPE line holds from its place on, and then for the next scrapes."""
        numbers, series = samples
        start = 0
        for first_after, note in notes:
            if (stop := bisect_left(numbers, first_after, start)) > start:
                self._add_stretch(numbers[start:stop], series[start:stop])
            self._catalogue.note(note)
            self._has_late_note |= note.family in self._routed_by
            start = stop
        self._add_stretch(numbers[start:], series[start:])

    def add_native(self, sample: int, name: str, labels: LabelSet, kind: MetricType) -> None:
        """It is a metric of its own, beside any classic histogram of its name."""
        if kind == MetricType.NONE:
            self.warnings.add(f"{name}: a point is dropped because its count does not fit its buckets or its sum")
            return
        route = Route(name, self._catalogue.route(name).metadata._replace(type="histogram"), kind, Role.VALUE, name)
        family = self._places.setdefault(labels.place, {}).setdefault((name, "native"), _Family(route))
        is_stale = sample in self._stale_samples
        if family.route.type == kind:
            family.put(labels, [Member(sample, Role.VALUE, None)] if is_stale else sample)
        elif not is_stale:  # A fault of the Collector's that is kept for the same output.
            self.warnings.add(f"{name} has both exponential and custom buckets; only the first kind is used")

    def is_settled(self) -> bool:
        """False if a TYPE line came after its samples, so that the next scrape will sort them otherwise."""
        return not self._has_late_note or all(self._catalogue.route(name) == route for name, route in self._routes)

    def out_of_step(self, times: Mapping[int, int]) -> Iterator[int]:
        """The samples that are skipped since their point began with another timestamp."""
        for family in (family for families in self._places.values() for family in families.values()):
            for members in family.points.values():
                if not isinstance(members, int):
                    first = times.get(members[0].sample)
                    yield from (member.sample for member in members if times.get(member.sample) != first)

    def blocks(self, earlier: Sequence[Block]) -> list[Block]:
        """A layout that equals an earlier one is that one, with all that it remembers."""
        resources: dict[tuple[str, str], list[Place]] = {}
        for place in self._places:
            resources.setdefault(place[:2], []).append(place)
        known = {block.layout.resource: block.layout for block in earlier}
        return [block for key, places in resources.items() for block in self._block(key, places, known)]

    def _add_stretch(self, numbers: Sequence[int], series: list[Series]) -> None:
        """Samples with no note between them. Most are one more number of the metric before."""
        stop = 0
        for name, group in groupby(series, _NAME):
            run = list(group)
            start, stop = stop, stop + len(run)
            if name == "target_info":
                for sample, one in zip(numbers[start:stop], run, strict=True):
                    self._note_target_info(sample, one.labels)
            else:
                self._add_run(name, numbers[start:stop], run)

    def _add_run(self, name: str, numbers: Sequence[int], run: list[Series]) -> None:
        route = self._catalogue.route(name)
        self._routes.append((name, route))
        self._routed_by.update((name, route.declared_as))
        if route.role is Role.VALUE and name == route.family:
            families = self._places.setdefault(place := run[0].labels.place, {})
            family = families.get(name) or families.setdefault(name, _Family(route))
            if family.route == route and family.extend(place, numbers, run):
                return
        for sample, one in zip(numbers, run, strict=True):
            if route.type == MetricType.HISTOGRAM and name == route.family and sample in self._stale_samples:
                # A marker does not tell which kind of buckets its histogram had.
                self.add_native(sample, name, one.labels, MetricType.EXPONENTIAL_HISTOGRAM)
            else:
                self._add(sample, name, one.labels, route)

    def _note_target_info(self, sample: int, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            own = {name: value for name, value in labels.to_dict().items() if name not in ("job", "instance")}
            self._target_info.setdefault(labels.place[:2], {}).update(own)

    def _add(self, sample: int, name: str, labels: LabelSet, route: Route) -> None:
        families = self._places.get(labels.place) or self._places.setdefault(labels.place, {})
        if name != route.family and name in families:  # It began before the TYPE line that would claim it.
            route = families[name].route
        family = families.get(route.family)
        if family is None or (name != route.family and self._displaces(name, route, family.route)):
            family = families[route.family] = _Family(route)
        kind = family.route.type
        if kind != route.type:  # Its TYPE changed further down the page, and the first holds.
            route = route.within(kind, name)
        if route.role is Role.VALUE and labels.key not in family.points:
            family.put(labels, sample)
            return
        labels, bound = labels.apart_from(_BOUND_LABELS[kind]) if kind in _BOUND_LABELS else (labels, None)
        if route.role is Role.BOUND and bound is None:
            self.warnings.add(
                f"{name}: a sample is skipped because its {_BOUND_LABELS[kind]} is missing or not a number"
            )
        members = family.points.get(labels.key, [])
        members = [Member(members, Role.VALUE, None)] if isinstance(members, int) else members
        members.append(Member(sample, route.role, bound))
        family.put(labels, members)

    def _displaces(self, name: str, route: Route, held: Route) -> bool:
        """A fault of the Collector's that is kept for the same output, but not in silence."""
        is_gauge = held.type == MetricType.GAUGE and held.metadata.type != "gaugehistogram"
        if not is_gauge and route.declared_as == held.declared_as:
            return False
        self.warnings.add(f"{name} has no TYPE line of its own, so it takes the place of {held.family}")
        return True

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
        self, family: _Family, first_samples: list[int], recipes: dict[int, tuple[str, MetricType, Recipe]]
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
            elif (recipe := Recipe(family.route.type, members, self._stale_samples)).is_complete:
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
