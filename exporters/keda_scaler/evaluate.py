"""Works out a query over the store, or says why the answer is not known."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from exporters.keda_scaler import no_match
from exporters.keda_scaler.over_time import idle_for, mean, over_time
from exporters.keda_scaler.quantile import quantile
from exporters.keda_scaler.query import Aggregate, Arithmetic, Node, Otherwise, Quantile, QueryError, selectors_in
from exporters.keda_scaler.selection import LastTotals, Matches, Selection, is_unwell
from exporters.keda_scaler.totals import Total
from pipeline.errors import PipelineError
from pipeline.store.counters import Increase, falls, increase
from pipeline.store.limits import NEVER, SECOND, missed_after
from pipeline.store.selector import Selector
from pipeline.store.series import Metric, Series
from pipeline.store.source import Source
from pipeline.store.state import State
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
_OF_LIVE: dict[str, Callable[[Sequence[float]], float]] = {"avg": mean, "min": min, "max": max}


class Evaluation:
    """Of one query at one moment. Afterwards, `matches` and `doubts` say how it went."""

    def __init__(self, store: Store, selection_for: Callable[[Selector], Selection], operation: str, now: int) -> None:
        """operation is empty if the trigger names none."""
        self._store, self._selection_for, self._operation, self._now = store, selection_for, operation, now
        self.matches: dict[Selector, Matches] = {}
        self.doubts: list[str] = []

    @property
    def counted(self) -> int:
        return sum(len(one.live) + len(one.overdue) + len(one.held) for one in self.matches.values())

    def value(self, node: Node, *, has_stand_in: bool = False) -> float | None:
        """None if it is empty, and something stands in for that. Raises UnavailableError or QueryError."""
        selectors = list(dict.fromkeys(selectors_in(node)))
        if self._operation not in ("", "rate", "last_one") and any(one.holds_buckets for one in selectors):
            raise QueryError(f"histogram_quantile takes the operationOverTime rate or last_one, not {self._operation}")
        if selectors and (cause := self._store.warm_up.cause(self._now)):
            for selector in selectors:  # From now on its matches are followed.
                self._selection_for(selector)
            raise UnavailableError(f"the scaler is warming up: {cause}")
        for selector in selectors:
            self._match(selector)
        if has_stand_in and self._is_empty(node):
            return None
        unseen = [one for one in _without_stand_in(node) if one.key not in self._store.metrics]
        if unseen and not any(self._is_live(selector) for selector in selectors):
            raise UnavailableError(no_match.never_arrived(unseen[0].key, self._store))
        return self._value(node, is_ratio=False)

    def _value(self, node: Node, *, is_ratio: bool) -> float:
        match node:
            case Arithmetic(left, sign, right):
                is_ratio = is_ratio or (sign == "/" and any(selectors_in(left)) and any(selectors_in(right)))
                return _OPERATORS[sign](self._value(left, is_ratio=is_ratio), self._value(right, is_ratio=is_ratio))
            case Otherwise(query, number):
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
            if any(falls(one) > _MAX_RESETS and not one.source.is_shared(self._now) for one in matches.live):
                self.doubts.append(f"{selector.name} keeps falling: it is no counter, or two senders share a series")
        if function in _OF_LIVE:
            values = (over_time(one, operation, store.limits.retention, self._now) for one in matches.current)
            return _OF_LIVE[function]([value for value in values if value is not None] or [0.0])
        total = Total(matches, function, operation, store, self._now)
        if is_ratio:
            return total.of_current()
        return total.value(self._selection_for(selector).totals.setdefault((function, operation), LastTotals()))

    def _quantile(self, share: float, selector: Selector) -> float:
        series = self.matches[selector].current
        if self._operation == "last_one":
            if not all(one.family.is_delta for one in series):
                self.doubts.append(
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
        """Until a new exporter has one, that of the exporter before it does for a round."""
        if series not in matches.other_reports:
            return self._increase(series) is not None
        at = series.heard if self._store.state(series, self._now) is not State.LIVE else self._now
        others = (one for one in matches.other_reports[series] if at - one.heard <= one.source.cadence)
        return any(map(self._increase, (series, *others)))

    def _require_rates(self, selector: Selector) -> None:
        """A new series has counted little. But one that is only new to us may carry much of the load."""
        matches, warm_up = self.matches[selector], self._store.warm_up
        counted = [one for one in (*matches.current, *matches.held) if one.times and _may_lack_rate(one)]
        lacking = {one for one in counted if not self._has_rate(one, matches)}
        window = self._store.limits.retention
        is_older = (
            _is_older(one, window) or warm_up.may_predate(one) or one in matches.other_reports for one in lacking
        )
        # One that has ended stands in for its replacement, but only while it has a share of the window.
        ended = (
            one
            for one in matches.ended
            if self._now - one.heard < max(window, one.source.interval) + one.source.interval
        )
        others = chain(matches.current, matches.held, ended)
        if lacking and (any(is_older) or not any(one.times and one not in lacking for one in others)):
            raise UnavailableError(
                f"a rate of {selector.name} needs two samples from {_named(one.source for one in lacking)}"
            )

    def _match(self, selector: Selector) -> None:
        """Raises UnavailableError unless its matches, or the lack of them, can be trusted."""
        store, now, selection = self._store, self._now, self._selection_for(selector)
        matches = self.matches[selector] = selection.matches(store, now)
        metric, current = store.metrics.get(selector.key), matches.current
        if cause := store.warm_up.cause_for(selector.key, (series.source for series in matches.all()), now):
            raise UnavailableError(f"the scaler is warming up: {cause}")
        last_live = max((series.heard for series in matches.live), default=NEVER) if store.refusals else NEVER
        in_window = bool(current) and self._operation in ("avg", "rate")
        if store.refusals.might_match(selector, now, store.limits, last_live=last_live, in_window=in_window):
            raise UnavailableError(f"max_series keeps out series of {selector.name} that might match")
        if metric:
            self.doubts += no_match.missing_labels(selector, metric, store)
        self._require_values(selection, matches)
        if unread := store.never_read and no_match.unread_sources(selector, store, now, has_live_match=bool(current)):
            text = f"{_named(unread)} has failed since the scaler started, so its series of {selector.name} are unknown"
            if no_match.outweigh(unread, selector) or not (current or selection.has_matched):
                selection.waits_for_unread = True
                raise UnavailableError(text)
            if any(selector.key in source.job.metrics for source in unread):
                self.doubts.append(text)
        if metric is None and (mistake := no_match.misnamed(selector.key, store)):
            raise UnavailableError(mistake)
        if metric and not current:
            self._require_idleness(selection, metric)
        if not selection.has_matched and (unwell := no_match.all_unwell(selector, store, now)):
            raise UnavailableError(f"no series of {selector.name} matches, but {_named(unwell)} fails or is silent")
        if selection.known_from is None:
            selection.known_from = self._known_from(selection, matches)
        matches.known_from = selection.known_from

    def _known_from(self, selection: Selection, matches: Matches) -> int:
        """At its first answer. Before its first match, a target that was never read may have had the load."""
        if selection.waits_for_unread:
            return self._now
        if matches.unread:
            return min((series.born for series in matches.all() if series.times), default=NEVER)
        return NEVER

    def _require_values(self, selection: Selection, matches: Matches) -> None:
        selector = selection.selector
        unread = [
            one.source for one, state in matches.held.items() if state is State.FAILING and one.source.healthy == NEVER
        ]
        selection.waits_for_unread |= bool(unread) or not (matches.current or all(one.times for one in matches.held))
        if matches.held and not matches.current:
            series, state = next(iter(matches.held.items()))
            raise UnavailableError(
                f"every matching series of {selector.name} is held: {series.source.name} {_WHY_HELD[state]}"
            )
        if self._store.refusals.has_ever_refused and any(
            not one.times and one.born < one.heard for one in matches.held
        ):
            raise UnavailableError(f"max_series kept out the last value of a series of {selector.name} that is held")
        if unread:
            raise UnavailableError(
                f"{_named(unread)} fails, and has matching series of {selector.name} that were never read"
            )

    def _require_idleness(self, selection: Selection, metric: Metric) -> None:
        store, now, name = self._store, self._now, metric.key.name
        is_live = no_match.is_live(metric, store, now)
        unwell = [] if is_live else [source for source in selection.last_sources if is_unwell(source, store, now)]
        if unwell:
            raise UnavailableError(
                f"{name} has no live series, and {_named(unwell)}, which had the last match, is down"
            )
        if not selection.has_matched:
            if is_live is False:
                raise UnavailableError(f"{name} has no live series: its sources fail or are silent")
            mistake, doubt = no_match.diagnose(selection, metric, store, now)
            if mistake:
                raise UnavailableError(mistake)
            self.doubts += filter(None, [doubt])


def _may_lack_rate(series: Series) -> bool:
    return len(series.times) <= 2 or isinstance(series.clocks, list)


def _is_older(series: Series, window: int) -> bool:
    """Than its first sample, as when it began while its source failed."""
    return series.born < series.first_sampled_at - min(missed_after(series.source.interval), window * 3 // 4)


def _without_stand_in(node: Node) -> list[Selector]:
    if isinstance(node, Arithmetic):
        return _without_stand_in(node.left) + _without_stand_in(node.right)
    return [] if isinstance(node, Otherwise) else list(selectors_in(node))


def _named(sources: Iterable[Source]) -> str:
    names = sorted({source.name for source in sources})
    more = len(names) - _MAX_SOURCES_NAMED
    return ", ".join(names[:_MAX_SOURCES_NAMED]) + (f" and {more} more" if more > 0 else "")
