"""Records the changes that each rule makes, and builds the report of each rule."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pipeline.cli.explain.changes import ChangeSummary, MetricFilter
from pipeline.cli.explain.items import point_text, texts
from pipeline.cli.explain.report import ReportItem, RuleReport
from pipeline.data.layout import MetricType, Temporality
from pipeline.data.text import value_text
from pipeline.rule_stats.names import Name, NameKind
from pipeline.rule_stats.registry import RuleRegistry
from pipeline.rule_stats.rule import ItemSnapshot, Rule
from pipeline.telemetry.redaction import rule_text

_LABEL_KINDS = (NameKind.LABEL, NameKind.POINT, NameKind.RESOURCE)
_UNITS = {"series": "sample"}
_ENUMS = {"metric.type": MetricType, "metric.temporality": Temporality}
_IN_WORDS = {"scope.metrics": "the number of metrics"}


class RuleTracer:
    def __init__(self, registry: RuleRegistry, metric_filter: MetricFilter) -> None:
        self._registry = registry
        self._changes: defaultdict[Rule, ChangeSummary] = defaultdict(lambda: ChangeSummary(metric_filter))
        self.renamed_to: set[str] = set()
        self._last_around: object = None
        self._last_context: dict[str, str] = {}
        registry.set_tracer(self._record)

    def rules(self) -> list[Rule]:
        """Return all rules. An include list counts as one too, if it dropped something that no entry matched."""
        rules = self._registry.all()
        for whole in [rule for rule in self._changes if rule.kind == "include"]:
            rules.insert(rules.index(whole.group.rules[-1]) + 1, whole)
        return rules

    def rules_of(self, component: str, *, pipeline: str | None = None, job: str | None = None) -> list[Rule]:
        owner = component, pipeline, job
        return [rule for rule in self.rules() if (rule.owner.component, rule.owner.pipeline, rule.owner.job) == owner]

    def reports(self, rules: Iterable[Rule], not_run: Collection[Rule] = ()) -> list[RuleReport]:
        reports, set_earlier = [], set[Name]()
        for rule in rules:
            unmet = [want for want in rule.wants if not (want.is_seen or want.pattern) and want.kind in _LABEL_KINDS]
            absent = [want.text for want in unmet if rule.tried and Name(want.kind, want.text) not in set_earlier]
            changes = self._changes[rule].all()
            if rule.kind == "include" and not changes:
                continue
            reports.append(
                RuleReport(rule.place, text_of(rule), rule.kind, rule not in not_run, rule.matched, absent, changes)
            )
            set_earlier.update(rule.sets)
        return reports

    def _record(self, rule: Rule, before: ItemSnapshot, after: ItemSnapshot | None) -> None:
        changes = self._changes[rule]
        if after and after.name != before.name:
            self.renamed_to.add(after.name)
        if before.points and (after is None or repr(after.points) != repr(before.points)):
            changes.compare_batches(self._points(before), self._points(after) if after else [])
        else:
            changes.compare(self._item(before), after and self._item(after), _UNITS.get(before.kind, before.kind))

    def _item(self, item: ItemSnapshot) -> ReportItem:
        match item.kind:
            case "target":
                return ReportItem("", texts(item.attributes))
            case "resource" | "scope":
                return ReportItem("", {}, "", self._context(item) | texts(item.attributes, item.kind))
        value = point_text(item.fields["value"]) if "value" in item.fields else ""
        return ReportItem(item.name, texts(item.attributes), value, self._context(item))

    def _points(self, metric: ItemSnapshot) -> list[ReportItem]:
        context = self._context(metric)
        return [
            ReportItem(metric.name, texts(attributes), point_text(value), context)
            for attributes, value in metric.points
        ]

    def _context(self, item: ItemSnapshot) -> dict[str, str]:
        """Return the item's resource attributes and fields as text. The last result is cached: it often repeats."""
        around = item.resource, {key: value for key, value in item.fields.items() if key != "value"}
        if around != self._last_around:
            fields = {_IN_WORDS.get(key, key): _field_text(key, value) for key, value in around[1].items()}
            self._last_around, self._last_context = around, texts(item.resource, "resource") | fields
        return self._last_context


def text_of(rule: Rule) -> str:
    if rule.kind == "include":
        return "what is not included"
    if rule.kind in ("metric_name", "resource_attribute"):
        return f"{'exclude' if 'exclude' in rule.path[2:] else 'include'} {rule_text(rule)}"
    return rule_text(rule)


def _field_text(key: str, value: Any) -> str:
    if key in _ENUMS and value in iter(_ENUMS[key]):
        return _ENUMS[key](value).name.lower()
    return value_text(dict(value) if isinstance(value, Mapping) else value)
