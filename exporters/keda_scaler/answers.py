"""Answers triggers, and reports each one's results in the log, our own metrics and the status page."""

import math
from array import array
from collections.abc import Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from exporters.keda_scaler.evaluation.availability import UnavailableError
from exporters.keda_scaler.evaluation.evaluate import Evaluation, Result
from exporters.keda_scaler.evaluation.plan import leaves_of
from exporters.keda_scaler.evaluation.query import Query
from exporters.keda_scaler.evaluation.selection_cache import SelectionCache
from exporters.keda_scaler.polls import Polls
from exporters.keda_scaler.source_report import SourceReport
from exporters.keda_scaler.trigger import Trigger, target_value
from pipeline.component import Context
from pipeline.component.description import QueryState, SeriesState
from pipeline.promql.ast import Node
from pipeline.promql.budget import Budget
from pipeline.promql.errors import QueryError
from pipeline.promql.labels import Labels
from pipeline.store.ingest import Arrival
from pipeline.store.limits import SECOND, microseconds
from pipeline.store.store import Store
from pipeline.telemetry.meters import Meter

_VALUE = Meter("scaler_query_value", "gauge", "The last answer to a trigger; NaN if it had none.")
_MATCHES = Meter("scaler_query_matches", "gauge", "Series behind the last answer to a trigger.")
_ERRORS = Meter("scaler_query_errors", "counter", "Times that a trigger was invalid, or its answer unknown.")

_MAX_TRIGGERS = 5_000
_MAX_LABEL_LENGTH = 500
_MAX_LIGHT_QUERY = 500  # In characters. A longer one may take more than 5 ms to parse.
_MAX_WARNINGS = 50
_MAX_ANSWERS_KEPT = 120
_REPORT_EVERY = 2 * SECOND
_ABANDONED_AFTER = 180  # Six of KEDA's default polling intervals.
_ABANDONED = "KEDA has stopped asking this query"
_NO_HPA = "A trigger is invalid, so KEDA makes no HPA for it"
_INFINITE = "the query divides by zero, or its value is too large; set clampMax to cap it"
_NOT_A_NUMBER = "the query divides by zero, or gives NaN, as scalar does unless it gets exactly one series"
_SAME_POLL = 0.5  # KEDA asks twice in a row: for the value, and whether it is active.


class Answer(NamedTuple):
    value: float
    labels: Labels
    warnings: Sequence[str]


@dataclass
class _TriggerStats:
    labels: dict[str, str]
    query: Query | QueryError | None = None
    tree: Node | None = None  # As it was last evaluated.
    polled_at: float = 0.0
    value: float = math.nan
    matches: int = 0
    invalid: int = 0
    unknown: int = 0
    failure: str = ""
    spec_failure: str = ""
    logged: set[str] = field(default_factory=set)
    warnings: Sequence[str] = ()  # About the last answer.
    times: MutableSequence[float] = field(default_factory=lambda: array("d"))
    values: MutableSequence[float] = field(default_factory=lambda: array("d"))

    def is_abandoned(self, now: float) -> bool:
        """Whether KEDA has stopped polling. It never polls an invalid trigger, which has its own warning."""
        gap = self.times[-1] - self.times[-2] if len(self.times) > 1 else 0
        return bool(self.times) and now - self.polled_at > max(_ABANDONED_AFTER, 3 * gap)

    def record_answer(self, time: float) -> None:
        if self.times and 0 <= time - self.times[-1] < _SAME_POLL:
            self.values[-1] = self.value
            return
        self.times.append(time)
        self.values.append(self.value)
        del self.times[:-_MAX_ANSWERS_KEPT], self.values[:-_MAX_ANSWERS_KEPT]


