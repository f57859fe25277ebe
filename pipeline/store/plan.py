"""Maps each row of a layout to its series. The plan is memoized on the layout, so a steady scrape needs no lookup."""

from collections import Counter
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.data.batch import Chunk, IntColumn, Rows
from pipeline.data.layout import Descriptor, MetricType
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.gocompat.floats import plain_float_text
from pipeline.store.identity import SourceResolver, SourceRows, identify, is_label
from pipeline.store.kinds import Role, SeriesKind, kinds_of, quantile_kind, up_name_for
from pipeline.store.labels import Labels, escaped
from pipeline.store.selector import MetricKey
from pipeline.store.series import Series
from pipeline.store.source import SampleSource, SourceKind
from pipeline.store.store import Store

ROWS_PER_STEP = 400


class _Points(NamedTuple):
    kind: SeriesKind
    scope: Hashable
    rows: Sequence[int]
    labels: Sequence[Labels]

    def only(self, chosen: Sequence[int]) -> "_Points":
        return self._replace(rows=[self.rows[at] for at in chosen], labels=[self.labels[at] for at in chosen])


class SeriesRows(NamedTuple):
    """One step's series, each with its kind and its row. It spans metrics, as many have only one series a page."""

    kinds: Sequence[SeriesKind]
    rows: Rows
    series: Sequence[Series]


@dataclass(slots=True)
class _Run:
    """A SeriesRows while it is built."""

    kinds: list[SeriesKind] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)

    def finished(self) -> list[SeriesRows]:
        return [SeriesRows(tuple(self.kinds), Rows(self.rows), tuple(self.series))] if self.rows else []


class DuplicateRows(NamedTuple):
    """Rows that have the same identity, as after `keep_keys`."""

    kind: SeriesKind
    scope: Hashable
    labels: Labels
    rows: list[int]


@dataclass(slots=True)
class SourcePlan:
    source: SampleSource
    up_rows: list[int]
    data_rows: Rows  # These rows show that the source is up, unless they are markers.
    runs: list[SeriesRows] = field(default_factory=list)
    duplicates: list[DuplicateRows] = field(default_factory=list)


@dataclass(slots=True)
class ChunkPlan:
    resource: Labels
    job: str
    moved: frozenset[str] | None
    summaries: list[int] = field(default_factory=list)  # Rows whose quantiles can change without a new layout.
    quantiles: list[list[float]] = field(default_factory=list)
    parts: list[SourcePlan] = field(default_factory=list)
    generation: int = -1  # The SourceGroup's generation, or -1 if the plan must not be memoized.
    rejected: int = 0

    def is_valid_for(self, chunk: Chunk, store: Store) -> bool:
        return (
            self.generation == self.parts[0].source.group.generation
            and self.moved is store.moved_attributes.get(self.job)
            and self.quantiles == _quantiles(chunk, self.summaries)
        )


def identity_of(labels: Labels, scope: Hashable) -> Hashable:
    """Return a series' key within its family. Most need only their labels, which saves a tuple for each."""
    return labels if scope is None else (labels, scope)


def at_row(column: IntColumn, row: int) -> int:
    return column if isinstance(column, int) else column[row]


