"""Finds a selector's matches, and refuses to answer unless they, or their absence, can be trusted."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from exporters.keda_scaler.evaluation import no_match
from exporters.keda_scaler.evaluation.selection import Matches, SeriesSelection, is_down
from pipeline.errors import PipelineError
from pipeline.store.counters import count_decreases, increase
from pipeline.store.limits import MAX_ROUND, NEVER, missed_after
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


class Availability:
    """For one evaluation. Its methods raise UnavailableError, and add to `matches` and `warnings`."""

    def __init__(self, store: Store, selection_for: Callable[[Selector], SeriesSelection], now: int) -> None:
        self._store, self._selection_for, self._now = store, selection_for, now
        self.matches: dict[Selector, Matches] = {}
        self.warnings: list[str] = []

    def require_warm(self, selectors: Sequence[Selector]) -> None:
        if selectors and (cause := self._store.warm_up.cause(self._now)):
            for selector in selectors:  # Start tracking their matches.
                self._selection_for(selector)
            raise UnavailableError(f"the scaler is warming up: {cause}")

    def require_arrival(self, selectors: Iterable[Selector]) -> None:
        """A metric that has never arrived is 0 only beside one that is live."""
        unseen = [one for one in selectors if one.key not in self._store.metrics]
        if unseen and not any(map(self._is_live, self.matches)):
            raise UnavailableError(no_match.never_arrived_hint(unseen[0].key, self._store))

    def require_no_rejections(self, selector: Selector, length: int) -> None:
        """For a query that looks back further than the records of which series were rejected."""
        if self._store.rejections.has_any_since(selector.key, self._now - length - MAX_ROUND):
            raise UnavailableError(f"max_series kept out series of {selector.name} in the time that the query covers")

    def warn_of_lifetime_quantile(self, selector: Selector) -> None:
        if not all(one.family.is_delta for one in self.matches[selector].current):
            self.warnings.append(
                f"the quantile covers all that {selector.name} has ever observed; "
                "set operationOverTime: rate for the recent observations"
            )

    def _is_live(self, selector: Selector) -> bool:
        metric = self._store.metrics.get(selector.key)
        return bool(self.matches[selector].current or (metric and no_match.is_live(metric, self._store, self._now)))

    def _has_rate(self, series: Series, matches: Matches, window: int) -> bool:
        """A new exporter has no rate at first, so the previous exporter's rate counts for one round."""
        if series not in matches.redundant:
            return increase(series, window, self._now) is not None
        at = series.seen_at if state_of(series, self._now, self._store) is not State.LIVE else self._now
        others = (one for one in matches.redundant[series] if at - one.seen_at <= one.source.cadence)
        return any(increase(one, window, self._now) for one in (series, *others))

    def require_rates(self, selector: Selector, window: int) -> None:
        """Raise if a missing rate matters. A new series has counted little; one that is only new to us may be large."""
        matches, warm_up = self.matches[selector], self._store.warm_up
        if not matches.current:
            return
        counted = [one for one in (*matches.current, *matches.held) if one.times and _may_lack_rate(one)]
        lacking = {one for one in counted if not self._has_rate(one, matches, window)}
        is_older = (_is_older(one, window) or warm_up.may_predate(one) or one in matches.redundant for one in lacking)
        # An ended series' rate covers for its replacement, but only while it is still in the window.
        ages = ((one, self._now - one.seen_at) for one in matches.ended)
        ended = (one for one, age in ages if age < max(window, one.source.interval) + one.source.interval)
        others = chain(matches.current, matches.held, ended)
        if lacking and (any(is_older) or not any(one.times and one not in lacking for one in others)):
            names = _named(one.source for one in lacking)
            raise UnavailableError(f"a rate of {selector.name} needs two samples from {names}")
        counters = () if selector.holds_buckets else matches.live
        if any(count_decreases(one) > _MAX_RESETS and not one.source.is_shared(self._now) for one in counters):
            self.warnings.append(f"{selector.name} keeps falling: it is no counter, or two senders share a series")

    def require_two_samples(self, selector: Selector, window: int) -> None:
        """As `require_rates`, for a function that stays within its range. A total would read a missing result as 0."""
        read = [one for one in self.matches[selector].current if one.times and not one.family.is_delta]
        lacking = [one for one in read if len(one.times) < 2 or one.times[-1] - one.times[-2] >= window]
        is_older = (len(one.times) > 1 or self._store.warm_up.may_predate(one) for one in lacking)
        if lacking and (len(lacking) == len(read) or any(is_older)):
            names = _named(one.source for one in lacking)
            raise UnavailableError(f"the range of {selector.name} needs two samples from {names}")

    def has_matched(self, selector: Selector) -> bool:
        self._find(selector)
        return self._selection_for(selector).has_matched

    def _find(self, selector: Selector) -> Matches:
        if selector not in self.matches:
            self.matches[selector] = self._selection_for(selector).matches(self._store, self._now)
        return self.matches[selector]

    def match(self, selector: Selector, *, is_mean: bool, is_optional: bool, has_alternative: bool) -> None:
        """In an `or`, `is_optional` means that only the other side is known, `has_alternative` that only it matches."""
        store, now, selection = self._store, self._now, self._selection_for(selector)
        matches = self._find(selector)
        metric, current = store.metrics.get(selector.key), matches.current
        if cause := store.warm_up.cause_for(selector.key, (series.source for series in matches.all()), now):
            raise UnavailableError(f"the scaler is warming up: {cause}")
        last_live = max((series.seen_at for series in matches.live), default=NEVER) if store.rejections else NEVER
        in_window = bool(current) and is_mean
        if store.rejections.might_match(selector, now, store.limits, last_live=last_live, in_window=in_window):
            raise UnavailableError(f"max_series keeps out series of {selector.name} that might match")
        if is_optional:
            return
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
            self._require_idleness(selection, metric, has_alternative=has_alternative)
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
            cause = why_held(*next(iter(matches.held.items())))
            raise UnavailableError(f"every matching series of {name} is held: {cause}")
        was_rejected = (not one.times and one.began_at < one.seen_at for one in matches.held)
        if self._store.rejections.has_ever_rejected and any(was_rejected):
            raise UnavailableError(f"max_series kept out the last value of a series of {name} that is held")
        if never_read:
            names = _named(never_read)
            raise UnavailableError(f"{names} fails, and has matching series of {name} that were never read")

    def _require_idleness(self, selection: SeriesSelection, metric: StoredMetric, *, has_alternative: bool) -> None:
        store, now, name = self._store, self._now, metric.key.name
        is_live = no_match.is_live(metric, store, now)
        down = [] if is_live else [source for source in selection.last_sources if is_down(source, store, now)]
        if down:
            raise UnavailableError(f"{name} has no live series, and {_named(down)}, which had the last match, is down")
        if not selection.has_matched:
            if is_live is False:
                raise UnavailableError(f"{name} has no live series: its sources fail or are silent")
            mistake, warning = no_match.diagnose(selection, metric, store, now)
            if mistake and not has_alternative:
                raise UnavailableError(mistake)
            self.warnings += filter(None, [warning])


def _may_lack_rate(series: Series) -> bool:
    return len(series.times) <= 2 or isinstance(series.clocks, list)


def _is_older(series: Series, window: int) -> bool:
    """Whether the series began before its first sample, as when its source was down at the time."""
    return series.began_at < series.first_sampled_at - min(missed_after(series.source.interval), window * 3 // 4)


def why_held(series: Series, state: State) -> str:
    return f"{series.source.name} {_WHY_HELD[state]}"


def _named(sources: Iterable[SampleSource]) -> str:
    names = sorted({source.name for source in sources})
    more = len(names) - _MAX_SOURCES_NAMED
    return ", ".join(names[:_MAX_SOURCES_NAMED]) + (f" and {more} more" if more > 0 else "")
