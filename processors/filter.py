"""Drops telemetry that matches OTTL conditions, or lists of names and attributes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Literal

from ottl_grammar.groups import ErrorMode, Group, condition_steps, level_of
from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.batch import Batch
from pipeline.data.enum_names import SEVERITIES
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.data.text import value_text
from pipeline.errors import within
from pipeline.processing.include_exclude import Matcher, MatchProperties, Severity, all_of, compile_key, compile_match
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Step
from pipeline.processing.trace_items import item_at
from pipeline.rule_stats.names import NameKind, WantedName, as_dropped, wanted_by_regex
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation
from pipeline.rule_stats.rule import Rule, increment
from pipeline.telemetry.meters import Meter

_FILTERED: dict[Signal, Meter] = {
    "metrics": Meter("processor_filter_datapoints_filtered", "counter", "Metric points that the filter dropped."),
    "logs": Meter("processor_filter_logs_filtered", "counter", "Log records that the filter dropped."),
    "traces": Meter("processor_filter_spans_filtered", "counter", "Spans that the filter dropped."),
}
_OTTL_KEYS: dict[Signal, tuple[str, ...]] = {
    "metrics": ("resource", "metric", "datapoint"),
    "logs": ("resource", "log_record"),
    "traces": ("resource", "span", "spanevent"),
}
_SEVERITY_NUMBERS = {text: number for number, name in enumerate(SEVERITIES) if number for text in (name, str(number))}
# Maps each key of LogMatch to the equivalent key of MatchProperties.
_LOG_KEYS = {
    "resource_attributes": "resources",
    "record_attributes": "attributes",
    "severity_texts": "log_severity_texts",
    "bodies": "log_bodies",
}
_MAX_CACHED_NAMES = 2048


class MetricMatch(Settings):
    UNSUPPORTED = {"expressions": "write the rule in OTTL, under metric_conditions"}
    WITHOUT_EFFECT = ("regexp",)

    match_type: MatchType
    metric_names: tuple[str, ...] = ()
    resource_attributes: tuple[AttributeRule, ...] = ()


class MetricFilters(Settings):
    WITHOUT_EFFECT = ("regexp",)

    include: MetricMatch | None = None
    exclude: MetricMatch | None = None
    resource: tuple[str, ...] = ()
    metric: tuple[str, ...] = ()
    datapoint: tuple[str, ...] = ()


class LogSeverity(Settings):
    min: str = ""
    match_undefined: bool = False

    def __post_init__(self) -> None:
        is_known = not self.min or self.min.upper() in _SEVERITY_NUMBERS
        require(is_known, 'expected a severity such as INFO or WARN2, or "1" to "24"', "min")


class LogMatch(Settings):
    match_type: Literal["", "strict", "regexp"] = ""
    resource_attributes: tuple[AttributeRule, ...] = ()
    record_attributes: tuple[AttributeRule, ...] = ()
    severity_texts: tuple[str, ...] = ()
    severity_number: LogSeverity | None = None
    bodies: tuple[str, ...] = ()


class LogFilters(Settings):
    include: LogMatch | None = None
    exclude: LogMatch | None = None
    resource: tuple[str, ...] = ()
    log_record: tuple[str, ...] = ()


class SpanFilters(Settings):
    include: MatchProperties | None = None
    exclude: MatchProperties | None = None


class TraceFilters(Settings):
    resource: tuple[str, ...] = ()
    span: tuple[str, ...] = ()
    spanevent: tuple[str, ...] = ()


class FilterSettings(Settings):
    UNSUPPORTED = dict.fromkeys(("profiles", "profile_conditions"), "profiles are not carried")

    error_mode: ErrorMode = "ignore"
    metrics: MetricFilters = MetricFilters()
    logs: LogFilters = LogFilters()
    traces: TraceFilters = TraceFilters()
    spans: SpanFilters = SpanFilters()
    metric_conditions: tuple[str | Group, ...] = ()
    log_conditions: tuple[str | Group, ...] = ()
    trace_conditions: tuple[str | Group, ...] = ()

    def __post_init__(self) -> None:
        for signal in ALL_SIGNALS:
            lists, key = _lists_key(signal), _conditions_key(signal)
            has_lists = getattr(self, lists).include or getattr(self, lists).exclude
            legacy = [one for one in _OTTL_KEYS[signal] if getattr(getattr(self, signal), one)]
            require(not (legacy and has_lists), "cannot be set beside include or exclude", signal, *legacy[:1])
            if conditions := getattr(self, key):
                require(not (legacy or has_lists), f"cannot be set together with {signal if legacy else lists}", key)
                require(len(set(map(type, conditions))) == 1, "takes plain conditions or groups, not both", key)


class FilterProcessor(StepProcessor):
    Settings = FilterSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: FilterSettings, context: Context) -> None:
        steps = {}
        for signal in ALL_SIGNALS:  # Rules for other signals are compiled only to validate them.
            location = context.rules if signal == context.signal else UNCOUNTED
            steps[signal] = [*_match_steps(settings, signal, location), *_ottl_steps(settings, signal, location)]
        super().__init__(context, steps[context.signal])
        self._filtered = context.meters.count(_FILTERED[context.signal], filter=context.id)

    async def process(self, batch: Batch) -> Batch:
        result = await super().process(batch)
        self._filtered.value += batch.size - result.size
        return result


def _conditions_key(signal: Signal) -> str:
    return f"{signal.removesuffix('s')}_conditions"


def _lists_key(signal: Signal) -> str:
    return "spans" if signal == "traces" else signal


def _ottl_steps(settings: FilterSettings, signal: Signal, location: RuleLocation) -> Iterator[Step]:
    def steps(conditions: Sequence[str], context: str, mode: str | None, *path: str | int) -> Iterator[Step]:
        with within(*path):
            yield from condition_steps(conditions, context, mode or settings.error_mode, location.under(*path), signal)

    for key in _OTTL_KEYS[signal]:
        yield from steps(getattr(getattr(settings, signal), key), key.removesuffix("_record"), None, signal, key)
    key = _conditions_key(signal)
    items = getattr(settings, key)
    yield from steps([item for item in items if isinstance(item, str)], "", None, key)
    for index, group in enumerate(items):
        if isinstance(group, Group):
            with within(key, index):
                level_of(group, signal)
            yield from steps(group.conditions, group.context, group.error_mode, key, index, "conditions")


def _match_steps(settings: FilterSettings, signal: Signal, location: RuleLocation) -> Iterator[Step]:
    lists = _lists_key(signal)
    for key in ("include", "exclude"):
        match, where, drop_if = (getattr(getattr(settings, lists), key), location.under(lists, key), key == "exclude")
        with within(lists, key):
            if isinstance(match, MetricMatch):
                # Resources and names are tested separately, so under `exclude` a match of either drops the metric.
                for field, step_for in (("resource_attributes", _resource_step), ("metric_names", _name_step)):
                    if getattr(match, field):
                        with within(field):
                            yield step_for(match, where.under(field), drop_if=drop_if)
            elif isinstance(match, LogMatch) and (matcher := _log_matcher(match)):
                yield _record_step(match, matcher, where, drop_if=drop_if)
            elif isinstance(match, MatchProperties):
                yield _record_step(match, compile_match(match, signal), where, drop_if=drop_if)


def _log_matcher(match: LogMatch) -> Matcher | None:
    matchers = []
    for key, match_key in _LOG_KEYS.items():
        if value := getattr(match, key):
            with within(key):
                matchers.append(compile_key(match_key, value, match.match_type))
    if severity := match.severity_number:
        minimum = Severity(min=_SEVERITY_NUMBERS.get(severity.min.upper(), 0), match_undefined=severity.match_undefined)
        matchers.append(compile_key("log_severity_number", minimum, match.match_type))
    return all_of(matchers) if matchers else None


def _name_step(match: MetricMatch, location: RuleLocation, *, drop_if: bool) -> Step:
    match_type, names = match.match_type, match.metric_names
    matches_name, rule_group = name_matcher(match_type, names), location.new_group()
    step = partial(Step, Level.METRIC, reads=Part.METRIC, writes=Part.NOTHING, prunes=True, rule_group=rule_group)
    if rule_group is None:
        return step(lambda cursor: matches_name(cursor.metric.name) == drop_if)
    lane, is_strict, kind = rule_group.new_lane(), match_type == "strict", NameKind.METRIC
    for index, name in enumerate(names):
        wanted = [WantedName(kind, name)] if is_strict else wanted_by_regex(kind, name, anchored=False)
        rule_group.add("metric_name", name, (index,), as_dropped(wanted) if drop_if else wanted, tried_lane=lane)
    entries = [(rule, name_matcher(match_type, [rule.text])) for rule in rule_group.rules]
    no_match = increment(lane), None
    # Traces blame this rule when no entry matches the name.
    list_rule = Rule(rule_group, "include", ", ".join(names), (), lane, rule_group.new_lane())

    @lru_cache(_MAX_CACHED_NAMES)
    def look_up(name: str) -> tuple[int, Rule | None]:
        if not matches_name(name):
            return no_match
        found = [rule for rule, matches in entries if matches(name)]
        return increment(lane) + sum(increment(rule.matched_lane) for rule in found), found[0]

    def visit(cursor: Cursor) -> bool:
        hits, first = look_up(cursor.metric.name)
        cursor.hits += hits
        drops = (first is not None) == drop_if
        if rule_group.tracer and drops:
            rule_group.trace(first or list_rule, item_at(cursor, Level.METRIC), None)
        return drops

    return step(visit)


def _resource_step(match: MetricMatch, location: RuleLocation, *, drop_if: bool) -> Step:
    match_type, rules = match.match_type, match.resource_attributes
    matches_all, rule_group = attribute_matcher(match_type, rules), location.new_group()
    step = partial(Step, Level.RESOURCE, reads=Part.RESOURCE, writes=Part.NOTHING, prunes=True, rule_group=rule_group)
    if rule_group is None:
        return step(lambda cursor: matches_all(cursor.resource.attributes) == drop_if)
    lane, entries = rule_group.new_lane(), []
    for index, entry in enumerate(rules):
        text = entry.key if entry.value is None else f"{entry.key}: {value_text(entry.value)}"
        wanted = [WantedName(NameKind.RESOURCE, entry.key)]
        rule = rule_group.add("resource_attribute", text, (index,), wanted, tried_lane=lane)
        entries.append((rule, attribute_matcher(match_type, [entry])))

    def visit(cursor: Cursor) -> bool:
        results = {rule: matches(cursor.resource.attributes) for rule, matches in entries}
        cursor.hits += increment(lane) + sum(increment(rule.matched_lane) for rule in results if results[rule])
        drops = all(results.values()) == drop_if
        if drops and rule_group.tracer:
            # Blame the first entry that does not match, or the first entry if all match.
            rule_group.trace(min(results, key=results.__getitem__), item_at(cursor, Level.RESOURCE), None)
        return drops

    return step(visit)


def _record_step(match: LogMatch | MatchProperties, matcher: Matcher, location: RuleLocation, *, drop_if: bool) -> Step:
    """All keys of a block for log records or spans must match, so the block counts as one rule."""
    if isinstance(match, LogMatch):
        level, attributes, resources = Level.LOG, match.record_attributes, match.resource_attributes
    else:
        level, attributes, resources = Level.SPAN, match.attributes, match.resources
    is_match, rule_group = matcher.matches, location.new_group()
    if rule_group is None:
        return Step(level, lambda cursor: is_match(cursor) == drop_if, matcher.reads, Part.NOTHING, prunes=True)
    wanted = [WantedName(NameKind.POINT, entry.key) for entry in attributes]
    wanted += [WantedName(NameKind.RESOURCE, entry.key) for entry in resources]
    rule = rule_group.add("condition", "exclude" if drop_if else "include", (), wanted)
    missed, matched = rule.hits_if_missed, rule.hits_if_matched

    def visit(cursor: Cursor) -> bool:
        matches = is_match(cursor)
        cursor.hits += matched if matches else missed
        if matches == drop_if and rule_group.tracer:
            rule_group.trace(rule, item_at(cursor, level), None)
        return matches == drop_if

    return Step(level, visit, matcher.reads, Part.NOTHING, prunes=True, rule_group=rule_group)
