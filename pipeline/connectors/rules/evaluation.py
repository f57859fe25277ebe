"""Evaluates the rules of a group in order, at one time. It runs on the connector's thread."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from pipeline.config.settings import duration_text
from pipeline.connectors.rules.alerting import AlertingRule
from pipeline.connectors.rules.for_scaler import results_for_scaler
from pipeline.connectors.rules.inputs import InputFilter
from pipeline.connectors.rules.lateness import lateness_warnings
from pipeline.connectors.rules.no_match import Hints
from pipeline.connectors.rules.notifier import Alert
from pipeline.connectors.rules.output import BatchBuilder, is_exportable
from pipeline.connectors.rules.readiness import Readiness
from pipeline.connectors.rules.results import Results
from pipeline.connectors.rules.rule import Group, RecordingRule, Rule
from pipeline.connectors.rules.rule_set import RuleSet
from pipeline.connectors.rules.settings import RulesSettings
from pipeline.connectors.rules.templates import TemplateError
from pipeline.data.batch import Batch
from pipeline.prometheus.durations import interval_text
from pipeline.promql.ast import MatrixSelector, Node, Subquery, ValueType, VectorSelector
from pipeline.promql.budget import Budget
from pipeline.promql.errors import LimitError, ParseError, QueryError
from pipeline.promql.labels import NO_LABELS
from pipeline.promql.parser import parse
from pipeline.promql.values import Vector
from pipeline.runtime.clock import Clock
from pipeline.store.history import Asker, Subject
from pipeline.store.ingest import Arrival
from pipeline.store.limits import microseconds
from pipeline.store.naming import subject_of
from pipeline.store.querier import Querier
from pipeline.store.store import Store

_UPKEEP_INTERVAL = 60_000  # Between searches for near misses, and between expiries of results.
_FULL = "max_series keeps out some of the series that it selects"
_FRACTIONS = "its histograms have fractions, which OTLP cannot carry, so only other rules see them"
_RESULTS_LIMITED = "max_history_samples allows no more history of the results that it reads"
_REPORTED_OTHERWISE = re.compile("before the collector started|history is now growing|^max_series keeps out")


class _StoppedError(Exception):
    pass


class Memory(NamedTuple):
    """What outlives a reload, beside the state of each rule."""

    store: Store
    results: Results
    readiness: Readiness


class Outcome(NamedTuple):
    batch: Batch
    batch_for_scaler: Batch | None
    alerts: list[Alert]
    unexportable: int


class RuleEvaluator:
    def __init__(
        self, rules: RuleSet, inputs: InputFilter, memory: Memory, settings: RulesSettings, clock: Clock
    ) -> None:
        self._rules, self._inputs, self._settings, self._clock = rules, inputs, settings, clock
        self._store, self._results, self._readiness = memory
        self._querier, self._hints = Querier(memory.store), Hints(memory.store, inputs, rules.writers)
        self._builders = {group: BatchBuilder(settings.external_labels) for group in rules.groups}
        self._scaler_builders = {group: BatchBuilder(settings.external_labels) for group in rules.groups}
        self._history: dict[Subject, int] = {}
        for selector, back in (one for rule in rules.rules for one in rule.all_history(self._now().wall // 1000)):
            self._history[subject_of(selector)] = max(back, self._history.get(subject_of(selector), 0))
        self._upkeep_at: dict[Rule | None, int] = {}
        self.is_stopped = False  # Set it to end an evaluation early.
        self.waits = True  # False evaluates each rule on whatever the store has.

    def ask_history(self) -> None:
        """Call this now and then. A rule that waits, or has a long interval, does not ask by itself."""
        with self._store.lock:
            for subject, duration in self._history.items():
                self._store.history.ask(subject, duration * 1000, self._now().now, Asker.RULE)

    def evaluate(self, group: Group, time: int, feeds_scaler: bool) -> Outcome:
        samples, ended, alerts, unexportable = Vector(), Vector(), list[Alert](), 0
        for rule in group.rules:
            before, started = rule.sent, self._clock.monotonic()
            try:
                has_results = self._run(rule, time)
            except _StoppedError:
                break
            if has_results:
                unexportable += 0 if rule.waiting else len(rule.series) - len(rule.sent)
                samples |= rule.sent
                ended |= {labels: before[labels] for labels in before if labels not in rule.sent}
            if isinstance(rule, AlertingRule) and not rule.error:
                alerts += rule.due_notifications(time)
            rule.duration = self._clock.monotonic() - started
        if self._is_upkeep_due(None, time):
            self._results.expire(time, self._rules.history, self._settings.max_history_samples)
        batch = self._builders[group].build(samples, self._unclaimed(ended), time - group.query_offset)
        return Outcome(batch, self._batch_for_scaler(group, time) if feeds_scaler else None, alerts, unexportable)

    def _batch_for_scaler(self, group: Group, time: int) -> Batch:
        samples, ended = Vector(), Vector()
        for rule in (rule for rule in group.rules if rule.evaluated_at == time or rule.waiting):
            own_samples, own_ended = results_for_scaler(rule, self._store, self._now().now)
            samples |= own_samples
            ended |= own_ended
        return self._scaler_builders[group].build(samples, self._unclaimed(ended), time - group.query_offset)

    def end(self, removed: Iterable[Rule], time: int) -> list[Batch]:
        """Return staleness markers for the series of rules that are gone."""
        batches = []
        for rule in removed:
            at = _marker_time(rule, time)
            self._results.write(rule.metric, {}, self._unclaimed(rule.series), at)
            ended = self._unclaimed(rule.sent_to_scaler | rule.sent)
            batches.append(BatchBuilder(self._settings.external_labels).build({}, ended, at))
        return batches

    def relabel(self, successor: RulesSettings, time: int) -> list[Batch]:
        """Return markers for the series that a change of external_labels renames. Call it on the old evaluator."""
        batches, old, new = [], self._settings.external_labels, successor.external_labels
        for rule in self._rules.rules if old != new else ():
            sent = rule.sent_to_scaler | rule.sent
            ended = {labels: one for labels, one in sent.items() if {**old, **labels} != {**new, **labels}}
            batches.append(BatchBuilder(old).build({}, ended, _marker_time(rule, time)))
        return batches

    def _run(self, rule: Rule, time: int) -> bool:
        """Return whether the rule has new results. One that fails leaves its series as they are, without markers."""
        at, now = time - rule.group.query_offset, self._now()
        if obstacle := self._readiness.obstacle(rule, at, now.now) if self.waits else "":
            rule.waiting = obstacle
            return False
        self._check_history(rule, at, now)
        try:
            series = self._results_of(rule, time, now)
            if self._results.size + self._results.count_new(rule.metric, series) > self._settings.max_series:
                raise LimitError(f"the rules give more than max_series, {self._settings.max_series:,} series")
        except QueryError as error:
            rule.evaluated_at, rule.error = time, str(error)
            return False
        before, rule.series, rule.evaluated_at, rule.error = rule.series, series, time, ""
        self._results.write(rule.metric, series, self._unclaimed({one: 0.0 for one in before if one not in series}), at)
        is_withheld = rule.waiting and isinstance(rule, RecordingRule)
        rule.sent = {} if is_withheld else {labels: one for labels, one in series.items() if is_exportable(one)}
        if len(rule.sent) < len(series) and not is_withheld:
            rule.warnings += (_FRACTIONS,)
        if self._inputs.seen and self._is_upkeep_due(rule, time):
            rule.hints = self._hints.of(rule)
        return True

    def _check_history(self, rule: Rule, at: int, now: Arrival) -> None:
        """A rule that waits is still evaluated. Alerts read a recording rule's result, and old alerts go on."""
        shortfall = self._shortfall(rule, rule.tree, at, now)
        rule.is_partial, rule.waiting = bool(shortfall), ""
        if shortfall and self.waits:
            causes = (self._shortfall(rule, condition, at, now) for condition in rule.misled_conditions)
            rule.waiting = shortfall if isinstance(rule, RecordingRule) else next(filter(None, causes), "")
        rule.complete_since = None if rule.waiting else at if rule.complete_since is None else rule.complete_since

    def _shortfall(self, rule: Rule, tree: Node, at: int, now: Arrival) -> str:
        """Return what history this part of the rule lacks, or ""."""
        if incomplete := self._readiness.incomplete_input(rule, tree):
            return f"it reads {incomplete.name}, which waits too"
        missing = max(self._querier.missing_history(tree, at, now), self._readiness.missing_history(rule, tree, at))
        return f"it needs {interval_text(-(-missing // 1000))} more of history" if missing > 0 else ""

    def _results_of(self, rule: Rule, time: int, now: Arrival) -> Vector:
        has_range = any(isinstance(node, MatrixSelector | Subquery) for node in rule.tree.walk())
        rule.lacks_series = self._readiness.lacks_series(rule, self._inputs.seen, now.now, in_window=has_range)
        if rule.lacks_series and isinstance(rule, RecordingRule):
            raise LimitError(f"{_FULL}, so its result would be wrong; raise max_series")
        deadline = self._clock.monotonic() + self._settings.query_timeout  # Its templates share this.
        vector, warnings = self._query(rule.tree, time - rule.group.query_offset, now, deadline)
        rule.warnings = tuple(one for one in warnings if not _REPORTED_OTHERWISE.search(one))
        rule.warnings += lateness_warnings(rule, self._store, now)
        if rule.lacks_series:
            rule.warnings += (f"{_FULL}, so it may miss alerts, and resolves none",)
        if not self._results.limited.isdisjoint(one.name for one in rule.selectors):
            rule.warnings += (_RESULTS_LIMITED,)
        return rule.results(vector, time, cache(partial(self._template_query, time=time, now=now, deadline=deadline)))

    def _template_query(
        self, text: str, time: int, now: Arrival, deadline: float
    ) -> list[tuple[Mapping[str, str], object]]:
        try:
            tree = parse(text)
            if tree.type not in (ValueType.VECTOR, ValueType.SCALAR):
                raise TemplateError(f"it needs an instant vector or a scalar, and this is a {tree.type}")
            if not all(self._inputs.keeps(node) for node in tree.walk() if isinstance(node, VectorSelector)):
                raise TemplateError("it selects a metric that is not kept")
            return list(self._query(tree, time, now, deadline)[0].items())
        except (ParseError, QueryError) as error:
            raise TemplateError(str(error)) from None

    def _query(self, tree: Node, at: int, now: Arrival, deadline: float) -> tuple[Vector, Iterable[str]]:
        def check_time() -> None:
            if self.is_stopped:
                raise _StoppedError
            if self._clock.monotonic() > deadline:
                raise LimitError(f"it takes longer than query_timeout, {duration_text(self._settings.query_timeout)}")

        check_time()
        value, warnings, _ = self._querier.instant(
            tree,
            at,
            Budget(self._settings.max_samples, check_time),
            now,
            asker=Asker.RULE,
            default_step=round(self._settings.evaluation_interval * 1000),
            beside=self._results,
            allows_short=True,
        )
        assert isinstance(value, dict | float)
        return value if isinstance(value, dict) else {NO_LABELS: value}, warnings

    def _unclaimed(self, ended: Vector) -> Vector:
        """Leave out the series that have moved to another rule."""
        return {
            labels: value
            for labels, value in ended.items()
            if not any(
                labels in rule.series and not rule.waiting for rule in self._rules.writers.get(labels["__name__"], ())
            )
        }

    def _is_upkeep_due(self, rule: Rule | None, time: int) -> bool:
        if is_due := abs(time - self._upkeep_at.get(rule, 0)) >= _UPKEEP_INTERVAL:
            self._upkeep_at[rule] = time
        return is_due

    def _now(self) -> Arrival:
        return Arrival(microseconds(self._clock.monotonic()), self._clock.time_ns() // 1000)


def _marker_time(rule: Rule, time: int) -> int:
    """A marker must be later than the rule's last sample."""
    return max(time, (rule.evaluated_at or 0) + 1) - rule.group.query_offset
