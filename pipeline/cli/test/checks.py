"""Checks one expectation against the current state of a simulation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from pipeline.cli.test.series import ExportedSeries, latest_series, number_text, selection_text
from pipeline.cli.test.settings import UNAVAILABLE, Expectation
from pipeline.config.settings import duration_text, require
from pipeline.data.batch import Batch
from pipeline.errors import suggestion
from pipeline.simulation import Simulation
from pipeline.simulation.service import LogLine

_MAX_SHOWN = 5
_ROUNDING = 1e-12  # Relative tolerance: the order of addition can change a sum by this much.


class Mismatch(NamedTuple):
    expected: str
    actual: Sequence[str]
    nearest: Sequence[str] = ()
    hints: Sequence[str] = ()


def check(expected: Expectation, simulation: Simulation) -> Mismatch | None:
    """Raises SettingError."""
    if expected.metric is not None:
        mismatch = _check_points(expected.metric, expected, simulation)
    elif expected.query is not None:
        mismatch = _check_query(expected.query, expected, simulation)
    elif expected.alert is not None:
        mismatch = _check_alerts(expected.alert, expected, simulation)
    else:
        mismatch = _check_warnings(expected.warning or "", expected, simulation)
    return mismatch and mismatch._replace(
        expected=f"{mismatch.expected}, at {time_text(simulation.clock.monotonic())}",
        hints=[*mismatch.hints, *(_held_back(simulation) if expected.at is not None else ())],
    )


def time_text(seconds: float) -> str:
    return duration_text(round(seconds, 3))


def line_text(line: LogLine) -> str:
    """Nothing is escaped, so that a `warning` can quote any part of it."""
    fields = (f"{key.removeprefix('otelcol.')}: {value}" for key, value in line.fields.items() if value != "")
    details = "; ".join(field for field in fields if not field.startswith("component.kind"))
    return f"{line.message} ({details})" if details else line.message


def _check_points(metric: str, expected: Expectation, simulation: Simulation) -> Mismatch | None:
    exporter = simulation.exporter(expected.exporter)
    everything, resource = latest_series(simulation.exported[exporter]), expected.resource or {}
    named = [series for series in everything if series.metric == metric]
    matches = [series for series in named if not series.is_stale and not _distance(series, expected)]
    wrong = [series for series in matches if expected.value is not None and not _is_close(series.value, expected)]
    if _is_enough(len(matches), expected) and not wrong:
        return None
    wanted = selection_text(metric, expected.attributes or {}, resource) + _value_text(expected)
    wanted = wanted if expected.count is None else f"{expected.count} series of {wanted}"
    if matches:
        listed = _truncated([series.text(resource) for series in wrong or matches])
        return Mismatch(wanted, listed if len(matches) == 1 and wrong else [_tally(matches, wrong), *listed])
    names = [metric] if named else get_close_matches(metric, {series.metric for series in everything}, 2, 0)
    near = sorted(
        (series for series in everything if series.metric in names),
        key=lambda series: (names.index(series.metric), _distance(series, expected)),
    )
    return Mismatch(
        wanted,
        [f"no such series at {exporter}" if everything else f"nothing has reached {exporter}"],
        _truncated([series.text(resource) for series in near]),
        [] if named else [*_lost_in(metric, simulation), *_not_recorded(metric, simulation)],
    )


def _check_query(query: str, expected: Expectation, simulation: Simulation) -> Mismatch | None:
    operation = expected.operationOverTime
    value, cause = simulation.scaler(expected.exporter).ask(query, operation or "")
    if (value is None and expected.value == UNAVAILABLE) or _is_close(value, expected):
        return None
    wanted = query + (f" with operationOverTime {operation}" if operation else "") + _value_text(expected)
    exported = latest_series(simulation.exported[simulation.scaler(expected.exporter).context.id])
    near = [series.text(()) for series in exported if series.metric in query]
    return Mismatch(wanted, [f"{UNAVAILABLE}: {cause}" if value is None else number_text(value)], _truncated(near))


def _check_alerts(name: str, expected: Expectation, simulation: Simulation) -> Mismatch | None:
    known = [rule for rule in simulation.evaluated_rules() if rule.kind == "alerting"]
    rules, state = [rule for rule in known if rule.name == name], expected.state or "firing"
    require(rules, f'no alerting rule is named "{name}"{suggestion(name, [rule.name for rule in known])}', "alert")
    wanted = _alert_text(name, expected.labels or {}, state, expected.annotations or {}) + _value_text(expected)
    wanted = wanted if expected.count is None else f"{expected.count} alerts of {wanted}"
    if waiting := [rule.waiting for rule in rules if rule.evaluated_at is None]:  # It would satisfy any `count: 0`.
        return Mismatch(wanted, [f"the rule has not been evaluated: {waiting[0] or 'its time has not come'}"])
    alerts = [alert for rule in rules for alert in rule.alerts()]
    matches = [one for one in alerts if one.state == state and not _differences(one.labels, expected.labels)]
    is_right = all(
        not _differences(one.annotations, expected.annotations)
        and (expected.value is None or _is_close(one.value, expected))
        for one in matches
    )
    if is_right and _is_enough(len(matches), expected):
        return None
    listed = [
        f"{_alert_text(name, one.labels, one.state, one.annotations)} = {number_text(one.value)}"
        for one in matches or alerts
    ]
    return Mismatch(wanted, _truncated(listed)) if matches else Mismatch(wanted, ["no such alert"], _truncated(listed))


def _alert_text(name: str, labels: Mapping[str, str | None], state: str, annotations: Mapping[str, str | None]) -> str:
    own = {key: text for key, text in labels.items() if key != "alertname"}
    return f"{selection_text(name, own, {})} {state}" + (selection_text(" with ", annotations, {}) * bool(annotations))


def _check_warnings(words: str, expected: Expectation, simulation: Simulation) -> Mismatch | None:
    logged = [text for line in simulation.service.warnings() if words in (text := line_text(line))]
    if _is_enough(len(logged), expected):
        return None
    wanted = "a warning" if expected.count is None else f"{expected.count} warning{'s' * (expected.count != 1)}"
    return Mismatch(wanted + (f' with "{words}"' if words else ""), [str(len(logged) or "none"), *_truncated(logged)])


def _distance(series: ExportedSeries, expected: Expectation) -> int:
    return _differences(series.attributes, expected.attributes) + _differences(series.resource, expected.resource)


def _differences(actual: Mapping[str, str], wanted: Mapping[str, str | None] | None) -> int:
    return sum(actual.get(key) != text for key, text in (wanted or {}).items())


def _is_enough(found: int, expected: Expectation) -> bool:
    return found > 0 if expected.count is None else found == expected.count


def _is_close(actual: object, expected: Expectation) -> bool:
    wanted = expected.value
    if not (isinstance(actual, int | float) and isinstance(wanted, int | float)):
        return False
    if math.isnan(wanted):
        return math.isnan(actual)
    # Whole numbers are exact: a large counter that is one off is wrong.
    rounding = 0 if isinstance(wanted, int) and actual % 1 == 0 else _ROUNDING * abs(wanted)
    return actual == wanted or (math.isfinite(wanted) and abs(actual - wanted) <= rounding + (expected.tolerance or 0))


def _value_text(expected: Expectation) -> str:
    tolerance = f" +/- {number_text(expected.tolerance)}" if expected.tolerance else ""
    return "" if expected.value is None else f" = {number_text(expected.value)}{tolerance}"


def _tally(matches: Sequence[ExportedSeries], wrong: Sequence[ExportedSeries]) -> str:
    return f"{len(matches)} series" + (f", {len(wrong)} with another value:" if wrong else ":")


def _truncated(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _MAX_SHOWN
    return [*lines[:_MAX_SHOWN], *([f"and {more} more"] if more > 0 else ())]


def _lost_in(metric: str, simulation: Simulation) -> Iterator[str]:
    for stage in simulation.stages:
        if not stage.points_held and _has(stage.went_in, metric) and not _has(stage.came_out, metric):
            yield f"{metric} went into {stage.processor} (pipeline {stage.pipeline}) and did not come out"


def _not_recorded(metric: str, simulation: Simulation) -> Iterator[str]:
    for rule in simulation.evaluated_rules():
        if rule.name == metric and (rule.waiting or not rule.series):
            yield f"the rule at {rule.place} {f'waits: {rule.waiting}' if rule.waiting else 'gives no series'}"


def _has(batches: Sequence[Batch], metric: str) -> bool:
    layouts = {chunk.layout for batch in batches for chunk in batch.chunks}
    return any(each.descriptor.name == metric for layout in layouts for each in layout.metrics())


def _held_back(simulation: Simulation) -> Iterator[str]:
    for stage in simulation.stages:
        if stage.points_held:
            yield f"{stage.processor} still holds {stage.points_held} points at this time"
