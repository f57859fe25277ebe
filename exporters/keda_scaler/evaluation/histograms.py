"""The two ways to read a stored histogram: whole, for a quantile, or as `_bucket` series."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.data.points import Histogram
from pipeline.promql.ast import Aggregation, Call, MatrixSelector, Node, VectorSelector
from pipeline.promql.matcher import Matcher
from pipeline.store.histograms import HistogramSamples
from pipeline.store.naming import bound_text, selectors_for
from pipeline.store.selector import Selector
from pipeline.store.series import Series
from pipeline.store.store import Store


class QuantileOperand(NamedTuple):
    """The histograms in `histogram_quantile(q, sum by (le) (rate(x_bucket[1m])))`. Only the selector is required."""

    selector: VectorSelector
    stored: list[Selector]
    function: Call | None
    total: Aggregation | None


def quantile_operand(node: Node, store: Store) -> QuantileOperand | None:
    """Return None unless the node is a quantile that can be taken from whole histograms, whatever their bounds."""
    if not (isinstance(node, Call) and node.function == "histogram_quantile"):
        return None
    total = node.arguments[1] if isinstance(node.arguments[1], Aggregation) else None
    inner, function = total.expression if total and total.operator == "sum" else node.arguments[1], None
    match inner:
        case Call("rate" | "increase" | "irate", (MatrixSelector() as window,)) as call:
            inner, function = window.selector, call
    if not (isinstance(inner, VectorSelector) and inner.name) or any(one.key == "le" for one in inner.matchers):
        return None
    found = selectors_for(store, inner)
    plain = (store.metrics.get(one.key) for one in found if not one.holds_buckets)
    if not found or any(metric and not metric.has_never_had("le") for metric in plain):
        return None  # The buckets arrive as gauges, as from a recording rule.
    stored = [one for one in found if one.holds_buckets]
    unknown = Selector(found[0].name.removesuffix("_bucket"), found[0].matchers, holds_buckets=True)
    return QuantileOperand(inner, stored or [unknown], function, total)


def histogram_hint(name: str) -> str:
    return f"{name} is a histogram: ask for {name}_sum, {name}_count or a histogram_quantile of it"


class BucketSeries(Series):
    """One bucket of an explicit histogram, as a counter. It is a copy that equals any later copy of the same bucket."""

    __slots__ = ("histogram", "le")

    def __init__(self, histogram: Series, le: str, counts: "array[float]") -> None:
        for name in Series.__slots__:
            setattr(self, name, getattr(histogram, name))
        self.histogram, self.le, self.times, self.values = histogram, le, histogram.times[:], counts
        self.clocks = histogram.clocks[:] if isinstance(histogram.clocks, list) else histogram.clocks

    def __hash__(self) -> int:
        return hash((self.histogram, self.le))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BucketSeries) and (self.histogram, self.le) == (other.histogram, other.le)


def is_histogram(series: Series) -> bool:
    return series.family.metric.key.holds_buckets and not isinstance(series, BucketSeries)


def is_explicit(series: Series) -> bool:
    return series.family.metric.key.holds_buckets and series.naming.name.endswith("_bucket")


def buckets_of(series: Series, matchers: Sequence[Matcher]) -> list[BucketSeries]:
    """Return the buckets that the matchers on `le` admit."""
    if not series.times:  # Its bounds are unknown, but it may still be held.
        return [BucketSeries(series, "+Inf", array("d"))]
    if isinstance(series.values, HistogramSamples) and series.values.bounds is not None:
        bounds, columns = series.values.buckets()
    else:  # The bounds have changed.
        bounds = getattr(series.values[-1], "bounds", ())
        columns = [array("d", [_count_to(one, bound) for one in series.values]) for bound in (*bounds, math.inf)]
    texts = [bound_text(bound, is_scraped=series.naming.is_scraped) for bound in (*bounds, math.inf)]
    pairs = zip(texts, columns, strict=True)
    return [BucketSeries(series, le, counts) for le, counts in pairs if all(_admits(one, le) for one in matchers)]


def missing_bound_hint(histograms: Sequence[Series], selector: VectorSelector) -> str:
    """For live histograms of which the selector admits no bucket. They have all their buckets even while idle."""
    if not (read := next((one for one in histograms if one.times), None)):
        return ""
    bounds = ", ".join(one.le for one in buckets_of(read, ()))
    return f"no bucket of {selector.name or 'the histogram'} has that le; it has {bounds}"


def _admits(matcher: Matcher, le: str) -> bool:
    """Prometheus 2 kept a page's `le="1"`, and Prometheus 3 writes `1.0`. A query for either means the same bucket."""
    found = matcher.admits(le), matcher.admits(le.removesuffix(".0") if "." in le else f"{le}.0")
    return all(found) if matcher.is_negated else any(found)


def _count_to(sample: object, bound: float) -> float:
    if not isinstance(sample, Histogram):
        return 0
    return sample.total if bound == math.inf else sum(sample.counts[: bisect_right(sample.bounds, bound)])
