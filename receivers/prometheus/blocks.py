"""The samples of one resource, laid out once, and filled with each scrape's numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.data.batch import Chunk, IntColumn, Rows, compact
from pipeline.data.layout import Layout, MetricType
from pipeline.data.points import NO_RECORDED_VALUE, Exemplar, PointValue
from pipeline.data.view import ResourceView
from pipeline.exposition.lines import RawExemplar
from receivers.prometheus.points import Recipe, convert_exemplars

_WITHOUT = "without rows"


class Block:
    """Most rows are one sample each; the others have a recipe."""

    def __init__(
        self,
        layout: Layout,
        first_samples: list[int],
        recipes: dict[int, tuple[str, MetricType, Recipe]],
        stale_samples: range,
    ) -> None:
        self.layout = layout
        self._first_samples = Rows(first_samples)
        self._recipes = recipes
        self._stale_samples = stale_samples

    def fill(
        self,
        samples: Sequence[Any],
        now: int,
        times: Mapping[int, int],
        exemplars: Mapping[int, Sequence[RawExemplar]],
        warnings: set[str],
    ) -> Chunk | None:
        """A sample is a float, or a native histogram's whole point. times has the samples that bring their own."""
        values: Sequence[PointValue] = self._first_samples.pick(samples)
        row_times: IntColumn = (
            compact([times.get(sample, now) for sample in self._first_samples.indices]) if times else now
        )
        found = self._exemplars(exemplars, now, times) if exemplars else {}
        if not self._recipes:
            return Chunk(self.layout, values, row_times, exemplars=found)
        values, start_times, flags, broken = list(values), [0] * len(values), [0] * len(values), []
        for row, (name, kind, planned) in self._recipes.items():
            recipe = self._at_one_time(kind, planned, now, times) if times else planned
            if recipe is not planned:
                warnings.add(
                    f"{name}: samples of one series have different timestamps; only those with the first are used"
                )
            try:
                values[row] = recipe.value(samples)
            except ValueError as error:
                warnings.add(f"{name}: a point is dropped because {error}")
                broken.append(row)
            start_times[row] = recipe.start_time(samples)
            flags[row] = NO_RECORDED_VALUE if recipe.is_stale else 0
        chunk = Chunk(self.layout, values, row_times, compact(start_times), compact(flags), found)
        return _without_rows(chunk, frozenset(broken)) if broken else chunk

    def _at_one_time(self, kind: MetricType, recipe: Recipe, now: int, times: Mapping[int, int]) -> Recipe:
        first = times.get(recipe.members[0].sample, now)
        members = [member for member in recipe.members if times.get(member.sample, now) == first]
        return recipe if len(members) == len(recipe.members) else Recipe(kind, members, self._stale_samples)

    def _exemplars(
        self, written: Mapping[int, Sequence[RawExemplar]], now: int, times: Mapping[int, int]
    ) -> dict[int, tuple[Exemplar, ...]]:
        found = {}
        for row, first in enumerate(self._first_samples.indices):
            _, kind, recipe = self._recipes.get(row, ("", None, None))
            own = [member.sample for member in recipe.members if member.is_usable] if recipe else [first]
            at_its_time = (sample for sample in own if times.get(sample, now) == times.get(first, now))
            present = [one for sample in at_its_time for one in written.get(sample, ())]
            if present and kind != MetricType.SUMMARY:
                found[row] = convert_exemplars(present, times.get(first, now))
        return found


def _without_rows(chunk: Chunk, rows: frozenset[int]) -> Chunk | None:
    """A metric goes with its last point, but its scope stays, as in the Collector."""
    last = chunk.layout.memo.get(_WITHOUT)
    if last is None or last[0] != rows:
        view = ResourceView(chunk)
        for scope in view.scopes:
            for metric in scope.metrics:
                metric.points = [point for point in metric.points if point.row not in rows]
            scope.metrics = [metric for metric in scope.metrics if metric.points]
        last = chunk.layout.remember(_WITHOUT, (rows, view.layout(), view.rows()))
    return chunk.relaid(*last[1:]) if last[1].size else None
