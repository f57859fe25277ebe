"""Reads the series of one evaluation from the store, now or at a past moment."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from exporters.keda_scaler.evaluation.availability import UnavailableError, why_held
from exporters.keda_scaler.evaluation.histograms import BucketSeries, is_histogram
from exporters.keda_scaler.evaluation.over_time import idle_for
from exporters.keda_scaler.evaluation.plan import NEEDS_WHOLE_RANGE, Leaf
from exporters.keda_scaler.evaluation.terms import Reading, Term
from exporters.keda_scaler.evaluation.trees import ImpliedRange, selectors_in
from pipeline.promql.ast import Aggregation, Node, Subquery, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.errors import ExecutionError
from pipeline.promql.labels import Labels
from pipeline.promql.values import SampledSeries, Vector
from pipeline.promql.vectors import SAME_LABELS
from pipeline.store.counters import Increase, increase
from pipeline.store.history import Asker, duration_text
from pipeline.store.ingest import Arrival
from pipeline.store.limits import NEVER, SECOND
from pipeline.store.naming import labels_of
from pipeline.store.selector import MetricKey
from pipeline.store.series import Series
from pipeline.store.store import Store

_SERIES_EFFORT = 40  # In samples, for a Budget.


class Shortened(NamedTuple):
    """A range that reaches past what the store holds."""

    length: int
    warning: str
    cause: str  # The same, with when that will be over.


class Reader:
    def __init__(
        self,
        terms: Mapping[VectorSelector, Term],
        leaves: Sequence[Leaf],
        promoted: frozenset[str],
        store: Store,
        budget: Budget,
        arrival: Arrival,
    ) -> None:
        """`promoted` names the resource attributes that the query uses as labels."""
        self.terms, self.leaves = terms, {leaf.selector: leaf for leaf in leaves}
        self.store, self.now, self.time = store, arrival.now, arrival.wall // 1000
        self.shortened: list[Shortened] = []
        self._promoted, self._budget = promoted, budget
        self._have_common_source: dict[tuple[Node, Node], bool] = {}

    def select(self, selector: VectorSelector, start: int, end: int) -> Iterable[SampledSeries]:
        raise NotImplementedError("the evaluator reads levels, not ranges of timestamps")

    def moment(self, time: int) -> int:
        """Convert a query's time to our clock. The future is not known, so it reads as now."""
        return self.now + min(0, time - self.time) * 1000

    def time_taken(self, series: Series, stop: int) -> float:
        """Return when a sample was taken, in seconds by our clock, so that it can be compared with `time()`."""
        taken_at = series.sampled_at - series.times[-1] + series.times[stop - 1]
        return self.time / 1000 + (taken_at - self.now) / SECOND

    def is_native(self, leaf: Leaf) -> bool:
        """Whether its samples are exponential histograms."""
        may_be = not (leaf.is_whole or leaf.is_counted) and any(one.holds_buckets for one in leaf.stored)
        return may_be and any(map(is_histogram, self.terms[leaf.selector].matches.all()))

    def levels(
        self, selector: VectorSelector, time: int, *, has_held: bool, among: Container[Series] | None
    ) -> dict[Series, Any]:
        """Return the level of each series that counts. `among` names them, where a total is trying some."""
        term, moment = self.terms[selector], self.moment(time)
        self.check_history(selector, time)
        if moment < self.now:
            readings = self._readings(term, moment, has_held=has_held, among=among)
            levels = {series: term.past_level(reading, moment) for series, reading in readings.items()}
        else:
            levels = {one: term.measure(one) for one in self._current(term, has_held=has_held, among=among)}
        known = {series: level for series, level in levels.items() if level is not None}
        if not known and any(series.times for series in levels) and among is None and term.operation != "rate":
            raise UnavailableError(f"the range of {selector.name or 'a selector'} holds too few samples")
        return known

    def increases(
        self, selector: VectorSelector, time: int, *, has_held: bool, among: Container[Series] | None
    ) -> Iterator[tuple[Series, Increase | None]]:
        """Yield what each histogram that counts has observed in its window, or in all if it has no window."""
        term, moment = self.terms[selector], self.moment(time)
        self.check_history(selector, time)
        if moment < self.now:
            readings = self._readings(term, moment, has_held=has_held, among=among)
            found = [(series, reading.series, reading.stop) for series, reading in readings.items()]
        else:
            found = [(one, one, len(one.times)) for one in self._current(term, has_held=has_held, among=among)]
        for series, read, stop in found:
            if self.leaves[selector].call:
                yield series, increase(read, term.window, self.now, stop)
            else:
                is_idle = not stop or (moment == self.now and idle_for(read))
                yield series, None if is_idle else Increase([read.values[stop - 1]], (), SECOND)

    def labels(self, series: Series) -> Labels:
        if isinstance(series, BucketSeries):
            return labels_of(self.store, series.histogram, self._promoted).with_values({"le": series.le})
        return labels_of(self.store, series, self._promoted)

    def vector(self, levels: Mapping[Series, Any], *, keeps_name: bool) -> Vector:
        vector: Vector = {}
        owners: dict[Labels, Series] = {}
        for series, level in self._budget.each(list(levels.items())):
            labels = self.labels(series) if keeps_name else self.labels(series).without_name()
            other = owners.setdefault(labels, series)
            if other.family.metric is not series.family.metric:
                raise ExecutionError(SAME_LABELS)
            if series.seen_at >= other.seen_at:  # If they differ, one target has come by two routes.
                owners[labels], vector[labels] = series, level
        return vector

    def share_only_across_sources(self, selector: VectorSelector, total: Aggregation) -> None:
        """Where each group is one source, as in `sum by (pod)`, no load moves within a group: each has its own rate."""
        term = self.terms[selector]
        if term.is_share:
            pairs = {
                (self.labels(one).grouped(total.grouping, without=total.without), one.source)
                for one in term.matches.all()
            }
            term.is_share = len(pairs) < 2 or len(pairs) > len({group for group, _ in pairs})

    def have_common_source(self, one: Node, other: Node) -> bool:
        if (one, other) not in self._have_common_source:
            left, right = (
                {series.source for selector in selectors_in(node) for series in self.terms[selector].matches.all()}
                for node in (one, other)
            )
            self._have_common_source[one, other] = not left.isdisjoint(right)
        return self._have_common_source[one, other]

    def refuse_if_held(self, node: Node, lacks_result: Callable[[], object]) -> None:
        """Raise if the node lacks a result because some series are held."""
        held = [pair for selector in selectors_in(node) for pair in self.terms[selector].matches.held.items()]
        if held and lacks_result():
            raise UnavailableError(f"a result depends only on held series: {why_held(*held[0])}")

    def check_history(self, selector: VectorSelector, time: int) -> None:
        """Raise if the moment is older than the store's samples, and record it if only the range's start is."""
        leaf, age = self.leaves[selector], self.now - self.moment(time)
        needs_range = leaf.range and not isinstance(leaf.range, ImpliedRange) and not leaf.reads_newest
        length = age + (leaf.window if needs_range else 0)
        if age and self.now - age < self.terms[selector].known_since:
            raise UnavailableError(f"a target of {selector.name} had not yet been read at the time that is asked for")
        for stored in leaf.stored if length else ():
            if (held := self._held_for(stored.key)) >= length:
                continue
            warning = f"the query needs {duration_text(length)} of {stored.name}, and less is held"
            cause = f"{warning}; {self.store.history.outlook(stored.key, length, length - held, Asker.TRIGGER)}"
            if held < age:
                raise UnavailableError(cause)
            if needs_range and leaf.call and leaf.call.function in NEEDS_WHOLE_RANGE:
                raise UnavailableError(f"{leaf.call.function} needs its whole range: {cause}")
            if age or self.terms[selector].matches.current:
                self.shortened.append(Shortened(length, warning if not age else "", cause))

    def record_unknown_step(self, node: Subquery) -> None:
        warning = f"some steps of a subquery over {duration_text(node.range * 1000)} are older than what is held"
        self.shortened.append(Shortened(node.range * 1000, warning, warning))

    def _held_for(self, key: MetricKey) -> int:
        """Until the warm-up ended, some sources had not reported."""
        warm_at = self.store.warm_up.ended_at
        return min(self.store.history.held_for(key, self.now), self.now - (NEVER if warm_at is None else warm_at))

    def _current(self, term: Term, *, has_held: bool, among: Container[Series] | None) -> list[Series]:
        matches = term.matches
        found = [*matches.current, *matches.held] if has_held or among is not None else matches.current
        return found if among is None else [series for series in found if series in among]

    def _readings(
        self, term: Term, moment: int, *, has_held: bool, among: Container[Series] | None
    ) -> dict[Series, Reading]:
        """If every match was held at that moment, their last values are the best that is known of it."""
        every = term.readings_at(moment)
        self._budget.spend(len(every) + 1, _SERIES_EFFORT * len(every))
        present = {series: one for series, one in every.items() if not one.has_ended}
        if among is not None:
            return {series: one for series, one in present.items() if series in among}
        live = {series: one for series, one in present.items() if one.is_live}
        return present if has_held or not live else live
