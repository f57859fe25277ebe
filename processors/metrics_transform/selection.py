"""Which metrics and points a transform is for."""

from collections.abc import Callable

from pipeline.data.view import MetricView, PointView, ScopeView
from pipeline.errors import within
from pipeline.gocompat.regex import compile_regex
from pipeline.processing.aggregation import text_of
from processors.metrics_transform.settings import Transform


class Selection:
    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        with within("include"):
            self._pattern = compile_regex(transform.include) if transform.match_type == "regexp" else None
        self._labels: dict[str, Callable[[str], bool]] = {}
        for key, wanted in transform.experimental_match_labels.items():
            with within("experimental_match_labels", key):
                self._labels[key] = compile_regex(wanted).matches if self._pattern else wanted.__eq__

    def takes(self, metric: MetricView) -> bool:
        is_named = self._pattern.matches(metric.name) if self._pattern else metric.name == self._transform.include
        return is_named and (not self._labels or any(map(self._takes_point, metric.points)))

    def takes_all_of(self, metric: MetricView) -> bool:
        return not self._labels or all(map(self._takes_point, metric.points))

    def points(self, metric: MetricView) -> list[PointView]:
        return list(filter(self._takes_point, metric.points))

    def copy(self, metric: MetricView) -> MetricView:
        return metric.with_points([point.copy() for point in self.points(metric)]) if self._labels else metric.copy()

    def remove_from(self, scope: ScopeView) -> None:
        """A metric stays if it has points that the labels do not pick."""
        left = []
        for metric in scope.metrics:
            if not self.takes(metric):
                left.append(metric)
            elif not self.takes_all_of(metric):
                left.append(metric.with_points([point for point in metric.points if not self._takes_point(point)]))
        scope.metrics = left

    def new_name(self, name: str) -> str:
        """The template stands for the whole name, not only for the part that matched."""
        template = self._transform.new_name
        if self._pattern and (groups := self._pattern.search(name)):
            return self._pattern.expand(template, groups) or template or name
        return template or name

    def submatches(self, name: str) -> dict[str, str]:
        if not self._pattern:
            return {}
        found = enumerate(zip(self._pattern.group_names, self._pattern.search(name) or (), strict=False))
        return {key or f"${number}": text for number, (key, text) in found if number and text}

    def _takes_point(self, point: PointView) -> bool:
        return all(fits(text_of(point.attributes.get(key))) for key, fits in self._labels.items())
