"""The `include` and `exclude` blocks that choose log records and spans, and for `attributes`, metrics."""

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

_OF_ANY_RECORD = ("attributes", "resources", "libraries")
_KEYS: dict[Signal, tuple[str, ...]] = {
    "metrics": ("metric_names", "resources"),
    "logs": ("log_bodies", "log_severity_texts", "log_severity_number", *_OF_ANY_RECORD),
    "traces": ("services", "span_names", "span_kinds", *_OF_ANY_RECORD),
}


class Library(Settings):
    name: str = ""
    version: str | None = None  # Without one, any will do.


class Severity(Settings):
    min: int = 0
    match_undefined: bool = False


class Match(Settings):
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


class Criterion(NamedTuple):
    holds: Callable[[Cursor], bool]
    reads: Part


def _service(at: Cursor) -> str:
    return value_text(at.resource.attributes.get("service.name", "<nil-service-name>"))


_TEXTS: dict[str, tuple[Callable[[Cursor], str], Part]] = {
    "metric_names": (attrgetter("metric.name"), Part.METRIC),
    "services": (_service, Part.RESOURCE),
    "span_names": (attrgetter("point.value.name"), Part.COLUMNS),
    "span_kinds": (lambda at: name_of(at.point.value.kind, SPAN_KINDS), Part.COLUMNS),
    "log_bodies": (lambda at: value_text(at.point.value.body), Part.COLUMNS),
    "log_severity_texts": (attrgetter("point.value.severity_text"), Part.COLUMNS),
}
_MAPS = {
    "attributes": (attrgetter("point.attributes"), Part.POINT_ATTRIBUTES),
    "resources": (attrgetter("resource.attributes"), Part.RESOURCE),
}


def choice_of(match: Match, signal: Signal) -> Criterion:
    """What all of the block's keys hold for. Raises SettingError."""
    own = _KEYS[signal]
    for key in (key for keys in _KEYS.values() for key in keys):
        if getattr(match, key) and key not in own:
            raise SettingError(f"does not apply to {signal}, which are chosen by {', '.join(own)}", key)
    given = [key for key in own if getattr(match, key)]
    require(given, f"needs one of {', '.join(own)} to choose {signal} by")
    criteria = []
    for key in given:
        with within(key):
            criteria.append(criterion(key, getattr(match, key), match.match_type))
    return all_of(criteria)


def likely_signal(match: Match) -> Signal:
    """To check a block by, when no pipeline uses it: the one that has most of its keys."""
    return max(_KEYS, key=lambda signal: sum(bool(getattr(match, key)) for key in _KEYS[signal]))


def all_of(criteria: Sequence[Criterion]) -> Criterion:
    if len(criteria) == 1:
        return criteria[0]
    reads = Part.NOTHING
    for one in criteria:
        reads |= one.reads
    return Criterion(lambda at: all(one.holds(at) for one in criteria), reads)


def criterion(key: str, written: Any, match_type: MatchType | Literal[""]) -> Criterion:
    """For one of Match's keys."""
    if isinstance(written, Severity):
        return Criterion(lambda at: _is_severe(at.point.value.severity_number, written), Part.COLUMNS)
    if not match_type:
        raise SettingError("needs match_type beside it: strict or regexp")
    if key == "libraries":
        return all_of([_library(one, index, match_type) for index, one in enumerate(written)])
    if key == "span_kinds" and match_type == "strict":
        for index, kind in enumerate(written):
            require(kind in SPAN_KINDS[1:], f"expected one of {', '.join(SPAN_KINDS[1:])}", index)
    fits: Callable[[Any], bool] = (attribute_matcher if key in _MAPS else name_matcher)(match_type, written)
    read, part = _MAPS.get(key) or _TEXTS[key]
    return Criterion(lambda at: fits(read(at)), part)


def _is_severe(number: int, severity: Severity) -> bool:
    return number >= severity.min if number else severity.match_undefined


def _library(library: Library, index: int, match_type: MatchType) -> Criterion:
    with within(index):
        named = name_matcher(match_type, [library.name])
        versioned = None if library.version is None else name_matcher(match_type, [library.version])
    return Criterion(lambda at: named(at.scope.name) and (not versioned or versioned(at.scope.version)), Part.SCOPE)