class Planner:
    def __init__(self, store: Store, chunk: Chunk, repeat_count: int, now: int) -> None:
        """`repeat_count` is how many earlier chunks of the batch had the same series under the same resource."""
        self._store, self._chunk, self._now = store, chunk, now
        resource = store.resource_labels.of_attributes(chunk.layout.resource.attributes)
        origin = identify(resource, chunk.layout.resource.target)
        self._kind, self._repeat_count = origin.kind, repeat_count
        self._plan = ChunkPlan(resource, origin.job, store.moved_attributes.get(origin.job))
        names = [*(self._plan.moved or ())]
        if origin.kind is SourceKind.OWN_TARGET:  # There is no second collector that could have added these.
            names += filter(is_label, resource.names.positions)
        self._moved = {name: value for name in names if (value := resource.get(name))}
        if origin.kind is SourceKind.SIDECAR and self._moved:
            own = {name: value for name, value in resource.items() if name not in self._moved}
            if own.get("host.name") == self._moved.get("pod"):  # It was only an alias of the pod.
                own.pop("host.name", None)
            origin = origin._replace(key=store.resource_labels.of(own))
        self._resolver = SourceResolver(store, origin, resource, now)

    def steps(self) -> Generator[int, None, ChunkPlan]:
        """Build the plan in steps. Each step yields the number of rows that it handled."""
        plan, points = self._plan, []
        for some in self._points():
            points.append(some)
            yield len(some.rows)
        for up, own in _by_target(points):
            yield from self._plan_source(up, own)
        if plan.parts and not (plan.rejected or self._resolver.depends_on_state):
            plan.generation = plan.parts[0].source.group.generation
        return plan

    def _points(self) -> Iterator[_Points]:
        layout, table, stop = self._chunk.layout, self._store.point_labels, 0
        up_names = {up_name_for(metric.descriptor.name) for metric in layout.metrics()}
        for scope, metrics in layout.scopes:
            scope_key = (scope.name, scope.version, scope.attributes) if self._kind is SourceKind.SDK else None
            for descriptor, attributes in metrics:
                kinds = kinds_of(descriptor, escaped(descriptor.name) in up_names, self._kind is SourceKind.SDK)
                for start in range(0, len(attributes), ROWS_PER_STEP):
                    labels = list(map(table.of_attributes, attributes[start : start + ROWS_PER_STEP]))
                    if self._moved:
                        labels = [table.of(self._moved | one.to_dict()) for one in labels]
                    rows = range(stop, stop := stop + len(labels))
                    yield from (_Points(kind, scope_key, rows, labels) for kind in kinds)
                    if descriptor.type == MetricType.SUMMARY:
                        yield from self._quantile_points(descriptor, scope_key, rows, labels)

    def _quantile_points(
        self, metric: Descriptor, scope: Hashable, rows: range, labels: list[Labels]
    ) -> Iterator[_Points]:
        quantiles, table = _quantiles(self._chunk, rows), self._store.point_labels
        self._plan.summaries += rows
        self._plan.quantiles += quantiles
        by_quantile: dict[float, list[int]] = {}
        for at, own in enumerate(quantiles):
            for quantile in own:
                by_quantile.setdefault(quantile, []).append(at)
        for quantile, chosen in by_quantile.items():
            named = [table.of(labels[at].to_dict() | {"quantile": plain_float_text(quantile)}) for at in chosen]
            kind = quantile_kind(metric, quantile, self._kind is SourceKind.SDK)
            yield _Points(kind, scope, [rows[at] for at in chosen], named)

    def _plan_source(self, up: Labels | None, points: list[_Points]) -> Iterator[int]:
        chunk = self._chunk
        ups = (zip(one.rows, one.labels, strict=True) for one in points if one.kind.role is Role.UP)
        up_rows = [row for some in ups for row, labels in some if labels is up]
        data = [one for one in points if one.kind.role in (Role.DATA, Role.QUANTILE)]
        part = SourceRows(
            up,
            all(chunk.values[row] == 1 and not at_row(chunk.flags, row) & NO_RECORDED_VALUE for row in up_rows),
            () if self._kind is SourceKind.SDK else dict.fromkeys(labels for one in data for labels in one.labels),
            dict.fromkeys(one.scope for one in points),
            at_row(chunk.times, up_rows[0]) // 1000 if up_rows else 0,
        )
        source = self._resolver.of(part)
        source.group.scope = source.group.scope or points[0].scope
        plan = SourcePlan(source, up_rows, _rows([one.rows for one in data if one.kind.role is Role.DATA]))
        self._plan.parts.append(plan)
        counts: dict[tuple[MetricKey, Hashable], Counter[Labels]] = {}
        for one in points:
            counts.setdefault((one.kind.key, one.scope), Counter()).update(one.labels)
            yield len(one.rows) // 4
        duplicates: dict[Hashable, DuplicateRows] = {}
        run = _Run()
        for one in points:
            if len(run.rows) + len(one.rows) > ROWS_PER_STEP:
                plan.runs += run.finished()
                run = _Run()
            self._plan_points(source, run, one, counts[one.kind.key, one.scope], duplicates)
            yield 4 * len(one.rows)
        plan.runs += run.finished()
        plan.duplicates = list(duplicates.values())

    def _plan_points(
        self,
        source: SampleSource,
        run: _Run,
        points: _Points,
        counts: Counter[Labels],
        duplicates: dict[Hashable, DuplicateRows],
    ) -> None:
        store, kind, resource = self._store, points.kind, self._plan.resource
        scope = None if points.scope == source.group.scope else points.scope
        scope = (scope, self._repeat_count) if self._repeat_count else scope
        for row, labels in zip(points.rows, points.labels, strict=True):
            if counts[labels] > 1 or (source.duplicates and (kind.key, scope, labels) in source.duplicates):
                key = kind.key, scope, labels
                duplicates.setdefault(key, DuplicateRows(kind, scope, labels, [])).rows.append(row)
                continue
            identity = identity_of(labels, scope)
            series = store.find(source, kind.key, identity) or store.add_series(
                source, kind, identity, labels, resource, self._now
            )
            if series:
                run.kinds.append(kind)
                run.rows.append(row)
                run.series.append(series)
            else:
                self._plan.rejected += 1


def live_series(chunk: Chunk, store: Store) -> set[tuple[str, Labels]]:
    """Return the name and labels of each point that is not a staleness marker."""
    named = ((metric.descriptor.name, point) for metric in chunk.layout.metrics() for point in metric.points)
    return {
        (name, store.point_labels.of_attributes(point))
        for row, (name, point) in enumerate(named)
        if not at_row(chunk.flags, row) & NO_RECORDED_VALUE
    }


def _by_target(points: list[_Points]) -> Iterator[tuple[Labels | None, list[_Points]]]:
    """Split points by their `up`. A chunk usually has one, but a processor may have merged several targets."""
    every = dict.fromkeys(labels for one in points if one.kind.role is Role.UP for labels in one.labels)
    # A federated page has `up` rows of its own. Those have more labels than the target's `up`.
    fewest = min((len(labels.values) for labels in every), default=0)
    ups = {(labels.names, labels.values): labels for labels in every if len(labels.values) == fewest}
    first = next(iter(ups.values()), None)
    if len(ups) < 2:
        yield from [(first, points)] if points else []
        return
    shapes = dict.fromkeys(names for names, _ in ups)
    parts: dict[Labels | None, list[_Points]] = {}
    for one in points:
        chosen: dict[Labels | None, list[int]] = {}
        for at, labels in enumerate(one.labels):
            found = (ups.get((names, tuple(map(labels.get, names.positions)))) for names in shapes)
            chosen.setdefault(next(filter(None, found), first), []).append(at)
        for up, positions in chosen.items():
            parts.setdefault(up, []).append(one.only(positions))
    yield from parts.items()


def _rows(runs: list[Sequence[int]]) -> Rows:
    ranges = [run for run in runs if isinstance(run, range)]
    if len(ranges) == len(runs):
        return Rows.of_runs(dict.fromkeys(ranges))
    return Rows(sorted({row for run in runs for row in run}))


def _quantiles(chunk: Chunk, rows: Sequence[int]) -> list[list[float]]:
    return [list(dict.fromkeys(one for one, _ in chunk.values[row].quantiles if 0 <= one <= 1)) for row in rows]
