"""Selects the metrics and points that a transform applies to."""

from collections.abc import Callable

from pipeline.data.view import MetricView, PointView, ScopeView
from pipeline.errors import within
from pipeline.gocompat.regex import compile_regex
from pipeline.processing.aggregation import text_of
from processors.metrics_transform.settings import Transform


class MetricSelector:
    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        with within("include"):
            self._pattern = compile_regex(transform.include) if transform.match_type == "regexp" else None
        self._labels: dict[str, Callable[[str], bool]] = {}
        for key, wanted in transform.experimental_match_labels.items():
            with within("experimental_match_labels", key):
                self._labels[key] = compile_regex(wanted).matches if self._pattern else wanted.__eq__

    def matches(self, metric: MetricView) -> bool:
        is_named = self._pattern.matches(metric.name) if self._pattern else metric.name == self._transform.include
        return is_named and (not self._labels or any(map(self._matches_point, metric.points)))

    def matches_all_points(self, metric: MetricView) -> bool:
        return not self._labels or all(map(self._matches_point, metric.points))

    def points(self, metric: MetricView) -> list[PointView]:
        return list(filter(self._matches_point, metric.points))

    def copy(self, metric: MetricView) -> MetricView:
        return metric.with_points([point.copy() for point in self.points(metric)]) if self._labels else metric.copy()

    def remove_from(self, scope: ScopeView) -> None:
        """Remove the matching points, and the metrics that have no others."""
        kept = []
        for metric in scope.metrics:
            if not self.matches(metric):
                kept.append(metric)
            elif not self.matches_all_points(metric):
                kept.append(metric.with_points([point for point in metric.points if not self._matches_point(point)]))
        scope.metrics = kept

    def new_name(self, name: str) -> str:
        """The template replaces the whole name, not only the part that matched."""
        template = self._transform.new_name
        if self._pattern and (groups := self._pattern.search(name)):
            return self._pattern.expand(template, groups) or template or name
        return template or name

    def submatches(self, name: str) -> dict[str, str]:
        if not self._pattern:
            return {}
        found = enumerate(zip(self._pattern.group_names, self._pattern.search(name) or (), strict=False))
        return {key or f"${number}": text for number, (key, text) in found if number and text}

    def _matches_point(self, point: PointView) -> bool:
        return all(matches(text_of(point.attributes.get(key))) for key, matches in self._labels.items())
