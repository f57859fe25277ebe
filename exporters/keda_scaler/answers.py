"""Answers triggers, and keeps each one's account in the log and in our own metrics."""

import math
from array import array
from collections.abc import Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import partial

from exporters.keda_scaler.evaluate import Evaluation, UnavailableError
from exporters.keda_scaler.query import Node, QueryError, parse, selectors_in
from exporters.keda_scaler.selection_cache import Selections
from exporters.keda_scaler.source_report import SourceReport
from exporters.keda_scaler.trigger import Trigger, target_value
from pipeline.component import Context
from pipeline.component.description import QueryState, SeriesState
from pipeline.store.limits import SECOND, microseconds
from pipeline.store.store import Store
from pipeline.telemetry.meters import Meter

_VALUE = Meter("scaler_query_value", "gauge", "The last answer to a trigger; NaN if it had none.")
_MATCHES = Meter("scaler_query_matches", "gauge", "Series behind the last answer to a trigger.")
_ERRORS = Meter("scaler_query_errors", "counter", "Times that a trigger was invalid, or its answer unknown.")

_MAX_TRIGGERS = 5_000
_LONGEST_SHOWN = 500
_MAX_REMARKS = 50
_MAX_ANSWERS_KEPT = 120
_REPORT_EVERY = 2 * SECOND
_UNASKED_AFTER = 180  # Six of KEDA's default polling intervals.
_UNASKED = "KEDA has stopped asking this query"
_SAME_POLL = 0.5  # KEDA asks twice in a row: for the value, and whether it is active.


@dataclass
class _Account:
    labels: dict[str, str]
    tree: Node | None = None
    asked: float = 0.0
    value: float = math.nan
    matches: int = 0
    invalid: int = 0
    unknown: int = 0
    failure: str = ""
    spec_failure: str = ""
    said: set[str] = field(default_factory=set)
    remarks: Sequence[str] = ()  # On the last answer.
    times: MutableSequence[float] = field(default_factory=lambda: array("d"))
    values: MutableSequence[float] = field(default_factory=lambda: array("d"))

    def is_unasked(self, now: float) -> bool:
        """An invalid trigger is not polled, and has its own warning."""
        gap = self.times[-1] - self.times[-2] if len(self.times) > 1 else 0
        return bool(self.times) and now - self.asked > max(_UNASKED_AFTER, 3 * gap)

    def note_answer(self, time: float) -> None:
        if self.times and 0 <= time - self.times[-1] < _SAME_POLL:
            self.values[-1] = self.value
            return
        self.times.append(time)
        self.values.append(self.value)
        del self.times[:-_MAX_ANSWERS_KEPT], self.values[:-_MAX_ANSWERS_KEPT]


