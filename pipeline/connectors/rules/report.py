"""Tells the user how the rules are doing: in the log, in own metrics and on the status page."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pipeline.component import Context
from pipeline.component.description import ActiveAlert, EvaluatedRule
from pipeline.connectors.rules.alerting import AlertingRule
from pipeline.connectors.rules.rule import Group, Rule
from pipeline.connectors.rules.rule_set import RuleSet
from pipeline.promql.histogram import NativeHistogram
from pipeline.store.feed import FeedTelemetry
from pipeline.telemetry.meters import Meter

_EVALUATIONS = Meter("rules_evaluations", "counter", "Evaluations of rules, failed ones too.")
_FAILURES = Meter("rules_evaluation_failures", "counter", "Evaluations of rules that failed.")
_MISSED = Meter("rules_missed_iterations", "counter", "Times that a group was skipped because rules were slow.")
_DURATION = Meter("rules_last_duration", "gauge", "How long the last evaluation of a group took.", unit="s")
_WAITING = Meter("rules_waiting", "gauge", "Rules that wait for the warm-up or for history.")
_ALERTS = Meter("rules_alerts", "gauge", "Alerts that are pending or firing.")

FEED_TELEMETRY = FeedTelemetry(
    Meter("rules_series", "gauge", "Series that the rules' store holds."),
    Meter("rules_skipped_samples", "counter", "Samples that the rules' store did not take."),
    {},
    "The rules' store is full, so some rules give no result. Filter what it is sent, or raise max_series.",
)


class _Logged(NamedTuple):
    is_waiting: bool = False
    is_partial: bool = False
    error: str = ""
    warnings: tuple[str, ...] = ()


class RuleReport:
    def __init__(self, rules: RuleSet, context: Context) -> None:
        self._rules, self._context = rules, context
        self._log = context.log.unsampled().log_only()  # A line is logged only when something changes.
        self._logged: dict[Rule, _Logged] = {}
        self._observed: list[tuple[Meter, dict[str, str]]] = []

    def start(self) -> None:
        meters, own = self._context.meters, {"connector": self._context.id}
        by_name: dict[str, list[Group]] = {}  # Groups in different files may share a name.
        for group in self._rules.groups:
            by_name.setdefault(group.name, []).append(group)
        readings = [(_ALERTS, own | {"state": one}, partial(self._alerts, one)) for one in ("pending", "firing")]
        for name, groups in by_name.items():
            labels, rules = own | {"group": name}, [rule for group in groups for rule in group.rules]
            readings += [(_DURATION, labels, partial(_duration, rules)), (_WAITING, labels, partial(_waiting, rules))]
            for meter in (_EVALUATIONS, _FAILURES, _MISSED):
                meters.count(meter, **labels)
        for meter, labels, read in readings:
            meters.observe(meter, read, **labels)
            self._observed.append((meter, labels))

    def close(self) -> None:
        for meter, labels in self._observed:
            self._context.meters.forget(meter, **labels)

    def warm_up_changed(self, cause: str) -> None:
        if cause:
            self._log.info("No rule is evaluated until each source has reported.", cause=cause)
        else:
            self._log.info("The warm-up is over, and rules are evaluated.")

    def clock_set(self, step: int) -> None:
        self._log.warning("The clock has been set, so rules wait for new samples.", seconds=round(step / 1000))

    def warnings(self, warm_up: str) -> Iterator[str]:
        if warm_up:
            yield f"it is warming up, and evaluates no rule: {warm_up}"
        elif waiting := [rule for rule in self._rules.rules if rule.waiting]:
            others = f" So do {len(waiting) - 1:,} more." if len(waiting) > 1 else ""
            yield f"{waiting[0].name} waits: {waiting[0].waiting}.{others}"

    def missed(self, group: Group, iterations: int) -> None:
        self._count(_MISSED, group, iterations)
        message = "Rules are slower than their interval, so a group's evaluations are skipped."
        self._context.log.warning(message, group=group.name, missed=iterations)

    def evaluated(self, group: Group, time: int) -> None:
        evaluated = [rule for rule in group.rules if rule.evaluated_at == time]
        self._count(_EVALUATIONS, group, len(evaluated))
        self._count(_FAILURES, group, sum(bool(rule.error) for rule in evaluated))
        for rule in group.rules:
            self._log_changes(rule)

    def describe(self) -> Iterator[EvaluatedRule]:
        for rule in self._rules.rules:
            yield EvaluatedRule(
                rule.KIND,
                rule.name,
                rule.group.name,
                rule.place,
                rule.expression,
                None if rule.evaluated_at is None else rule.evaluated_at / 1000,
                rule.duration,
                len(rule.sent),
                rule.is_partial,
                rule.waiting,
                rule.error,
                rule.warnings + rule.hints,
                partial(_active_alerts, rule),
            )

    def _log_changes(self, rule: Rule) -> None:
        last = self._logged.get(rule, _Logged())
        now = _Logged(bool(rule.waiting), rule.is_partial, rule.error, rule.warnings + rule.hints)
        if now == last:
            return
        self._logged[rule] = now
        log = self._log.bind({"name": rule.name, "place": rule.place})
        if now.is_waiting and not last.is_waiting:
            log.info("A rule waits", cause=rule.waiting)
        elif now.is_partial and not (last.is_partial or now.is_waiting):
            log.info("An alerting rule runs on less history than its ranges ask for, so it may miss alerts.")
        if now.error and now.error != last.error:
            log.error("A rule fails", error=now.error)
        elif (last.is_waiting or last.error) and not (now.is_waiting or now.error):
            log.info("A rule now gives results.")
        for warning in (one for one in now.warnings if one not in last.warnings):
            log.warning("A rule may not mean what it says" if warning in rule.hints else "A rule warns", cause=warning)

    def _count(self, meter: Meter, group: Group, amount: int) -> None:
        self._context.meters.count(meter, connector=self._context.id, group=group.name).value += amount

    def _alerts(self, state: str) -> float:
        alerting = (rule for rule in self._rules.rules if isinstance(rule, AlertingRule))
        return sum(alert.state == state for rule in alerting for alert in rule.alerts.values())


def _duration(rules: list[Rule]) -> float:
    return sum(rule.duration for rule in rules)


def _waiting(rules: list[Rule]) -> float:
    return sum(bool(rule.waiting) for rule in rules)


def _active_alerts(rule: Rule) -> list[ActiveAlert]:
    return [
        ActiveAlert(one.labels, one.annotations, one.state, one.active_at / 1000, _number(one.value))
        for one in (rule.alerts.values() if isinstance(rule, AlertingRule) else ())
        if one.state != "resolved"
    ]


def _number(value: float | NativeHistogram) -> float | None:
    return None if isinstance(value, NativeHistogram) else value
