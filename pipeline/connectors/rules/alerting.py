"""An alerting rule: its alerts go from pending to firing to resolved, and are sent again while they last."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import quote_plus

from pipeline.connectors.rules.notifier import Alert
from pipeline.connectors.rules.rule import Group, Rule
from pipeline.connectors.rules.settings import RuleSettings
from pipeline.connectors.rules.templates import Query, Template, TemplateError
from pipeline.errors import within
from pipeline.promql.ast import METRIC_NAME
from pipeline.promql.errors import ExecutionError
from pipeline.promql.labels import Labels
from pipeline.promql.values import Sample, Vector

AlertState: TypeAlias = Literal["pending", "firing", "resolved"]

# These three figures are Prometheus's.
_RESEND_DELAY = 60_000
_VALID_FOR_RESENDS = 4
_RESOLVED_KEPT_FOR = 15 * 60_000  # A resolution is sent again for this long, in case an Alertmanager missed it.


class External(NamedTuple):
    labels: Mapping[str, str]
    url: str


@dataclass(slots=True)
class TrackedAlert:
    labels: Labels
    annotations: Mapping[str, str]
    value: Sample
    active_at: int
    state: AlertState = "pending"
    fired_at: int = 0
    resolved_at: int = 0
    absent_since: int | None = None  # Set while only keep_firing_for keeps it firing.
    sent_at: int | None = None  # None until its current state has been sent.


class AlertingRule(Rule):
    KIND = "alerting"

    def __init__(
        self, settings: RuleSettings, labels: Mapping[str, str], group: Group, place: str, external: External
    ) -> None:
        super().__init__(settings, labels, group, place)
        self.metric, self._external = "ALERTS", external
        self.pending_for, self._keep_firing_for = round(settings.for_ * 1000), round(settings.keep_firing_for * 1000)
        self._label_templates = _compiled(labels, "labels")
        self._annotation_templates = _compiled(settings.annotations, "annotations")
        templates = *self._label_templates.values(), *self._annotation_templates.values()
        self.template_queries = [tree for template in templates for tree in template.queries]
        self.alerts: dict[Labels, TrackedAlert] = {}

    def inherit(self, old: Rule) -> None:
        super().inherit(old)
        assert isinstance(old, AlertingRule)
        self.alerts = old.alerts

    def follow_clock(self, step: int) -> None:
        super().follow_clock(step)
        for alert in self.alerts.values():
            alert.active_at += step
            alert.fired_at += step
            alert.resolved_at += step
            alert.absent_since, alert.sent_at = alert.absent_since and alert.absent_since + step, None

    def results(self, vector: Vector, time: int, query: Query) -> Vector:
        alerts: dict[Labels, TrackedAlert] = {}
        for labels, value in vector.items():
            alert = self._present(labels, value, time, query)
            if self.waiting and alert.active_at == time:  # The alerts from before a reload go on.
                continue
            if alerts.setdefault(alert.labels, alert) is not alert:
                raise ExecutionError(f"two series of the result give the same alert, {alert.labels}")
        for labels, old in self.alerts.items():
            if labels not in alerts and (kept := self._absent(old, time)):
                alerts[labels] = kept
        active = [alert for alert in alerts.values() if alert.state != "resolved"]
        for alert in active:
            is_due = time - alert.active_at >= self.pending_for  # A reload may have made `for` longer.
            if is_due != (alert.state == "firing"):
                alert.state, alert.fired_at, alert.sent_at = "firing" if is_due else "pending", time, None
        try:
            self.check_limit(len(active), "alerts")
        except ExecutionError:
            self.alerts = {}
            raise
        self.alerts = alerts
        return {one.labels.with_values({METRIC_NAME: self.metric, "alertstate": one.state}): 1.0 for one in active}

    def due_notifications(self, time: int) -> list[Alert]:
        """Return the alerts that have changed, or were last sent over a minute ago, and note that they are sent."""
        due = [
            alert
            for alert in self.alerts.values()
            if alert.state != "pending" and (alert.sent_at is None or time - alert.sent_at > _RESEND_DELAY)
        ]
        for alert in due:
            alert.sent_at = time
        return [self._notification(alert, time) for alert in due]

    def last_notifications(self, time: int, restart: int) -> list[Alert]:
        """Return the firing alerts, valid until a new process can fire them again. `restart` excludes `for`."""
        firing = (alert for alert in self.alerts.values() if alert.state == "firing")
        return [self._notification(alert, time + restart + self.pending_for) for alert in firing]

    def _notification(self, alert: TrackedAlert, time: int) -> Alert:
        valid_until = time + _VALID_FOR_RESENDS * max(self.group.interval, _RESEND_DELAY)
        ends_at, url = alert.resolved_at if alert.state == "resolved" else valid_until, self._external.url.rstrip("/")
        link = url and f"{url}/graph?g0.expr={quote_plus(self.expression)}&g0.tab=1"
        return Alert(dict(alert.labels), dict(alert.annotations), alert.fired_at, ends_at, link)

    def _present(self, series: Labels, value: Sample, time: int, query: Query) -> TrackedAlert:
        own = self._expanded(self._label_templates, series, value, query)
        labels = series.with_values({**own, METRIC_NAME: "", "alertname": self.name})
        annotations = self._expanded(self._annotation_templates, series, value, query)
        old = self.alerts.get(labels)
        if old is None or old.state == "resolved":
            return TrackedAlert(labels, annotations, value, time)
        return replace(old, annotations=annotations, value=value, absent_since=None)

    def _absent(self, alert: TrackedAlert, time: int) -> TrackedAlert | None:
        if alert.state == "resolved":
            return alert if time - alert.resolved_at <= _RESOLVED_KEPT_FOR else None
        if alert.state == "pending":
            return None
        since = time if alert.absent_since is None else alert.absent_since
        if time - since < self._keep_firing_for or self.lacks_series:  # The series that are kept out may still be bad.
            return replace(alert, absent_since=since)
        return replace(alert, state="resolved", resolved_at=time, sent_at=None)

    def _expanded(
        self, templates: Mapping[str, Template], series: Labels, value: Sample, query: Query
    ) -> dict[str, str]:
        texts = {}
        for name, template in templates.items():
            try:
                texts[name] = template.expand(series, value, self._external.labels, self._external.url, query)
            except TemplateError as error:  # As in Prometheus, the alert still goes out.
                texts[name] = f"<error expanding template: {error}>"
                if not any(warning.startswith(f'the template of "{name}" fails') for warning in self.warnings):
                    self.warnings += (f'the template of "{name}" fails: {error}',)
        return texts


def _compiled(texts: Mapping[str, str], key: str) -> dict[str, Template]:
    templates = {}
    for name, text in texts.items():
        with within(key, name):
            templates[name] = Template(text)
    return templates
