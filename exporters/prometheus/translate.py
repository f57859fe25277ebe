"""Translates each row of a layout to a Prometheus series: its family and its label text."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pipeline.data.attributes import Attributes, Value
from pipeline.data.layout import TYPES_WITH_TEMPORALITY, Descriptor, Layout, MetricType, Resource, Temporality
from pipeline.prometheus.names import UntranslatableError
from pipeline.prometheus.translate import (
    TARGET_INFO,
    Labels,
    Translator,
    fingerprint,
    job_and_instance,
    merge_colliding,
)
from pipeline.prometheus.write import label_text

_KINDS = {
    MetricType.GAUGE: "gauge",
    MetricType.SUM: "gauge",
    MetricType.HISTOGRAM: "histogram",
    MetricType.EXPONENTIAL_HISTOGRAM: "histogram",
    MetricType.SUMMARY: "summary",
}
_TEMPORALITIES = (Temporality.CUMULATIVE, Temporality.DELTA)
_BOUND_LABELS = {"histogram": "le", "summary": "quantile"}


class ExposedFamily(NamedTuple):
    name: str
    kind: str
    help: str


HIDDEN = ExposedFamily("", "", "")  # For points with invalid labels. They still keep their target_info alive.


class LabelText(NamedTuple):
    escaped: str
    utf8: str  # For a scraper that accepts UTF-8 names.


class ExposedSeries(NamedTuple):
    key: str
    family: ExposedFamily
    labels: LabelText
    is_delta: bool
    target: LabelText | None  # The labels of its resource's target_info.
    origin: int = 0  # A hash of its resource, scope and metric before translation, to detect collisions.


class ExposedLayout(NamedTuple):
    rows: list[ExposedSeries | None]  # None for a point that is not served.
    problems: list[str]
    renamed: dict[str, str]  # Metric and label names that changed. The exporter clears it once it has logged them.


class LayoutTranslator:
    def __init__(self, translator: Translator, const_labels: Mapping[str, str], *, with_scope: bool) -> None:
        self._translator, self._const_labels, self._with_scope = translator, const_labels, with_scope
        self.target_info = ExposedFamily(translator.prefixed("target_info"), "gauge", TARGET_INFO.description)

    def translate(self, layout: Layout) -> ExposedLayout:
        known: ExposedLayout | None = layout.memo.get(self)
        return known or layout.memoize(self, self._translate(layout))

    def _translate(self, layout: Layout) -> ExposedLayout:
        exposed, target = ExposedLayout([], [], {}), None
        try:
            target = self._target(layout.resource)
        except UntranslatableError as error:
            exposed.problems.append(f"target_info: {error}")
        copied, resource = self._translator.copied(layout.resource), fingerprint(layout.resource)
        for scope, metrics in layout.scopes:
            scope_labels = self._translator.scope_labels(scope) if self._with_scope else {}
            shared = [*scope_labels.items(), *job_and_instance(layout.resource).items(), *self._const_labels.items()]
            labels_of = self._labeller(shared, copied, exposed.renamed)
            for metric, points in metrics:
                is_delta = metric.temporality == Temporality.DELTA
                family, origin = None, hash((resource, scope.name, metric.name))
                for attributes in points:
                    try:
                        family = family or self._family(metric)
                        labels = labels_of(attributes, _BOUND_LABELS.get(family.kind, ""))
                    except UntranslatableError as error:
                        exposed.problems.append(f"{metric.name}: {error}")
                        hidden = ExposedSeries(f"{metric.name} {target}", HIDDEN, LabelText("", ""), False, target)
                        exposed.rows.append(hidden if family and target else None)
                    else:
                        key = f"{family.kind} {family.name} {labels.utf8}"
                        exposed.rows.append(ExposedSeries(key, family, labels, is_delta, target, origin))
                if family and family.name != self._translator.prefixed(metric.name):
                    exposed.renamed[metric.name] = family.name
        return exposed

    def _target(self, resource: Resource) -> LabelText | None:
        labels = job_and_instance(resource)
        if {"job", "instance"} <= labels.keys():
            return _text(self._translator.target_info_labels(resource) | labels)
        return None

    def _family(self, metric: Descriptor) -> ExposedFamily:
        is_counter = metric.type == MetricType.SUM and metric.is_monotonic
        if metric.type in TYPES_WITH_TEMPORALITY and metric.temporality not in _TEMPORALITIES:
            raise UntranslatableError("it is neither cumulative nor delta")
        kind = "counter" if is_counter else _KINDS[metric.type]
        return ExposedFamily(self._translator.name(metric), kind, metric.description)

    def _labeller(
        self, shared: list[tuple[str, str]], copied: Mapping[str, Value], renamed: dict[str, str]
    ) -> Callable[[Attributes, str], LabelText]:
        known: dict[tuple[Attributes, str], LabelText] = {}

        def labels_of(attributes: Attributes, reserved: str) -> LabelText:
            if text := known.get((attributes, reserved)):
                return text
            own = merge_colliding(self._translator.point_pairs(attributes, copied))
            labels: Labels = {}
            # A conflicting name gets the prefix exported_, as it does in a scrape.
            for wanted, value in [*reversed(shared), *own.items()]:
                name = f"key{wanted}" if wanted.startswith("__") else wanted
                while name == reserved or (value and labels.get(name, value) != value):
                    name = f"exported_{name}"
                labels.setdefault(name, value)
                if name != wanted:
                    renamed[f"the label {wanted}"] = name
            return known.setdefault((attributes, reserved), _text(labels))

        return labels_of


def _text(labels: Labels) -> LabelText:
    escaped, utf8 = label_text(labels, utf8=False), label_text(labels, utf8=True)
    return LabelText(escaped, escaped if escaped == utf8 else utf8)
