"""Reads a family of histograms with few objects, as the protobuf library charges for each message that we touch.

Its **outline** is what is left without the numbers that change: labels, bounds, spans, and where the exemplars are.
Its **columns** have each such number of all its buckets or exemplars, in order. The outline says whose they are.
"""

import contextlib
import math
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from pipeline.prometheus.lines import PageError
from pipeline.prometheus.messages import MESSAGES, TEXT_MESSAGES
from pipeline.prometheus.page import HistogramOptions
from pipeline.prometheus.protobuf.natives import NativeTemplate
from pipeline.prometheus.protobuf.samples import Labels
from pipeline.protobuf.descriptors import Fields, describe_messages, message_classes


def _family_class(kept: dict[str, tuple[str, ...]], changed: dict[str, Fields], syntax: str = "proto3") -> Any:
    messages = {name: {field: TEXT_MESSAGES[name][field] for field in fields} for name, fields in kept.items()}
    file = describe_messages("prometheus", {name: {**own, **changed.get(name, {})} for name, own in messages.items()})
    file.syntax = syntax
    return message_classes(file, "MetricFamily")[0]


_Outline = _family_class(
    {
        "LabelPair": ("name",),
        "Exemplar": ("label",),
        "Bucket": ("upper_bound", "exemplar"),
        "BucketSpan": ("offset", "length"),
        "Histogram": ("bucket", "schema", "zero_threshold", "negative_span", "positive_span", "exemplars"),
        "Metric": ("label", "histogram"),
        "MetricFamily": tuple(MESSAGES["MetricFamily"]),
    },
    # As booleans, these show only that they are there.
    {"Histogram": {"negative_delta": (10, "*bool")}, "Metric": {"timestamp_ms": (6, "bool")}},
)

_IN_COLUMNS = {
    "LabelPair": ("value",),
    "Timestamp": ("seconds", "nanos"),
    "Exemplar": ("label", "value", "timestamp"),
    "Bucket": ("cumulative_count", "cumulative_count_float", "exemplar"),
    "Histogram": ("bucket", "exemplars"),
    "Metric": ("histogram",),
    "MetricFamily": ("metric",),
}
_Canonical = _family_class(_IN_COLUMNS, {}, "proto2")  # Which, unlike proto3, writes a zero that it has read.
# If each message is declared singular and each scalar repeated, the library merges the messages into columns.
_Columns = _family_class(
    _IN_COLUMNS,
    {
        name: {
            field: (number, f"*{kind}" if kind.islower() else kind.lstrip("*"))
            for field, (number, kind) in TEXT_MESSAGES[name].items()
            if field in fields
        }
        for name, fields in _IN_COLUMNS.items()
    },
)


def outline_digest(message: bytes) -> bytes:
    return xxh3_128_digest(_rewritten(_Outline, message))


def read_columns(message: bytes) -> Any:
    """Returns a Histogram of columns. No message adds to a column twice, so one of full length has an item for each."""
    return _Columns.FromString(_rewritten(_Canonical, message)).metric.histogram


def _rewritten(family_class: Any, message: bytes) -> bytes:
    family = family_class.FromString(message)
    family.DiscardUnknownFields()
    rewritten: bytes = family.SerializeToString()
    return rewritten


def read_labels(metrics: list[Any]) -> list[Labels]:
    return [tuple(metric.label[:]) for metric in metrics]


class ExemplarOutline:
    """Where one kind of exemplar is: those of the buckets, or the histograms' own."""

    def __init__(self, by_histogram: list[list[Any]]) -> None:
        self.rows = _ranges(list(map(len, by_histogram)))  # Each histogram's, in the columns.
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        listed = (tuple([pair.name for pair in one.label[:]]) for own in by_histogram for one in own)
        self.names = [shared.setdefault(names, names) for names in listed]
        self.label_count = sum(map(len, self.names))
        self.is_even = len(set(map(len, shared))) == 1


class ClassicOutline(NamedTuple):
    """Each list has an item for each histogram."""

    rows: list[range]  # Its buckets, in the columns.
    bounds: list[tuple[float, ...]]  # The last is +Inf, even if there is no such bucket.
    with_exemplars: list[list[int]]  # Which of its buckets have one.
    exemplars: ExemplarOutline


class Outline:
    """What we know of a family for as long as its digest stays the same. Raises PageError if the family is unusual."""

    def __init__(self, digest: bytes, metrics: list[Any], histograms: list[Any], options: HistogramOptions) -> None:
        self.digest, self.labels = digest, read_labels(metrics)
        self.has_times = any(metric.timestamp_ms for metric in metrics)
        self.natives: NativeTemplate | None = None
        if options.native:
            with contextlib.suppress(ValueError):
                self.natives = NativeTemplate(histograms)
        self.classic = _classic_outline(histograms) if any(one.bucket for one in histograms) else None
        has_exemplars = any(one.exemplars for one in histograms)
        self.exemplars = ExemplarOutline([one.exemplars[:] for one in histograms]) if has_exemplars else None
        self.single_parts: list[Any] = [(index, None) for index in range(len(metrics))]


def _classic_outline(histograms: list[Any]) -> ClassicOutline:
    buckets = [histogram.bucket[:] for histogram in histograms]
    all_bounds: list[tuple[float, ...]] = []
    for own in buckets:
        bounds = tuple([bucket.upper_bound for bucket in own])
        if math.inf in bounds[:-1]:
            raise PageError("buckets follow the last one")
        all_bounds.append(bounds if bounds and bounds[-1] == math.inf else (*bounds, math.inf))
    positions = [[at for at, bucket in enumerate(own) if bucket.HasField("exemplar")] for own in buckets]
    exemplars = [[own[at].exemplar for at in found] for own, found in zip(buckets, positions, strict=True)]
    return ClassicOutline(_ranges(list(map(len, buckets))), all_bounds, positions, ExemplarOutline(exemplars))


def _ranges(sizes: list[int]) -> list[range]:
    return [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
