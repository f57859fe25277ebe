"""Which series each row of a layout belongs to. It is memoized on the layout, so a steady scrape looks nothing up."""

from collections import Counter
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.data.batch import Chunk, IntColumn, Rows
from pipeline.data.layout import Layout, MetricType
from pipeline.data.points import NO_RECORDED_VALUE
from pipeline.store.identity import Part, Sources, is_label, origin_of
from pipeline.store.kinds import Role, SeriesKind, kinds_of, quantile_kind, quantile_text, up_name_beside
from pipeline.store.labels import Labels, escaped
from pipeline.store.selector import MetricKey
from pipeline.store.series import Series
from pipeline.store.source import Kind, Source
from pipeline.store.store import Store

ROWS_PER_STEP = 400


class _Points(NamedTuple):
    kind: SeriesKind
    scope: Hashable
    rows: Sequence[int]
    labels: Sequence[Labels]

    def only(self, chosen: Sequence[int]) -> "_Points":
        return self._replace(rows=[self.rows[at] for at in chosen], labels=[self.labels[at] for at in chosen])


class Run(NamedTuple):
    kind: SeriesKind
    rows: Rows
    series: Sequence[Series]


class Duplicates(NamedTuple):
    """Rows that have one identity, as after `keep_keys`."""

    kind: SeriesKind
    scope: Hashable
    labels: Labels
    rows: list[int]


@dataclass(slots=True)
class SourcePlan:
    source: Source
    up_rows: list[int]
    data_rows: Rows  # Those that show, unless they are markers, that the source is well.
    runs: list[Run] = field(default_factory=list)
    duplicates: list[Duplicates] = field(default_factory=list)


@dataclass(slots=True)
class Plan:
    resource: Labels
    job: str
    moved: frozenset[str] | None
    summaries: list[int] = field(default_factory=list)  # Their quantiles are in the values, not in the layout.
    quantiles: list[list[float]] = field(default_factory=list)
    parts: list[SourcePlan] = field(default_factory=list)
    edition: int = -1  # Of the sources' group; -1 if it serves only once.
    refused: int = 0

    def fits(self, chunk: Chunk, store: Store) -> bool:
        return (
            self.edition == self.parts[0].source.group.edition
            and self.moved is store.moved_attributes.get(self.job)
            and self.quantiles == _quantiles(chunk, self.summaries)
        )


def identity_of(labels: Labels, scope: Hashable) -> Hashable:
    """A series' key in its family. Most need no more than their labels, which saves a tuple for each."""
    return labels if scope is None else (labels, scope)


def at_row(column: IntColumn, row: int) -> int:
    return column if isinstance(column, int) else column[row]