class Answers:
    def __init__(
        self, store: Store, selections: Selections, report: SourceReport, context: Context, if_empty: float | None
    ) -> None:
        self._store, self._selections, self._report = store, selections, report
        self._context, self._if_empty, self._log = context, if_empty, context.log.unsampled().log_only()
        self._last_asked: _Account | None = None  # It stays when all accounts are forgotten.
        self._accounts: dict[tuple[str, ...], _Account] = {}  # The one that was asked last stands last.

    def answer(self, trigger: Trigger) -> float:
        """Raises QueryError or UnavailableError."""
        with self._store.lock:
            return self._answer(trigger)

    def target_of(self, trigger: Trigger, metadata: Mapping[str, str]) -> float:
        """Raises QueryError. KEDA shows that to nobody, and makes no HPA, so we have to tell."""
        try:
            target = target_value(metadata)
        except QueryError as error:
            with self._store.lock:
                account = self._account(trigger)
                account.invalid += 1
                if str(error) != account.spec_failure:
                    account.spec_failure = str(error)
                    self._log.warning(
                        "A trigger is invalid, so KEDA makes no HPA for it", cause=str(error), **account.labels
                    )
            raise
        if account_ := self._accounts.get(_key(trigger)):
            account_.spec_failure = ""
        return target

    def _answer(self, trigger: Trigger) -> float:
        account, now = self._account(trigger), self._now()
        evaluation = Evaluation(self._store, partial(self._selections.asked, now=now), trigger.operation, now)
        if_empty = self._if_empty if trigger.if_empty is None else trigger.if_empty
        account.value = math.nan
        try:
            account.tree = parse(trigger.query) if account.tree is None else account.tree
            value = evaluation.value(account.tree, has_stand_in=if_empty is not None)
            account.value = (if_empty or 0.0) if value is None else _usable(value, trigger)
        except QueryError as error:
            account.invalid += 1
            self._note_failure(account, str(error))
            raise
        except UnavailableError as error:
            account.unknown += 1
            self._note_failure(account, str(error))
            raise
        else:
            self._note_failure(account, "")
        finally:
            account.matches = evaluation.counted
            if now - self._report.refreshed_at >= _REPORT_EVERY and any(
                one.held for one in evaluation.matches.values()
            ):
                self._report.refresh()
            account.note_answer(self._context.clock.time_ns() / 1e9)
            self._remark(account, [*trigger.ignored, *evaluation.doubts])
        return account.value

    def try_query(self, query: str, operation: str) -> float:
        """For somebody who is trying one out: it leaves no trace, and has no stand-in value."""
        with self._store.lock:
            evaluation = Evaluation(self._store, self._selections.peek, operation, self._now())
            return _usable(evaluation.value(parse(query)) or 0.0, Trigger(query))

    def check_polling(self) -> None:
        """KEDA may have lost its way to us, and nothing else would say so."""
        now = self._context.clock.monotonic()
        with self._store.lock:
            for account in self._accounts.values():
                if account.is_unasked(now) and _UNASKED not in account.remarks:
                    account.remarks = [*account.remarks, _UNASKED]
                    self._log.warning(_UNASKED, **account.labels)

    def warnings(self) -> Iterator[str]:
        if self._last_asked and not self._accounts:
            minutes = (self._context.clock.monotonic() - self._last_asked.asked) // 60
            yield f"KEDA has asked nothing for {minutes:.0f} minutes"

    def forget_idle(self, seconds: float) -> None:
        horizon = self._context.clock.monotonic() - seconds
        with self._store.lock:
            for key in [key for key, account in self._accounts.items() if account.asked <= horizon]:
                self._forget(key)

    def describe(self) -> Iterator[QueryState]:
        with self._store.lock:
            accounts = list(self._accounts.values())
        for account in accounts:
            yield QueryState(
                **account.labels,
                answers=partial(self._recent_answers, account),
                matches=account.matches,
                error=account.spec_failure or account.failure or None,
                warnings=account.remarks,
                series=partial(self._series_behind, account),
            )

    def _recent_answers(self, account: _Account) -> list[tuple[float, float]]:
        with self._store.lock:
            return list(zip(account.times, account.values, strict=True))

    def _series_behind(self, account: _Account) -> Iterator[SeriesState]:
        for selector in dict.fromkeys(selectors_in(account.tree)):
            with self._store.lock:
                matches = self._selections.peek(selector).matches(self._store, self._now())
            for state, some in (("live", matches.current), ("held", matches.held), ("ended", matches.ended)):
                for series in some:
                    value = series.values[-1] if series.values and not selector.holds_buckets else None
                    yield SeriesState(selector.name, series.labels.to_dict(), series.resource.to_dict(), state, value)

    def _now(self) -> int:
        return microseconds(self._context.clock.monotonic())

    def _account(self, trigger: Trigger) -> _Account:
        key = _key(trigger)
        account = self._accounts.pop(key, None) or self._open(key)
        account.asked, self._accounts[key] = self._context.clock.monotonic(), account
        self._last_asked = account
        return account

    def _open(self, key: tuple[str, ...]) -> _Account:
        if len(self._accounts) >= _MAX_TRIGGERS:
            self._forget(next(iter(self._accounts)))
        names = ("namespace", "scaled_object", "query", "operation")
        account = _Account({name: text[:_LONGEST_SHOWN] for name, text in zip(names, key, strict=True)})
        meters, labels = self._context.meters, {"exporter": self._context.id, **account.labels}
        meters.observe(_VALUE, lambda: account.value, **labels)
        meters.observe(_MATCHES, lambda: account.matches, **labels)
        meters.observe(_ERRORS, lambda: account.invalid, **labels, reason="invalid")
        meters.observe(_ERRORS, lambda: account.unknown, **labels, reason="unknown")
        return account

    def _forget(self, key: tuple[str, ...]) -> None:
        meters, labels = self._context.meters, {"exporter": self._context.id, **self._accounts.pop(key).labels}
        meters.forget(_VALUE, **labels)
        meters.forget(_MATCHES, **labels)
        meters.forget(_ERRORS, **labels, reason="invalid")
        meters.forget(_ERRORS, **labels, reason="unknown")

    def _note_failure(self, account: _Account, failure: str) -> None:
        if failure != account.failure:
            account.failure, log = failure, self._log.bind(account.labels)
            if failure:
                log.warning("A query has no answer", cause=failure)
            else:
                log.info("A query has an answer again")

    def _remark(self, account: _Account, remarks: list[str]) -> None:
        account.remarks = remarks
        for remark in remarks:
            if remark not in account.said and len(account.said) < _MAX_REMARKS:
                account.said.add(remark)
                self._log.warning("A query may not mean what it says", cause=remark, **account.labels)


def _key(trigger: Trigger) -> tuple[str, ...]:
    return trigger.namespace, trigger.name, trigger.query, trigger.operation or "last_one"


def _usable(value: float, trigger: Trigger) -> float:
    """KEDA would read an infinity or NaN as 0, and scale a busy service down."""
    value = value if math.isnan(value) else min(max(value, trigger.lowest), trigger.highest)
    if not math.isfinite(value):
        raise UnavailableError("the query divides by zero, or its value is too large; a clampMax would stand in for it")
    return value
