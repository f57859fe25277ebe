"""Groups a scrape's samples into resources, scopes, metrics and points."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter

from pipeline.data.attributes import NO_ATTRIBUTES, Attributes
from pipeline.data.batch import Rows
from pipeline.data.layout import NUMBER_TYPES, MetricType, Scope
from pipeline.prometheus.lines import MetadataLine
from pipeline.version import __version__
from receivers.prometheus.convert.columns import NO_COMPOUNDS, ValueColumn
from receivers.prometheus.convert.groups import ResourceGroup
from receivers.prometheus.convert.label_sets import BOUND_LABELS, SCOPE_PREFIX, LabelSet, ScopeKey
from receivers.prometheus.convert.metadata import FamilyInfo, MetadataCache, SampleRole, family_descriptor, gauge_info
from receivers.prometheus.convert.metric_family import FamilyBuilder, LabelRun
from receivers.prometheus.convert.native_histograms import NativeForm
from receivers.prometheus.convert.points import CompoundPoint, Member, is_complete_point
from receivers.prometheus.convert.repeated_points import find_repeated
from receivers.prometheus.convert.series import SampleList, ScrapedSeries
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.losses import LossReason, SampleLosses

# Users' rules and dashboards select on the Collector's scope name, so we use it too.
_DEFAULT_SCOPE = Scope(
    "github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver", __version__
)
_NAME, _BOTH_NAMES = attrgetter("name"), attrgetter("name", "original_name")


class LayoutBuilder:
    def __init__(self, job: ScrapeJob, metadata: MetadataCache, stale_samples: range, *, memoize: bool) -> None:
        self._memoize = memoize
        self._job, self._metadata, self._stale_samples = job, metadata, stale_samples
        self._scopes: dict[ScopeKey, dict[str | tuple[str, MetricType], FamilyBuilder]] = {}
        self._added: list[SampleList] = []
        self._target_info: dict[tuple[str, str], list[LabelSet]] = {}
        self._lookups: list[tuple[tuple[str, str], FamilyInfo]] = []
        self._depends_on: set[str] = set()  # The families whose metadata those lookups depend on.
        self._renamed: set[str] = set()  # The families that exist only because a rule renamed samples.
        self._has_late_metadata = False
        self._last_run = LabelRun([], set(), is_plain=True)
        self.losses = SampleLosses()

    def add(self, samples: SampleList, metadata_lines: Sequence[tuple[int, MetadataLine]]) -> None:
        """Add samples and metadata lines in page order. A TYPE line applies to later samples and later scrapes."""
        self._added.append(samples)
        indices, series = samples
        start = 0
        for first_after, line in metadata_lines:
            if (stop := bisect_left(indices, first_after, start)) > start:
                self._add_span(indices[start:stop], series[start:stop])
            self._metadata.add(line)
            self._has_late_metadata |= line.family in self._depends_on
            start = stop
        self._add_span(indices[start:], series[start:])

    def add_native(self, sample: int, series: ScrapedSeries, form: NativeForm) -> None:
        """Add a native histogram. It is a separate metric from a classic histogram of the same name."""
        name, labels, kind = series.name, series.labels, form.kind
        if kind == MetricType.NONE:
            self._count_loss(LossReason.INVALID_HISTOGRAM, sample, name, labels)
            return
        metadata = self._metadata.family_of(name, series.original_name).metadata._replace(type="histogram")
        info = FamilyInfo(name, metadata, kind, SampleRole.VALUE, name)
        family = self._scopes.setdefault(labels.scope_key, {}).setdefault((name, kind), FamilyBuilder(info))
        if labels.key in family.points:
            self._count_loss(LossReason.IDENTICAL_SERIES, sample, name, labels)
        if sample in self._stale_samples:
            buckets = [Member(sample, SampleRole.BOUND, bound) for bound in form.bounds]
            family.put(labels, [Member(sample, SampleRole.VALUE, None), *buckets])
        else:
            family.put(labels, sample)

    def is_stable(self) -> bool:
        """Return False if a TYPE line came after its samples, because the next scrape will group them differently."""
        return not self._has_late_metadata or all(
            self._metadata.family_of(*names) == info for names, info in self._lookups
        )

    def mixed_timestamps(self, times: Mapping[int, int]) -> Iterator[int]:
        """Yield the samples that are skipped because their timestamp differs from their point's first sample."""
        for family in (family for families in self._scopes.values() for family in families.values()):
            for point in family.points.values() if family.has_members else ():
                members = point.members() if isinstance(point, CompoundPoint) else point
                if not isinstance(members, int) and is_complete_point(family.info.type, members):
                    first = times.get(members[0].sample)
                    yield from (member.sample for member in members if times.get(member.sample) != first)

    def groups(self) -> list[ResourceGroup[LabelSet]]:
        self._send_as_gauges([part for families in self._scopes.values() for part in self._orphans(families.values())])
        resources: dict[tuple[str, str], list[ScopeKey]] = {}
        for scope_key in self._scopes:
            resources.setdefault(scope_key[:2], []).append(scope_key)
        return [group for key, scope_keys in resources.items() for group in self._group(key, scope_keys)]

    def _add_span(self, indices: Sequence[int], series: list[ScrapedSeries]) -> None:
        """Add samples that have no metadata line between them."""
        added = self._add_repeated(indices, series) if self._memoize and len(series) > 1 else 0
        self._add_runs(indices[added:], series[added:] if added else series)

    def _add_repeated(self, indices: Sequence[int], series: list[ScrapedSeries]) -> int:
        """The fast path for a new family of compound points that are all alike. Return how many samples it added."""
        first = series[0]
        info, families = (
            self._metadata.family_of(first.name, first.original_name),
            self._scopes.get(first.labels.scope_key),
        )
        if info.type == MetricType.GAUGE or indices[0] in self._stale_samples or (families and info.family in families):
            return 0
        if not (found := find_repeated(indices, series, BOUND_LABELS.get(info.type))):
            return 0
        self._add_runs(indices[: found.size], series[: found.size])
        family = self._scopes.get(first.labels.scope_key, {}).get(info.family)
        return len(series) if family and family.repeat(found.run, found.size) else found.size

    def _add_runs(self, indices: Sequence[int], series: list[ScrapedSeries]) -> None:
        """Add samples in runs that share a name."""
        stop = 0
        for _, group in groupby(series, _BOTH_NAMES if self._job.metric_rules else _NAME):
            run = list(group)
            name, original_name = run[0].name, run[0].original_name
            start, stop = stop, stop + len(run)
            if name == "target_info":
                for sample, one in zip(indices[start:stop], run, strict=True):
                    self._add_target_info(sample, one.labels)
            else:
                self._add_run(name, original_name, indices[start:stop], run)

    def _add_run(self, name: str, original_name: str, indices: Sequence[int], run: list[ScrapedSeries]) -> None:
        info = self._metadata.family_of(name, original_name)
        self._lookups.append(((name, original_name), info))
        self._depends_on.update((name, info.declared_as, info.family))
        if original_name and self._metadata.family_of(name).family != info.family:
            self._renamed.add(info.family)
        for either in (name, original_name) if original_name else ():
            self._depends_on.update((either, self._metadata.family_of(either).declared_as))
        if info.role is SampleRole.VALUE and name == info.family:
            if (labels := [one.labels for one in run]) != self._last_run.labels:
                self._last_run = LabelRun.of(labels)
            families = self._scopes.setdefault(labels[0].scope_key, {})
            family = families.get(name) or families.setdefault(name, FamilyBuilder(info))
            if family.info == info and self._last_run.is_plain and family.extend(indices, self._last_run):
                return
        for sample, one in zip(indices, run, strict=True):
            self._add(sample, name, one.labels, info)

    def _add_target_info(self, sample: int, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            self._target_info.setdefault(labels.scope_key[:2], []).append(labels)

    def _add(self, sample: int, name: str, labels: LabelSet, info: FamilyInfo) -> None:
        families = self._scopes.get(labels.scope_key) or self._scopes.setdefault(labels.scope_key, {})
        if name != info.family and name in families:  # Its family began before the TYPE line that would claim it.
            info = families[name].info
        family = families.get(info.family) or families.setdefault(info.family, FamilyBuilder(info))
        kind = family.info.type
        if kind != info.type and kind in NUMBER_TYPES and name != info.family:  # A gauge or a sum has no parts.
            info = gauge_info(name, info.metadata)
            family, kind = families.setdefault(name, FamilyBuilder(info)), info.type
        elif kind in BOUND_LABELS and info.role is SampleRole.VALUE:  # A plain value is no histogram or summary part.
            family, kind = families.setdefault((info.family, info.type), FamilyBuilder(info)), info.type
        elif kind != info.type:  # The page declares a second TYPE. The first one wins.
            info = info.as_part_of(kind, name)
        own, bound = labels.split_bound(BOUND_LABELS[kind]) if kind in BOUND_LABELS else (labels, None)
        if info.role is SampleRole.BOUND and bound is None:
            self._count_loss(LossReason.INVALID_BOUND, sample, name, labels)
        else:
            family.add(own, Member(sample, info.role, bound))

    def _count_loss(self, reason: LossReason, sample: int, name: str, labels: LabelSet) -> None:
        if sample not in self._stale_samples:
            self.losses.add(reason, name, labels.attributes)

    def _orphans(self, families: Iterable[FamilyBuilder]) -> Iterator[tuple[Member, FamilyInfo]]:
        for family in families:
            if family.has_members:
                orphans = family.take_orphans(self._stale_samples, is_renamed=family.info.family in self._renamed)
                yield from ((member, family.info) for member in orphans)

    def _send_as_gauges(self, parts: list[tuple[Member, FamilyInfo]]) -> None:
        """Send orphaned histogram and summary samples as gauges, each with the name and labels of its line."""
        series = dict(chain.from_iterable(zip(*samples, strict=True) for samples in self._added)) if parts else {}
        for (sample, role, _), whole in parts:
            name, labels = series[sample].name, series[sample].labels
            if role is SampleRole.CREATED:
                self._count_loss(LossReason.UNUSED_CREATED, sample, name, labels)
                continue
            families = self._scopes[labels.scope_key]
            family = families.get(name)
            if family is None or family.info.type not in NUMBER_TYPES:
                family = families.setdefault((name, MetricType.GAUGE), FamilyBuilder(gauge_info(name, whole.metadata)))
            family.add(labels, Member(sample, SampleRole.VALUE, None))

    def _group(self, key: tuple[str, str], scope_keys: list[ScopeKey]) -> Iterator[ResourceGroup[LabelSet]]:
        first_samples: list[Sequence[int]] = []
        compounds: dict[int, CompoundPoint] = {}
        scopes, size, trims_suffixes = [], 0, self._job.trims_suffixes
        for scope_key in scope_keys:
            metrics = []
            for family in self._scopes[scope_key].values():
                if labels := self._points(family, size, first_samples, compounds):
                    size += len(labels)
                    metrics.append((family_descriptor(*family.info[:3], trims_suffixes), labels))
            scopes.append((_scope(scope_key), metrics))
        if size:
            values = ValueColumn(compounds) if compounds else NO_COMPOUNDS
            yield ResourceGroup(self._target_info.get(key, []), scopes, Rows.joined(first_samples), values)

    def _points(
        self, family: FamilyBuilder, row: int, runs: list[Sequence[int]], compounds: dict[int, CompoundPoint]
    ) -> list[LabelSet]:
        """Return the points' labels. Add their first samples to runs, and each compound point to compounds."""
        if not family.has_members:
            runs += family.single_samples()
            return family.labels
        points, first_samples = [], list[int]()
        runs.append(first_samples)
        for labels, members in zip(family.labels, family.points.values(), strict=True):
            if isinstance(members, int):
                first_samples.append(members)
            elif isinstance(members, CompoundPoint):
                compounds[row + len(first_samples)] = members
                first_samples.append(members.samples[0])
            elif members:
                name, _, kind = family.info[:3]
                compounds[row + len(first_samples)] = CompoundPoint(name, kind, members, self._stale_samples)
                first_samples.append(members[0].sample)
            else:
                continue
            points.append(labels)
        return points


def _scope(scope_key: ScopeKey) -> Scope:
    labels = {name.removeprefix(SCOPE_PREFIX): value for name, value in scope_key[2]}
    if not labels:
        return _DEFAULT_SCOPE
    name, version, schema_url = labels.pop("name", ""), labels.pop("version", ""), labels.pop("schema_url", "")
    return Scope(name, version, Attributes(labels) if labels else NO_ATTRIBUTES, 0, schema_url)