class Answers:
    def __init__(
        self,
        store: Store,
        selections: SelectionCache,
        report: SourceReport,
        polls: Polls,
        context: Context,
        if_empty: float | None,
    ) -> None:
        self._store, self._selections, self._report, self._polls = store, selections, report, polls
        self._context, self._if_empty, self._log = context, if_empty, context.log.unsampled().log_only()
        self._last_polled: _TriggerStats | None = None  # It survives `forget_idle`.
        self._stats: dict[tuple[str, ...], _TriggerStats] = {}  # In order of last poll.

    async def ask(self, trigger: Trigger) -> Answer:
        """Raises QueryError or UnavailableError."""
        is_heavy = len(trigger.query) > _MAX_LIGHT_QUERY
        return await self._polls.run(partial(self.answer, trigger), _key(trigger), is_heavy=is_heavy)

    def answer(self, trigger: Trigger, budget: Budget) -> Answer:
        """Like `ask`, on the caller's thread."""
        known = self._stats.get(_key(trigger))
        query = (known and known.query) or _parsed(trigger)  # Parsing may be slow, and needs no lock.
        with self._store.lock:
            stats, arrival = self._stats_for(trigger), self._arrival()
            stats.query = query
            evaluation = Evaluation(self._store, partial(self._selections.get, now=arrival.now), arrival, budget)
            try:
                result = self._result(trigger, query, stats, evaluation)
            except (QueryError, UnavailableError) as error:
                stats.invalid += isinstance(error, QueryError)
                stats.unknown += isinstance(error, UnavailableError)
                self._record(trigger, stats, evaluation, math.nan, str(error))
                raise
            self._record(trigger, stats, evaluation, result.value, "")
            return Answer(*result, stats.warnings)

    def target_of(self, trigger: Trigger, metadata: Mapping[str, str]) -> float:
        """Raises QueryError. KEDA then makes no HPA and shows no event, so log the error."""
        try:
            target = target_value(metadata)
        except QueryError as error:
            with self._store.lock:
                stats = self._stats_for(trigger)
                stats.invalid += 1
                if str(error) != stats.spec_failure:
                    stats.spec_failure = str(error)
                    self._log.warning(_NO_HPA, cause=str(error), **stats.labels)
            raise
        if known := self._stats.get(_key(trigger)):
            known.spec_failure = ""
        return target

    async def try_query(self, query: str, operation: str) -> float:
        """Evaluate an ad hoc query. It records nothing, and ignores `value_if_not_found`."""

        def evaluate(budget: Budget) -> float:
            parsed = Query(query)
            with self._store.lock:
                evaluation = Evaluation(self._store, self._selections.peek, self._arrival(), budget)
                result = evaluation.result(parsed.expanded(self._store, operation))
                return _clamped(result.value if result else 0.0, Trigger(query))

        return await self._polls.run(evaluate, None, is_heavy=len(query) > _MAX_LIGHT_QUERY)

    def _result(
        self, trigger: Trigger, parsed: Query | QueryError, stats: _TriggerStats, evaluation: Evaluation
    ) -> Result:
        if isinstance(parsed, QueryError):
            raise parsed.with_traceback(None)  # Else it would grow with each poll.
        if_empty = self._if_empty if trigger.if_empty is None else trigger.if_empty
        query = parsed.expanded(self._store, trigger.operation)
        stats.tree = query.tree
        result = evaluation.result(query, has_default=if_empty is not None)
        return result._replace(value=_clamped(result.value, trigger)) if result else Result(if_empty or 0.0)

    def _record(
        self, trigger: Trigger, stats: _TriggerStats, evaluation: Evaluation, value: float, failure: str
    ) -> None:
        stats.value, stats.matches = value, evaluation.counted
        self._record_failure(stats, failure)
        is_report_due = self._now() - self._report.refreshed_at >= _REPORT_EVERY
        if is_report_due and any(one.held for one in evaluation.matches.values()):
            self._report.refresh()
        stats.record_answer(self._context.clock.time_ns() / 1e9)
        self._log_warnings(stats, list(dict.fromkeys([*trigger.ignored, *evaluation.warnings])))

    def check_polling(self) -> None:
        """Warn when KEDA stops polling a trigger, because nothing else would show that it cannot reach us."""
        now = self._context.clock.monotonic()
        with self._store.lock:
            for stats in self._stats.values():
                if stats.is_abandoned(now) and _ABANDONED not in stats.warnings:
                    stats.warnings = [*stats.warnings, _ABANDONED]
                    self._log.warning(_ABANDONED, **stats.labels)

    def warnings(self) -> Iterator[str]:
        if self._last_polled and not self._stats:
            minutes = (self._context.clock.monotonic() - self._last_polled.polled_at) // 60
            yield f"KEDA has asked nothing for {minutes:.0f} minutes"

    def forget_idle(self, seconds: float) -> None:
        horizon = self._context.clock.monotonic() - seconds
        with self._store.lock:
            for key in [key for key, stats in self._stats.items() if stats.polled_at <= horizon]:
                self._unregister(key)

    def describe(self) -> Iterator[QueryState]:
        with self._store.lock:
            all_stats = list(self._stats.values())
        for stats in all_stats:
            yield QueryState(
                **stats.labels,
                answers=partial(self._recent_answers, stats),
                matches=stats.matches,
                error=stats.spec_failure or stats.failure or None,
                warnings=stats.warnings,
                series=partial(self._series_behind, stats),
            )

    def _recent_answers(self, stats: _TriggerStats) -> list[tuple[float, float]]:
        with self._store.lock:
            return list(zip(stats.times, stats.values, strict=True))

    def _series_behind(self, stats: _TriggerStats) -> Iterator[SeriesState]:
        with self._store.lock:
            leaves = list(leaves_of(stats.tree, self._store)) if stats.tree else []
        for selector in dict.fromkeys(stored for leaf in leaves for stored in leaf.stored):
            with self._store.lock:
                matches = self._selections.peek(selector).matches(self._store, self._now())
            for state, some in (("live", matches.current), ("held", matches.held), ("ended", matches.ended)):
                for series in some:
                    value = series.values[-1] if series.values and not selector.holds_buckets else None
                    yield SeriesState(selector.name, series.labels.to_dict(), series.resource.to_dict(), state, value)

    def _now(self) -> int:
        return microseconds(self._context.clock.monotonic())

    def _arrival(self) -> Arrival:
        return Arrival(self._now(), self._context.clock.time_ns() // 1000)

    def _stats_for(self, trigger: Trigger) -> _TriggerStats:
        key = _key(trigger)
        stats = self._stats.pop(key, None) or self._register(key)
        stats.polled_at, self._stats[key] = self._context.clock.monotonic(), stats
        self._last_polled = stats
        return stats

    def _register(self, key: tuple[str, ...]) -> _TriggerStats:
        if len(self._stats) >= _MAX_TRIGGERS:
            self._unregister(next(iter(self._stats)))
        names = ("namespace", "scaled_object", "query", "operation")
        stats = _TriggerStats({name: text[:_MAX_LABEL_LENGTH] for name, text in zip(names, key, strict=True)})
        meters, labels = self._context.meters, {"exporter": self._context.id, **stats.labels}
        meters.observe(_VALUE, lambda: stats.value, **labels)
        meters.observe(_MATCHES, lambda: stats.matches, **labels)
        meters.observe(_ERRORS, lambda: stats.invalid, **labels, reason="invalid")
        meters.observe(_ERRORS, lambda: stats.unknown, **labels, reason="unknown")
        return stats

    def _unregister(self, key: tuple[str, ...]) -> None:
        meters, labels = self._context.meters, {"exporter": self._context.id, **self._stats.pop(key).labels}
        meters.forget(_VALUE, **labels)
        meters.forget(_MATCHES, **labels)
        meters.forget(_ERRORS, **labels, reason="invalid")
        meters.forget(_ERRORS, **labels, reason="unknown")

    def _record_failure(self, stats: _TriggerStats, failure: str) -> None:
        if failure != stats.failure:
            stats.failure, log = failure, self._log.bind(stats.labels)
            if failure:
                log.warning("A query has no answer", cause=failure)
            else:
                log.info("A query has an answer again")

    def _log_warnings(self, stats: _TriggerStats, warnings: list[str]) -> None:
        stats.warnings = warnings
        for warning in warnings:
            if warning not in stats.logged and len(stats.logged) < _MAX_WARNINGS:
                stats.logged.add(warning)
                self._log.warning("A query may not mean what it says", cause=warning, **stats.labels)


def _key(trigger: Trigger) -> tuple[str, ...]:
    operation = "promql" if trigger.is_promql else trigger.operation or "last_one"
    return trigger.namespace, trigger.name, trigger.query, operation


def _parsed(trigger: Trigger) -> Query | QueryError:
    try:
        return Query(trigger.query, is_promql=trigger.is_promql)
    except QueryError as error:
        return error


def _clamped(value: float, trigger: Trigger) -> float:
    """Clamp the value. Refuse infinity and NaN, because KEDA would read 0 and scale a busy service down."""
    value = value if math.isnan(value) else min(max(value, trigger.clamp_min), trigger.clamp_max)
    if not math.isfinite(value):
        raise UnavailableError(_NOT_A_NUMBER if math.isnan(value) else _INFINITE)
    return value
