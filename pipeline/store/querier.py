"""Runs PromQL on the store, with Prometheus's answers. Any thread may call it, without the store's lock."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pipeline.promql.ast import Node, Subquery, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.engine import Result, instant_query, range_query
from pipeline.promql.reach import Reach, named_labels, reaches
from pipeline.promql.storage import BucketIncreases, Queryable
from pipeline.promql.values import Matrix, SampledSeries
from pipeline.store.history import Asker, HistoryError, duration_text
from pipeline.store.ingest import Arrival
from pipeline.store.limits import MAX_AHEAD, NEVER
from pipeline.store.listing import Listing, Metadata
from pipeline.store.naming import subject_of
from pipeline.store.omissions import omissions
from pipeline.store.samples import Reader
from pipeline.store.series import StoredMetric
from pipeline.store.store import Store
from pipeline.store.view import Match, View

__all__ = ["Metadata", "Querier"]

_ATTEMPTS = 4  # A sweep may drop the oldest samples while a range query runs.
_NO_LIMIT = 2**62


class _Shortfall(NamedTuple):
    """A selector needs dropped samples. Times are in milliseconds."""

    metric: StoredMetric
    reach: Reach
    whole_from: int

    @property
    def missing(self) -> int:
        return self.whole_from - self.reach.start


class Querier:
    def __init__(self, store: Store) -> None:
        self._store = store

    def instant(
        self,
        tree: Node,
        time: int,
        budget: Budget,
        now: Arrival,
        *,
        asker: Asker,
        default_step: int = 60_000,
        beside: Queryable | None = None,
        allows_short: bool = False,
    ) -> Result:
        """`beside` adds series, which win over ours. With `allows_short`, dropped samples give only a warning."""
        query = _Query(self._store, tree, budget, now, asker, beside, allows_short=allows_short)
        query.plan(time, time)
        return query.annotated(instant_query(query, tree, time, budget, default_step=default_step))

    def range(
        self, tree: Node, start: int, end: int, step: int, budget: Budget, now: Arrival, *, asker: Asker
    ) -> Result:
        """Leave out the first steps if they need dropped samples."""
        query, first, cause = _Query(self._store, tree, budget, now, asker), start, ""
        query.plan(start, end)
        result, failures = Result(Matrix([], start - 1, end), (), ()), 0
        while first <= end:
            if shortfall := query.longest_shortfall():
                cause = cause or query.explain(shortfall)
                if step <= 0 or _depends_on_start(tree):
                    raise HistoryError(cause)
                first += -(-shortfall.missing // step) * step
                query.plan(first, max(first, end))
                if any(one[:2] == shortfall.reach[:2] for one in query.reaches):  # With `@`, no step can be exact.
                    first = end + step
                continue
            try:
                result = range_query(query, tree, first, end, step, budget)
                break
            except HistoryError:
                if (failures := failures + 1) == _ATTEMPTS:
                    raise
        if cause:
            steps = (end - start) // step + 1
            left_out = min(steps, (first - start) // step)
            query.warnings[f"the first {left_out:,} of {steps:,} steps are left out: {cause}"] = None
        return query.annotated(result)

    def ask_history(self, tree: Node, now: Arrival, *, asker: Asker) -> None:
        """Raises HistoryError if the query needs more than max_history. It has then asked for all that is allowed."""
        time, history = now.wall // 1000, self._store.history
        query = _Query(self._store, tree, Budget(_NO_LIMIT), now, asker)
        query.plan(time, time)
        for reach in query.reaches:
            if (duration := (time - reach.start) * 1000) > history.limits.ceiling:
                raise HistoryError(history.too_long(reach.selector.name or "the selected metrics", duration))

    def missing_history(self, tree: Node, time: int, now: Arrival) -> int:
        """Return the milliseconds until every range of the query is whole."""
        query = _Query(self._store, tree, Budget(_NO_LIMIT), now, None)
        query.plan(time, time)
        shortfall = query.longest_shortfall()
        return max(query.before_start, shortfall.missing if shortfall else 0)

    def listing(self, selectors: Sequence[VectorSelector], start: int, end: int, budget: Budget) -> Listing:
        return Listing(self._store, selectors, start, end, budget)

    def metadata(self) -> dict[str, list[Metadata]]:
        return Listing(self._store, (), NEVER, -NEVER, Budget(_NO_LIMIT)).metadata()

    def cardinality(self, limit: int, budget: Budget) -> dict[str, Any]:
        """Return the data of `status/tsdb`."""
        return Listing(self._store, (), NEVER, -NEVER, budget).cardinality(limit)


class _Query:
    """The Queryable of one query. It refuses to give a range that lacks samples."""

    def __init__(
        self,
        store: Store,
        tree: Node,
        budget: Budget,
        now: Arrival,
        asker: Asker | None,
        beside: Queryable | None = None,
        *,
        allows_short: bool = False,
    ) -> None:
        self._store, self._tree, self._now, self._asker = store, tree, now, asker
        self._beside, self._allows_short = beside, allows_short
        self._view = View(store, budget, named_labels(tree))
        self._reaches: dict[VectorSelector, Reach] = {}
        self.warnings: dict[str, None] = {}

    @property
    def reaches(self) -> Iterable[Reach]:
        return self._reaches.values()

    @property
    def before_start(self) -> int:
        """How far the query reaches before the store started."""
        started = self._store.history.started_time // 1000
        return max([0, *(started - reach.start for reach in self.reaches)])

    def plan(self, start: int, end: int) -> None:
        """Find what the query reads. The first call asks for that history."""
        is_first, store = not self._reaches, self._store
        self._reaches = {reach.selector: reach for reach in reaches(self._tree, start, end)}
        for reach in self.reaches if is_first else ():
            duration = self._duration(reach)
            if duration > store.limits.floor and self._now.wall - reach.end * 1000 <= store.limits.ceiling:
                self._ask(reach, duration)

    def select(self, selector: VectorSelector, start: int, end: int) -> Iterator[SampledSeries]:
        reach, view = self._reaches[selector], self._view
        reader = Reader(start, end, start if reach.is_range else reach.start)
        given = list(self._beside.select(selector, start, end)) if self._beside else []
        yield from given
        metrics, seen = view.metrics(selector), {one.labels for one in given}
        for metric in metrics:
            matches = view.matches(selector, metric, reach.start)
            self._require_whole(reach, metric, matches)
            for some in view.sampled(selector, matches, reader):
                if seen or len(metrics) > 1:  # Two stored metrics may have one name in Prometheus.
                    yield from (one for one in some if one.labels not in seen)
                    seen.update(one.labels for one in some)
                else:
                    yield from some
            self._require_whole(reach, metric, matches)  # A sweep may have run between two steps.
        self._warn_of_omissions(reach)

    def bucket_increases(self, selector: VectorSelector, start: int, end: int) -> list[BucketIncreases] | None:
        reach, metrics = self._reaches[selector], self._view.metrics(selector)
        if len(metrics) != 1 or not metrics[0].key.holds_buckets or list(metrics[0].namings) != [selector.name]:
            return None
        has_others = self._beside and any(self._beside.select(selector, start, end))
        if has_others or not selector.name.endswith("_bucket") or any(one.key == "le" for one in selector.matchers):
            return None
        matches = self._view.matches(selector, metrics[0], reach.start)
        found = self._view.bucket_increases(matches, Reader(start, end, start))
        self._require_whole(reach, metrics[0], matches)
        self._warn_of_omissions(reach)
        return found

    def longest_shortfall(self) -> _Shortfall | None:
        view = self._view
        found = (
            self._shortfall(reach, metric, view.matches(reach.selector, metric, reach.start))
            for reach in self.reaches
            for metric in view.metrics(reach.selector)
        )
        return max(filter(None, found), key=lambda one: one.missing, default=None)

    def explain(self, shortfall: _Shortfall) -> str:
        metric, reach, whole_from = shortfall
        duration = self._duration(reach)
        if self._now.wall - reach.end * 1000 <= self._store.limits.ceiling:
            # Even a short range can lack samples, if its sender is very fast or has a clock that is ahead.
            self._ask(reach, max(duration, self._store.limits.retention + 1))
        with self._store.lock:
            outlook = self._store.history.outlook(metric.key, duration, shortfall.missing * 1000, self._as)
        name, held = reach.selector.name or metric.key.name, duration_text(self._now.wall - whole_from * 1000)
        return f"the query needs the last {duration_text(duration)} of {name}, but only {held} is held; {outlook}"

    def annotated(self, result: Result) -> Result:
        if early := self.before_start:
            text = f"the query reaches {duration_text(early * 1000)} before the collector started"
            self.warnings[f"{text}, and there are no samples from then"] = None
        return result._replace(warnings=[*self.warnings, *result.warnings])

    @property
    def _as(self) -> Asker:
        return self._asker or Asker.API

    def _duration(self, reach: Reach) -> int:
        return (self._now.wall // 1000 - reach.start) * 1000

    def _ask(self, reach: Reach, duration: int) -> None:
        metrics = self._view.metrics(reach.selector)
        if self._asker:
            with self._store.lock:
                self._store.history.extend(subject_of(reach.selector), metrics, duration, self._now.now, self._asker)

    def _require_whole(self, reach: Reach, metric: StoredMetric, matches: Sequence[Match]) -> None:
        if shortfall := self._shortfall(reach, metric, matches):
            if not self._allows_short:
                raise HistoryError(self.explain(shortfall))
            self.warnings[self.explain(shortfall)] = None

    def _shortfall(self, reach: Reach, metric: StoredMetric, matches: Sequence[Match]) -> _Shortfall | None:
        if reach.end < metric.first_time // 1000:
            return None
        # Prometheus would have refused the samples of a sender whose clock is far ahead.
        whole_from = self._view.whole_from(matches, self._now.wall + MAX_AHEAD, is_range=reach.is_range)
        whole_from = max(whole_from, (metric.forgotten_time if reach.is_range else metric.forgotten_until) // 1000)
        return _Shortfall(metric, reach, whole_from) if whole_from > reach.start else None

    def _warn_of_omissions(self, reach: Reach) -> None:
        store, now = self._store, self._now.now
        with store.lock:
            self.warnings |= dict.fromkeys(omissions(store, reach.selector, now - self._duration(reach), now))


def _depends_on_start(tree: Node) -> bool:
    return any(isinstance(node, VectorSelector | Subquery) and node.at == "start" for node in tree.walk())
