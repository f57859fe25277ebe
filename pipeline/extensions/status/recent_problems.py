"""Derives the page's warnings from recent log lines and from the counters of dropped and refused items."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from pipeline.telemetry.meters import Meters
from pipeline.telemetry.recent_warnings import WARNING_TTL, LoggedWarning

Losses: TypeAlias = defaultdict[tuple[str, str, str], Counter[str]]  # By a component's kind, id and signal.

_MAX_FIELD_LENGTH = 500
_ITEMS = {"metrics": "points", "logs": "log records", "traces": "spans"}


class Notice(NamedTuple):
    level: str
    source: str
    message: str


def losses_in(meters: Meters) -> Losses:
    losses: Losses = defaultdict(Counter)
    for meter, readings in list(meters.readings.items()):
        if meter.loss is not None:
            kind = meter.name.partition("_")[0]
            for pairs, read in list(readings.items()):
                labels = dict(pairs)
                losses[kind, labels[kind], meter.signal][labels.get("reason", meter.loss)] += int(read())
    return losses


def from_log(warnings: Sequence[LoggedWarning], now: float) -> Iterator[Notice]:
    for one in warnings:
        source = ", job ".join(str(one.fields[name]) for name in ("otelcol.component.id", "job") if name in one.fields)
        source += f", {one.fields['otelcol.signal']}" if "otelcol.signal" in one.fields else ""
        shown = (name for name in one.fields if not name.startswith("otelcol.") and name not in ("job", "traceback"))
        details = "; ".join(f"{name}: {str(one.fields[name])[:_MAX_FIELD_LENGTH]}" for name in shown)
        ago = f"{now - one.last:.0f} s ago"
        when = ago if one.times == 1 else f"{one.times:,} times, last {ago}"
        message = f"{one.message.rstrip('.')} ({when}). {details}".strip()
        yield Notice("error" if one.level >= logging.ERROR else "warning", source or "service", message)


class RecentLosses:
    """Counters are read only on request, so a loss counts as recent from the first request that sees it."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, str, str], tuple[int, float]] = {}

    def notices(self, losses: Losses, logged: Sequence[LoggedWarning], now: float) -> Iterator[Notice]:
        """Report recent losses, except for components that have logged a warning."""
        fields = [warning.fields for warning in logged]
        has_logged = {(one.get("otelcol.component.kind"), one.get("otelcol.component.id")) for one in fields}
        for (kind, component, signal), reasons in list(losses.items()):
            for reason, count in (+reasons).items():
                key = kind, component, signal, reason
                if self._seen.get(key, (0,))[0] != count:
                    self._seen[key] = count, now
                if now - self._seen[key][1] <= WARNING_TTL and (kind, component) not in has_logged:
                    message = f"{count:,} {_ITEMS[signal]} have not got through since the start: {reason}"
                    yield Notice("error", component, message)
