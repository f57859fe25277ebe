"""Keeps a SeriesSelection for each selector that was queried recently."""

from collections.abc import Hashable, Iterator

from exporters.keda_scaler.evaluation.evaluate import refresh_totals
from exporters.keda_scaler.evaluation.selection import Matches, SeriesSelection
from pipeline.store.ingest import Arrival
from pipeline.store.limits import SECOND
from pipeline.store.selector import Selector
from pipeline.store.series import Series
from pipeline.store.source import SampleSource
from pipeline.store.store import Store

_MAX_SELECTIONS = 10_000
_FORGET_AFTER = 3600 * SECOND


class SelectionCache:
    """Callers hold the store's lock."""

    def __init__(self, store: Store, *, match_missing_labels: bool) -> None:
        self._store, self.match_missing_labels = store, match_missing_labels
        self._known: dict[Hashable, SeriesSelection] = {}  # In order of last use.

    def get(self, selector: Selector, now: int) -> SeriesSelection:
        key = self._key(selector)
        selection = self._known.pop(key, None) or self._new(selector)
        if len(self._known) >= _MAX_SELECTIONS:
            del self._known[next(iter(self._known))]
        selection.polled_at, self._known[key] = now, selection
        return selection

    def peek(self, selector: Selector) -> SeriesSelection:
        """Return a selection without recording a use. A new one is not cached."""
        return self._known.get(self._key(selector)) or self._new(selector)

    def held(self) -> set[Series]:
        return {series for selection in self._known.values() for series in selection.held}

    def take_expired_sources(self) -> Iterator[tuple[Selector, SampleSource]]:
        for selection in self._known.values():
            while selection.newly_expired:
                yield selection.selector, selection.newly_expired.pop()

    def refresh(self, arrival: Arrival, unless_polled_since: int) -> Iterator[None]:
        """Update the totals even while nobody polls, because the samples behind them expire."""
        now = arrival.now
        for key, selection in list(self._known.items()):
            if now - selection.polled_at > _FORGET_AFTER and not selection.held:
                self._known.pop(key, None)
            elif selection.polled_at < unless_polled_since or selection.held:
                self._refresh(selection, arrival)
                yield

    def _refresh(self, selection: SeriesSelection, arrival: Arrival) -> None:
        own = selection.matches(self._store, arrival.now)

        def matches_of(selector: Selector) -> Matches:
            found = self.peek(selector)
            return own if found is selection else found.matches(self._store, arrival.now)

        for total, last in list(selection.totals.values()):
            refresh_totals(total, last, matches_of, self._store, arrival)

    def _key(self, selector: Selector) -> Hashable:
        matchers = frozenset((one.key, one.is_negated, one.text, one.regex is None) for one in selector.matchers)
        return selector.key, matchers, self.match_missing_labels

    def _new(self, selector: Selector) -> SeriesSelection:
        if self.match_missing_labels:
            matchers = tuple(one._replace(admits_missing=not one.is_negated) for one in selector.matchers)
            selector = selector._replace(matchers=matchers)
        return SeriesSelection(selector)
