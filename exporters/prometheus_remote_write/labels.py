"""Encodes the labels of a layout's series, once per layout. A series' encoded labels are called its head."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from exporters.prometheus_remote_write import messages
from pipeline.data.attributes import Attributes
from pipeline.data.layout import NUMBER_TYPES, TYPES_WITH_TEMPORALITY, Descriptor, Layout, MetricType, Temporality
from pipeline.data.text import value_text
from pipeline.prometheus.names import UntranslatableError
from pipeline.prometheus.translate import Labels, Translator, fingerprint, job_and_instance, merge_colliding


class LabelBytes:
    """Sorted, encoded labels, split at the places where `__name__` and `le` or `quantile` are inserted."""

    __slots__ = ("_after", "_before", "_between", "_bound_label")

    def __init__(self, labels: Labels, bound_label: str = "") -> None:
        pieces: tuple[list[bytes], ...] = [], [], []
        for name in sorted(labels):
            if labels[name] and name not in {"__name__", bound_label}:
                piece = 0 if name < "__name__" else 1 if name < bound_label else 2
                pieces[piece].append(messages.label(name, labels[name]))
        self._before, self._between, self._after = map(b"".join, pieces)
        self._bound_label = bound_label

    def head(self, name: str, bound: str = "") -> bytes:
        bound_label = messages.label(self._bound_label, bound) if bound else b""
        return b"".join([self._before, messages.label("__name__", name), self._between, bound_label, self._after])


class NumberRows(NamedTuple):
    """Adjacent rows that are one series each."""

    start: int
    heads: list[bytes]


class CompoundRow(NamedTuple):
    """A row that is a histogram or a summary."""

    row: int
    name: str
    labels: LabelBytes
    heads: dict[tuple[float, ...], list[bytes]]  # Cached for the last bounds or quantiles.


class EncodedLayout(NamedTuple):
    numbers: list[NumberRows]
    compounds: list[CompoundRow]
    target_info: list[bytes]  # One at most.
    metadata: list[bytes]
    up: list[int]  # The rows of the metric `up`.
    problems: list[str]
    resource: int  # Its fingerprint.
    target: int  # A hash of the labels that the resource gives its series.

    def series(self) -> Iterator[bytes]:
        """Yield one head for each row."""
        for run in self.numbers:
            yield from run.heads
        for compound in self.compounds:
            yield compound.labels.head(compound.name)


_BOUND_LABELS = {MetricType.HISTOGRAM: "le", MetricType.SUMMARY: "quantile"}


class LabelEncoder:
    def __init__(
        self, translator: Translator, external: Mapping[str, str], *, scope: bool, target_info: bool, metadata: bool
    ) -> None:
        self._translator, self._external = translator, dict(translator.pairs(external))
        self._with_scope, self._with_target_info, self._with_metadata = scope, target_info, metadata

    def encode(self, layout: Layout) -> EncodedLayout:
        known: EncodedLayout | None = layout.memo.get(self)
        return known or layout.memoize(self, self._encode(layout))

    def _encode(self, layout: Layout) -> EncodedLayout:
        translator, start = self._translator, 0
        copied, target = translator.copied(layout.resource), job_and_instance(layout.resource)
        given = hash(frozenset([*target.items(), *((key, value_text(value)) for key, value in copied.items())]))
        encoded = EncodedLayout([], [], [], [], [], [], fingerprint(layout.resource), given)
        for scope, metrics in layout.scopes:
            scope_labels = translator.scope_labels(scope) if self._with_scope else {}
            scope_labels.pop("otel_scope_schema_url", None)  # The Collector leaves it out here.
            known: dict[tuple[Attributes, str], LabelBytes] = {}
            for metric, points in metrics:
                name, bound_label = self._name(encoded, metric, len(points)), _BOUND_LABELS.get(metric.type, "")
                for row, attributes in enumerate(points if name else (), start):
                    try:
                        if not (labels := known.get((attributes, bound_label))):
                            point = merge_colliding(translator.point_pairs(attributes, copied))
                            merged = self._merged(point, target, scope_labels)
                            labels = known[attributes, bound_label] = LabelBytes(merged, bound_label)
                    except UntranslatableError as error:
                        encoded.problems.append(f"{metric.name}: {error}")
                        continue
                    if metric.type not in NUMBER_TYPES:
                        encoded.compounds.append(CompoundRow(row, name, labels, {}))
                    elif encoded.numbers and encoded.numbers[-1].start + len(encoded.numbers[-1].heads) == row:
                        encoded.numbers[-1].heads.append(labels.head(name))
                    else:
                        encoded.numbers.append(NumberRows(row, [labels.head(name)]))
                if metric.name == "up":
                    encoded.up.extend(range(start, start + len(points)))
                start += len(points)
        try:
            has_target = self._with_target_info and any(target.values())
            if has_target and (info := translator.target_info_labels(layout.resource)):
                encoded.target_info.append(
                    LabelBytes(self._merged(info, target)).head(translator.prefixed("target_info"))
                )
        except UntranslatableError as error:
            encoded.problems.append(f"target_info: {error}")
        return encoded

    def _name(self, encoded: EncodedLayout, metric: Descriptor, points: int) -> str:
        """Return the metric's name, or "" if its points are not sent. Also record its metadata."""
        if metric.type == MetricType.NONE:
            return ""
        try:
            name = self._translator.name(metric)
        except UntranslatableError as error:
            encoded.problems.extend([str(error)] * points)
            return ""
        if self._with_metadata:
            encoded.metadata.append(messages.metadata(name, metric))
        if metric.type in TYPES_WITH_TEMPORALITY and metric.temporality != Temporality.CUMULATIVE:
            encoded.problems.extend([f"{metric.name}: remote write takes only cumulative points"] * points)
            return ""
        return name

    def _merged(self, *label_sets: Labels) -> Labels:
        """Later labels override earlier ones, and all override the external labels."""
        return self._external | {name: value for labels in label_sets for name, value in labels.items() if value}
