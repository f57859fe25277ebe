"""Drops telemetry that matches OTTL conditions, or lists of names and attributes."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ottl_grammar.groups import ErrorMode, Group, condition_steps, level_of
from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.batch import Batch
from pipeline.data.enum_names import SEVERITIES
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import within
from pipeline.processing.filter_steps import name_step, record_step, resource_step
from pipeline.processing.include_exclude import Matcher, MatchProperties, Severity, all_of, compile_key, compile_match
from pipeline.processing.matching import AttributeRule, MatchType
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Level, Step
from pipeline.rules.registry import UNCOUNTED, RuleLocation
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
                yield from _metric_steps(match, where, drop_if=drop_if)
            elif isinstance(match, LogMatch) and (matcher := _log_matcher(match)):
                attribute_rules = match.record_attributes, match.resource_attributes
                yield record_step(Level.LOG, matcher, *attribute_rules, where, drop_if=drop_if)
            elif isinstance(match, MatchProperties):
                matcher = compile_match(match, signal)
                yield record_step(Level.SPAN, matcher, match.attributes, match.resources, where, drop_if=drop_if)


def _metric_steps(match: MetricMatch, location: RuleLocation, *, drop_if: bool) -> Iterator[Step]:
    """Resources and names are tested separately, so under `exclude` a match of either drops the metric."""
    if match.resource_attributes:
        with within("resource_attributes"):
            where = location.under("resource_attributes")
            yield resource_step(match.match_type, match.resource_attributes, where, drop_if=drop_if)
    if match.metric_names:
        with within("metric_names"):
            yield name_step(match.match_type, match.metric_names, location.under("metric_names"), drop_if=drop_if)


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
