"""Evaluates a query against the store, or says why the answer is unknown."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import add, mul, sub

from exporters.keda_scaler import no_match
from exporters.keda_scaler.over_time import idle_for, mean, over_time
from exporters.keda_scaler.quantile import quantile
from exporters.keda_scaler.query import Aggregate, Arithmetic, Node, OrVector, Quantile, QueryError, selectors_in
from exporters.keda_scaler.selection import LastTotals, Matches, SeriesSelection, is_down
from exporters.keda_scaler.totals import Total
from pipeline.errors import PipelineError
from pipeline.store.counters import Increase, count_decreases, increase
from pipeline.store.limits import NEVER, SECOND, missed_after
from pipeline.store.selector import Selector
from pipeline.store.series import Series, StoredMetric
from pipeline.store.source import SampleSource
from pipeline.store.state import State, state_of
from pipeline.store.store import Store

_MAX_RESETS = 3
_MAX_SOURCES_NAMED = 3
_WHY_HELD = {
    State.FAILING: "fails",
    State.SILENT: "is silent",
    State.UNREADABLE: "has no value for it",
    State.UNCONFIRMED: "has stopped sending it",
}


class UnavailableError(PipelineError):
    """The answer is unknown for now. KEDA gets UNAVAILABLE."""


def _divide(left: float, right: float) -> float:
    """Return 0 for 0/0, which is what an idle service gives."""
    return left / right if right else left and left * math.inf


_OPERATORS: dict[str, Callable[[float, float], float]] = {"+": add, "-": sub, "*": mul, "/": _divide}
_LIVE_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {"avg": mean, "min": min, "max": max}


class Evaluation:
    """Evaluates one query at one moment. Afterwards, `matches` and `warnings` describe the result."""

    def __init__(
        self, store: Store, selection_for: Callable[[Selector], SeriesSelection], operation: str, now: int
    ) -> None:
        """`operation` is empty if the trigger names none."""
        self._store, self._selection_for, self._operation, self._now = store, selection_for, operation, now
        self.matches: dict[Selector, Matches] = {}
        self.warnings: list[str] = []

    @property
    def counted(self) -> int:
        return sum(len(one.live) + len(one.overdue) + len(one.held) for one in self.matches.values())

    def value(self, node: Node, *, has_default: bool = False) -> float | None:
        """Return None if the result is empty and the caller has a default. Raises UnavailableError or QueryError."""
        selectors = list(dict.fromkeys(selectors_in(node)))
        if self._operation not in ("", "rate", "last_one") and any(one.holds_buckets for one in selectors):
            raise QueryError(f"histogram_quantile takes the operationOverTime rate or last_one, not {self._operation}")
        if selectors and (cause := self._store.warm_up.cause(self._now)):
            for selector in selectors:  # Start tracking their matches.
                self._selection_for(selector)
            raise UnavailableError(f"the scaler is warming up: {cause}")
        for selector in selectors:
            self._match(selector)
        if has_default and self._is_empty(node):
            return None
        unseen = [one for one in _selectors_without_default(node) if one.key not in self._store.metrics]
        if unseen and not any(self._is_live(selector) for selector in selectors):
            raise UnavailableError(no_match.never_arrived_hint(unseen[0].key, self._store))
        return self._value(node, is_ratio=False)

    def _value(self, node: Node, *, is_ratio: bool) -> float:
        match node:
            case Arithmetic(left, sign, right):
                is_ratio = is_ratio or (sign == "/" and any(selectors_in(left)) and any(selectors_in(right)))
                return _OPERATORS[sign](self._value(left, is_ratio=is_ratio), self._value(right, is_ratio=is_ratio))
            case OrVector(query, number):
                return number if self._is_empty(query) else self._value(query, is_ratio=is_ratio)
            case Aggregate(function, selector):
                return self._aggregate(function, selector, is_ratio=is_ratio) if self.matches[selector].current else 0.0
            case Quantile(share, selector):
                return self._quantile(share, selector)
        return node

    def _is_empty(self, node: Node) -> bool:
        match node:
            case Arithmetic(left, _, right):
                terms = [term for term in (left, right) if any(selectors_in(term))]
                return bool(terms) and all(map(self._is_empty, terms))
            case Aggregate(_, selector) | Quantile(_, selector):
                return not self.matches[selector].current
        return False

    def _is_live(self, selector: Selector) -> bool:
        metric = self._store.metrics.get(selector.key)
        return bool(self.matches[selector].current or (metric and no_match.is_live(metric, self._store, self._now)))

    def _aggregate(self, function: str, selector: Selector, *, is_ratio: bool) -> float:
        store, matches, operation = self._store, self.matches[selector], self._operation or "last_one"
        if operation == "rate" and function != "count":
            self._require_rates(selector)
            if any(count_decreases(one) > _MAX_RESETS and not one.source.is_shared(self._now) for one in matches.live):
                self.warnings.append(f"{selector.name} keeps falling: it is no counter, or two senders share a series")
        if function in _LIVE_AGGREGATES:
            values = (over_time(one, operation, store.limits.retention, self._now) for one in matches.current)
            return _LIVE_AGGREGATES[function]([value for value in values if value is not None] or [0.0])
        total = Total(matches, function, operation, store, self._now)
        if is_ratio:
            return total.of_current()
        return total.value(self._selection_for(selector).totals.setdefault((function, operation), LastTotals()))

    def _quantile(self, share: float, selector: Selector) -> float:
        series = self.matches[selector].current
        if self._operation == "last_one":
            if not all(one.family.is_delta for one in series):
                self.warnings.append(
                    f"the quantile covers all that {selector.name} has ever observed; "
                    "set operationOverTime: rate for the recent observations"
                )
            increases = [Increase([one.values[-1]], (), SECOND) for one in series if not idle_for(one)]
        else:
            self._require_rates(selector)
            increases = list(filter(None, map(self._increase, series)))
        value = quantile(share, increases)
        return 0.0 if math.isnan(value) else value

    def _increase(self, series: Series) -> Increase | None:
        return increase(series, self._store.limits.retention, self._now)

    def _has_rate(self, series: Series, matches: Matches) -> bool:
        """A new exporter has no rate at first, so the previous exporter's rate counts for one round."""
        if series not in matches.redundant:
            return self._increase(series) is not None
        at = series.seen_at if state_of(series, self._now, self._store) is not State.LIVE else self._now
        others = (one for one in matches.redundant[series] if at - one.seen_at <= one.source.cadence)
        return any(map(self._increase, (series, *others)))

    def _require_rates(self, selector: Selector) -> None:
        """Raise if a missing rate matters. A new series has counted little; one that is only new to us may be large."""
        matches, warm_up = self.matches[selector], self._store.warm_up
        counted = [one for one in (*matches.current, *matches.held) if one.times and _may_lack_rate(one)]
        lacking = {one for one in counted if not self._has_rate(one, matches)}
        window = self._store.limits.retention
        is_older = (_is_older(one, window) or warm_up.may_predate(one) or one in matches.redundant for one in lacking)
        # An ended series' rate covers for its replacement, but only while it is still in the window.
        ages = ((one, self._now - one.seen_at) for one in matches.ended)
        ended = (one for one, age in ages if age < max(window, one.source.interval) + one.source.interval)
        others = chain(matches.current, matches.held, ended)
        if lacking and (any(is_older) or not any(one.times and one not in lacking for one in others)):
            names = _named(one.source for one in lacking)
            raise UnavailableError(f"a rate of {selector.name} needs two samples from {names}")

    def _match(self, selector: Selector) -> None:
        """Find the selector's matches. Raise UnavailableError unless they, or their absence, can be trusted."""
        store, now, selection = self._store, self._now, self._selection_for(selector)
        matches = self.matches[selector] = selection.matches(store, now)
        metric, current = store.metrics.get(selector.key), matches.current
        if cause := store.warm_up.cause_for(selector.key, (series.source for series in matches.all()), now):
            raise UnavailableError(f"the scaler is warming up: {cause}")
        last_live = max((series.seen_at for series in matches.live), default=NEVER) if store.rejections else NEVER
        in_window = bool(current) and self._operation in ("avg", "rate")
        if store.rejections.might_match(selector, now, store.limits, last_live=last_live, in_window=in_window):
            raise UnavailableError(f"max_series keeps out series of {selector.name} that might match")
        if metric:
            self.warnings += no_match.missing_label_hints(selector, metric, store)
        self._require_values(selection, matches)
        if never_read := matches.never_read_any_job and no_match.never_read_sources(selector, matches, store, now):
            names = _named(never_read)
            text = f"{names} has failed since the scaler started, so its series of {selector.name} are unknown"
            if no_match.blocks_answer(never_read, selector) or not (current or selection.has_matched):
                selection.awaits_first_read = True
                raise UnavailableError(text)
            if any(selector.key in source.job.metrics for source in never_read):
                self.warnings.append(text)
        if metric is None and (mistake := no_match.misnamed_hint(selector.key, store)):
            raise UnavailableError(mistake)
        if metric and not current:
            self._require_idleness(selection, metric)
        if not selection.has_matched and (down := no_match.sources_if_all_down(selector, store, now)):
            raise UnavailableError(f"no series of {selector.name} matches, but {_named(down)} fails or is silent")
        if selection.known_from is None:
            selection.known_from = self._known_from(selection, matches)
        matches.known_from = selection.known_from

    def _known_from(self, selection: SeriesSelection, matches: Matches) -> int:
        """Return where a mean may start. Before the first match, a never-read target may have carried the load."""
        if selection.awaits_first_read:
            return self._now
        if matches.never_read:
            return min((series.began_at for series in matches.all() if series.times), default=NEVER)
        return NEVER

    def _require_values(self, selection: SeriesSelection, matches: Matches) -> None:
        name = selection.selector.name
        failing = (one.source for one, state in matches.held.items() if state is State.FAILING)
        never_read = [source for source in failing if source.up_time == NEVER]
        lacks_values = not (matches.current or all(one.times for one in matches.held))
        selection.awaits_first_read |= bool(never_read) or lacks_values
        if matches.held and not matches.current:
            series, state = next(iter(matches.held.items()))
            raise UnavailableError(f"every matching series of {name} is held: {series.source.name} {_WHY_HELD[state]}")
        was_rejected = (not one.times and one.began_at < one.seen_at for one in matches.held)
        if self._store.rejections.has_ever_rejected and any(was_rejected):
            raise UnavailableError(f"max_series kept out the last value of a series of {name} that is held")
        if never_read:
            names = _named(never_read)
            raise UnavailableError(f"{names} fails, and has matching series of {name} that were never read")

    def _require_idleness(self, selection: SeriesSelection, metric: StoredMetric) -> None:
        store, now, name = self._store, self._now, metric.key.name
        is_live = no_match.is_live(metric, store, now)
        down = [] if is_live else [source for source in selection.last_sources if is_down(source, store, now)]
        if down:
            raise UnavailableError(f"{name} has no live series, and {_named(down)}, which had the last match, is down")
        if not selection.has_matched:
            if is_live is False:
                raise UnavailableError(f"{name} has no live series: its sources fail or are silent")
            mistake, warning = no_match.diagnose(selection, metric, store, now)
            if mistake:
                raise UnavailableError(mistake)
            self.warnings += filter(None, [warning])


def _may_lack_rate(series: Series) -> bool:
    return len(series.times) <= 2 or isinstance(series.clocks, list)


def _is_older(series: Series, window: int) -> bool:
    """Whether the series began before its first sample, as when its source was down at the time."""
    return series.began_at < series.first_sampled_at - min(missed_after(series.source.interval), window * 3 // 4)


def _selectors_without_default(node: Node) -> list[Selector]:
    if isinstance(node, Arithmetic):
        return _selectors_without_default(node.left) + _selectors_without_default(node.right)
    return [] if isinstance(node, OrVector) else list(selectors_in(node))


def _named(sources: Iterable[SampleSource]) -> str:
    names = sorted({source.name for source in sources})
    more = len(names) - _MAX_SOURCES_NAMED
    return ", ".join(names[:_MAX_SOURCES_NAMED]) + (f" and {more} more" if more > 0 else "")
