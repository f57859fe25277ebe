"""Works out a query over the store, or says why the answer is not known."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence

from exporters.keda_scaler.over_time import OPERATIONS, keeps_falling, mean
from exporters.keda_scaler.quantile import quantile
from exporters.keda_scaler.query import Aggregate, Arithmetic, Node, Quantile, QueryError, Selector
from exporters.keda_scaler.series import Series, State
from exporters.keda_scaler.store import Metric, MetricKey, Store
from pipeline.errors import PipelineError, suggestion

_MOST_NAMES_COMPARED = 200


class UnknownError(PipelineError):
    """The data cannot tell the answer just now."""


def _divide(left: float, right: float) -> float:
    """0/0 is what an idle service gives."""
    return left / right if right else left and left * math.inf


_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
}
_AGGREGATIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": sum,
    "avg": mean,
    "min": min,
    "max": max,
    "count": len,
}


class Evaluation:
    """Of one query at one moment. Afterwards, `matches` and `doubts` say how it went."""

    def __init__(self, store: Store, operation: str, now: float, *, is_starting: bool, if_missing: bool) -> None:
        self._store, self._operation, self._now = store, operation, now
        self._is_starting, self._if_missing = is_starting, if_missing
        self._known: dict[Selector, list[float]] = {}
        self.matches = 0
        self.doubts: list[str] = []

    def value(self, node: Node) -> float:
        """Raises UnknownError or QueryError."""
        match node:
            case Arithmetic(left, sign, right):
                return _OPERATORS[sign](self.value(left), self.value(right))
            case Aggregate(function, selector):
                values = self._values(selector)
                return float(_AGGREGATIONS[function](values)) if values else 0.0
            case Quantile(share, selector):
                return self._quantile(share, selector)
        return node

    def _values(self, selector: Selector) -> list[float]:
        if selector not in self._known:
            series = self._counted(selector, holds_buckets=False)
            if self._operation == "rate" and any(map(keeps_falling, series)):
                self.doubts.append(f"{selector.name} keeps falling: it is no counter, or two senders share a series")
            self._known[selector] = list(map(OPERATIONS[self._operation], series))
        return self._known[selector]

    def _quantile(self, share: float, selector: Selector) -> float:
        if self._operation not in {"rate", "last_one"}:
            raise QueryError(f"histogram_quantile takes the operationOverTime rate or last_one, not {self._operation}")
        series = self._counted(selector, holds_buckets=True)
        if self._operation == "last_one" and not all(one.is_delta for one in series):
            self.doubts.append(
                f"the quantile covers all that {selector.name} has ever observed; "
                "set operationOverTime: rate for the recent observations"
            )
        value = quantile(share, series, of_rate=self._operation == "rate")
        return 0.0 if math.isnan(value) else value

    def _counted(self, selector: Selector, *, holds_buckets: bool) -> list[Series]:
        key, now, limits = MetricKey(selector.name, holds_buckets), self._now, self._store.limits
        metric = self._store.metrics.get(key)
        if metric is None:
            raise UnknownError(self._why_absent(key))
        self._check_labels(metric, selector)
        by_state: defaultdict[State, list[Series]] = defaultdict(list)
        for series in metric.select(selector.matchers, now, if_missing=self._if_missing):
            by_state[series.state(now, limits, metric.interval)].append(series)
        if by_state[State.LIVE]:
            counted = by_state[State.LIVE] + _not_seen_elsewhere(by_state[State.HELD], by_state[State.LIVE])
            if self._operation == "rate" and all(len(one.times) < 2 for one in counted):
                raise UnknownError(f"a rate of {key.name} needs two samples within the retention")
            self.matches += len(counted)
            return counted
        if by_state[State.HELD] or by_state[State.LOST]:
            raise UnknownError(
                f"every matching series of {key.name} is lost: its target is down or silent, or it is blank"
            )
        if not metric.is_live(now, limits):
            raise UnknownError(f"{key.name} has no live series")
        if self._is_starting and not by_state[State.ENDED]:
            raise UnknownError(f"no series of {key.name} matches yet, and the scaler has only just started")
        if now - metric.refused <= max(limits.stale_after, 2 * metric.interval):
            raise UnknownError(f"no series of {key.name} matches, but max_series is keeping some out")
        return []

    def _check_labels(self, metric: Metric, selector: Selector) -> None:
        for key in (matcher.key for matcher in selector.matchers):
            if metric.lacks_label(key):
                self.doubts.append(f'no series of {selector.name} has the label "{key}"{_near(key, metric.label_keys)}')

    def _why_absent(self, key: MetricKey) -> str:
        metrics, name = self._store.metrics, key.name
        if key.holds_buckets and MetricKey(name) in metrics:
            return f"{name} is not a histogram"
        if MetricKey(stem := name.removesuffix("_bucket"), holds_buckets=True) in metrics:
            return f"{stem} is a histogram: ask for {stem}_sum, {stem}_count or a histogram_quantile of it"
        names = [one.name for one in metrics if one.holds_buckets == key.holds_buckets]
        return f"no metric named {name} has arrived lately{_near(name, names)}"


def _not_seen_elsewhere(held: list[Series], live: list[Series]) -> list[Series]:
    """A dcgm-exporter that is replaced comes back as another target, with the same GPUs."""

    def gpu(series: Series) -> tuple[str, str]:
        return series.label("UUID") or series.label("uuid"), series.label("GPU_I_ID")

    seen = set(map(gpu, live)) if held else set()
    return [series for series in held if not gpu(series)[0] or gpu(series) not in seen]


def _near(given: str, known: set[str] | list[str]) -> str:
    """`pod` is far from `exported_pod` by its letters, and yet the usual slip."""
    twins = [name for name in (f"exported_{given}", given.removeprefix("exported_")) if name in known]
    if twins:
        return f'; did you mean "{twins[0]}"?'
    return suggestion(given, sorted(known, key=lambda name: (abs(len(name) - len(given)), name))[:_MOST_NAMES_COMPARED])