class Planner:
    def __init__(self, store: Store, chunk: Chunk, copy: int, now: int) -> None:
        """copy is above 0 if its batch has had the same series under the same resource."""
        self._store, self._chunk, self._now = store, chunk, now
        resource = store.resource_labels.of_attributes(chunk.layout.resource.attributes)
        origin = origin_of(resource, chunk.layout.resource.target)
        self._kind, self._copy = origin.kind, copy
        self._plan = Plan(resource, origin.job, store.moved_attributes.get(origin.job))
        names = [*(self._plan.moved or ())]
        if origin.kind is Kind.OWN_TARGET:  # No second collector can have added these.
            names += filter(is_label, resource.names.positions)
        self._moved = {name: value for name in names if (value := resource.get(name))}
        if origin.kind is Kind.SIDECAR and self._moved:
            own = {name: value for name, value in resource.items() if name not in self._moved}
            if own.get("host.name") == self._moved.get("pod"):  # It was only an alias.
                own.pop("host.name", None)
            origin = origin._replace(key=store.resource_labels.of(own))
        self._sources = Sources(store, origin, resource, now)

    def steps(self) -> Generator[int, None, Plan]:
        """Yields how many rows it has gone through."""
        plan, points = self._plan, []
        for some in self._points():
            points.append(some)
            yield len(some.rows)
        for up, own in _by_target(points):
            yield from self._plan_source(up, own)
        if plan.parts and not (plan.refused or self._sources.depends_on_state):
            plan.edition = plan.parts[0].source.group.edition
        return plan

    def _points(self) -> Iterator[_Points]:
        layout, table, stop = self._chunk.layout, self._store.point_labels, 0
        up_names = {up_name_beside(metric.descriptor.name) for metric in layout.metrics()}
        for scope, metrics in layout.scopes:
            scope_key = (scope.name, scope.version, scope.attributes) if self._kind is Kind.SDK else None
            for descriptor, attributes in metrics:
                kinds = kinds_of(descriptor, escaped(descriptor.name) in up_names)
                for start in range(0, len(attributes), ROWS_PER_STEP):
                    labels = list(map(table.of_attributes, attributes[start : start + ROWS_PER_STEP]))
                    if self._moved:
                        labels = [table.of(self._moved | one.to_dict()) for one in labels]
                    rows = range(stop, stop := stop + len(labels))
                    yield from (_Points(kind, scope_key, rows, labels) for kind in kinds)
                    if descriptor.type == MetricType.SUMMARY:
                        yield from self._quantile_points(descriptor.name, scope_key, rows, labels)

    def _quantile_points(self, name: str, scope: Hashable, rows: range, labels: list[Labels]) -> Iterator[_Points]:
        quantiles, table = _quantiles(self._chunk, rows), self._store.point_labels
        self._plan.summaries += rows
        self._plan.quantiles += quantiles
        by_quantile: dict[float, list[int]] = {}
        for at, own in enumerate(quantiles):
            for quantile in own:
                by_quantile.setdefault(quantile, []).append(at)
        for quantile, chosen in by_quantile.items():
            named = [table.of(labels[at].to_dict() | {"quantile": quantile_text(quantile)}) for at in chosen]
            yield _Points(quantile_kind(name, quantile), scope, [rows[at] for at in chosen], named)

    def _plan_source(self, up: Labels | None, points: list[_Points]) -> Iterator[int]:
        chunk = self._chunk
        ups = (zip(one.rows, one.labels, strict=True) for one in points if one.kind.role is Role.UP)
        up_rows = [row for some in ups for row, labels in some if labels is up]
        data = [one for one in points if one.kind.role in (Role.DATA, Role.QUANTILE)]
        part = Part(
            up,
            all(chunk.values[row] == 1 and not at_row(chunk.flags, row) & NO_RECORDED_VALUE for row in up_rows),
            () if self._kind is Kind.SDK else dict.fromkeys(labels for one in data for labels in one.labels),
            dict.fromkeys(one.scope for one in points),
            at_row(chunk.times, up_rows[0]) // 1000 if up_rows else 0,
        )
        source = self._sources.of(part)
        source.group.scope = source.group.scope or points[0].scope
        plan = SourcePlan(source, up_rows, _rows([one.rows for one in data if one.kind.role is Role.DATA]))
        self._plan.parts.append(plan)
        counts: dict[tuple[MetricKey, Hashable], Counter[Labels]] = {}
        for one in points:
            counts.setdefault((one.kind.key, one.scope), Counter()).update(one.labels)
            yield len(one.rows) // 4
        duplicates: dict[Hashable, Duplicates] = {}
        for one in points:
            self._plan_points(plan, one, counts[one.kind.key, one.scope], duplicates)
            yield 4 * len(one.rows)
        plan.duplicates = list(duplicates.values())

    def _plan_points(
        self, plan: SourcePlan, points: _Points, counts: Counter[Labels], duplicates: dict[Hashable, Duplicates]
    ) -> None:
        store, source, kind, resource = self._store, plan.source, points.kind, self._plan.resource
        scope = None if points.scope == source.group.scope else points.scope
        scope = (scope, self._copy) if self._copy else scope
        rows, found = [], []
        for row, labels in zip(points.rows, points.labels, strict=True):
            if counts[labels] > 1 or (source.copies and (kind.key, scope, labels) in source.copies):
                duplicates.setdefault((kind.key, scope, labels), Duplicates(kind, scope, labels, [])).rows.append(row)
                continue
            identity = identity_of(labels, scope)
            series = store.find(source, kind.key, identity) or store.add_series(
                source, kind.key, identity, labels, resource, self._now
            )
            if series:
                rows.append(row)
                found.append(series)
            else:
                self._plan.refused += 1
        if found:
            plan.runs.append(Run(kind, Rows(points.rows if len(rows) == len(points.rows) else rows), found))


def live_series(chunk: Chunk, store: Store) -> set[tuple[str, Labels]]:
    """The names and labels of its points that are no markers."""
    layout: Layout = chunk.layout
    named = ((metric.descriptor.name, point) for metric in layout.metrics() for point in metric.points)
    return {
        (name, store.point_labels.of_attributes(point))
        for row, (name, point) in enumerate(named)
        if not at_row(chunk.flags, row) & NO_RECORDED_VALUE
    }


def _by_target(points: list[_Points]) -> Iterator[tuple[Labels | None, list[_Points]]]:
    """A chunk nearly always has one `up`. But a processor may have joined the chunks of several targets."""
    every = dict.fromkeys(labels for one in points if one.kind.role is Role.UP for labels in one.labels)
    # A page may have `up` rows of its own, as federation has. Those have the target's labels and more.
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
    ranges = dict.fromkeys(run for run in runs if isinstance(run, range))
    if all(isinstance(run, range) for run in runs):
        return Rows.of_runs(ranges)
    return Rows(sorted({row for run in runs for row in run}))


def _quantiles(chunk: Chunk, rows: Sequence[int]) -> list[list[float]]:
    return [list(dict.fromkeys(one for one, _ in chunk.values[row].quantiles if 0 <= one <= 1)) for row in rows]
