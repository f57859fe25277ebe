"""The `include` and `exclude` blocks that select log records and spans, and in `attributes` also metrics."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from pipeline.config.settings import Settings, require
from pipeline.data.enum_names import SPAN_KINDS, name_of
from pipeline.data.signals import Signal
from pipeline.data.text import value_text
from pipeline.errors import SettingError, within
from pipeline.processing.matching import AttributeRule, MatchType, attribute_matcher, name_matcher
from pipeline.processing.step import Cursor, Part

_COMMON_KEYS = ("attributes", "resources", "libraries")
_KEYS: dict[Signal, tuple[str, ...]] = {
    "metrics": ("metric_names", "resources"),
    "logs": ("log_bodies", "log_severity_texts", "log_severity_number", *_COMMON_KEYS),
    "traces": ("services", "span_names", "span_kinds", *_COMMON_KEYS),
}


class Library(Settings):
    name: str = ""
    version: str | None = None  # None matches any version.


class Severity(Settings):
    min: int = 0
    match_undefined: bool = False


class MatchProperties(Settings):
    WITHOUT_EFFECT = ("regexp",)

    match_type: Literal["", "strict", "regexp"] = ""
    metric_names: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    span_names: tuple[str, ...] = ()
    span_kinds: tuple[str, ...] = ()
    log_bodies: tuple[str, ...] = ()
    log_severity_texts: tuple[str, ...] = ()
    log_severity_number: Severity | None = None
    attributes: tuple[AttributeRule, ...] = ()
    resources: tuple[AttributeRule, ...] = ()
    libraries: tuple[Library, ...] = ()


class Matcher(NamedTuple):
    matches: Callable[[Cursor], bool]
    reads: Part


def _service(cursor: Cursor) -> str:
    return value_text(cursor.resource.attributes.get("service.name", "<nil-service-name>"))


_TEXT_FIELDS: dict[str, tuple[Callable[[Cursor], str], Part]] = {
    "metric_names": (attrgetter("metric.name"), Part.METRIC),
    "services": (_service, Part.RESOURCE),
    "span_names": (attrgetter("point.value.name"), Part.COLUMNS),
    "span_kinds": (lambda cursor: name_of(cursor.point.value.kind, SPAN_KINDS), Part.COLUMNS),
    "log_bodies": (lambda cursor: value_text(cursor.point.value.body), Part.COLUMNS),
    "log_severity_texts": (attrgetter("point.value.severity_text"), Part.COLUMNS),
}
_MAP_FIELDS = {
    "attributes": (attrgetter("point.attributes"), Part.POINT_ATTRIBUTES),
    "resources": (attrgetter("resource.attributes"), Part.RESOURCE),
}


def compile_match(match: MatchProperties, signal: Signal) -> Matcher:
    """Build a matcher that requires every key of the block to match. Raises SettingError."""
    allowed = _KEYS[signal]
    for key in (key for keys in _KEYS.values() for key in keys):
        if getattr(match, key) and key not in allowed:
            raise SettingError(f"does not apply to {signal}, which are chosen by {', '.join(allowed)}", key)
    given = [key for key in allowed if getattr(match, key)]
    require(given, f"needs one of {', '.join(allowed)} to choose {signal} by")
    matchers = []
    for key in given:
        with within(key):
            matchers.append(compile_key(key, getattr(match, key), match.match_type))
    return all_of(matchers)


def likely_signal(match: MatchProperties) -> Signal:
    """Guess the signal from the block's keys, to validate a processor that no pipeline uses."""
    return max(_KEYS, key=lambda signal: sum(bool(getattr(match, key)) for key in _KEYS[signal]))


def all_of(matchers: Sequence[Matcher]) -> Matcher:
    if len(matchers) == 1:
        return matchers[0]
    reads = Part.NOTHING
    for one in matchers:
        reads |= one.reads
    return Matcher(lambda cursor: all(one.matches(cursor) for one in matchers), reads)


def compile_key(key: str, value: Any, match_type: MatchType | Literal[""]) -> Matcher:
    """Build the matcher for one key of MatchProperties."""
    if isinstance(value, Severity):
        return Matcher(lambda cursor: _matches_severity(cursor.point.value.severity_number, value), Part.COLUMNS)
    if not match_type:
        raise SettingError("needs match_type beside it: strict or regexp")
    if key == "libraries":
        return all_of([_library(one, index, match_type) for index, one in enumerate(value)])
    if key == "span_kinds" and match_type == "strict":
        for index, kind in enumerate(value):
            require(kind in SPAN_KINDS[1:], f"expected one of {', '.join(SPAN_KINDS[1:])}", index)
    matches: Callable[[Any], bool] = (attribute_matcher if key in _MAP_FIELDS else name_matcher)(match_type, value)
    read, part = _MAP_FIELDS.get(key) or _TEXT_FIELDS[key]
    return Matcher(lambda cursor: matches(read(cursor)), part)


def _matches_severity(number: int, severity: Severity) -> bool:
    return number >= severity.min if number else severity.match_undefined


def _library(library: Library, index: int, match_type: MatchType) -> Matcher:
    with within(index):
        is_name = name_matcher(match_type, [library.name])
        is_version = (lambda _: True) if library.version is None else name_matcher(match_type, [library.version])
    return Matcher(lambda cursor: is_name(cursor.scope.name) and is_version(cursor.scope.version), Part.SCOPE)
