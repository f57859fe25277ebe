"""Warns of samples whose timestamps are far from their arrival. As in Prometheus, results are then wrong."""

from itertools import islice

from pipeline.connectors.rules.rule import Rule
from pipeline.promql.ast import Call, Node
from pipeline.store.ingest import Arrival
from pipeline.store.limits import LOOKBACK, SECOND
from pipeline.store.store import Store

_MAX_SOURCES = 100  # These stand for all.
_LATE = 10 * SECOND
_EARLY = 60 * SECOND
_EXTRAPOLATING = ("rate", "increase", "delta")


def lateness_warnings(rule: Rule, store: Store, now: Arrival) -> tuple[str, ...]:
    delays = []
    for selector in (one for one in rule.selectors if one.name):
        with store.lock:
            families = (family for metric in store.catalog.metrics_for(selector.name) for family in metric.families)
            for family in islice(families, _MAX_SOURCES):
                series = next(iter(family.series.values()), None)
                if series and series.times and not series.frozen_for and now.now - series.seen_at < LOOKBACK:
                    delays.append(now.wall - (now.now - series.seen_at) - series.last_time)
    latest = max(delays, default=0) - rule.group.query_offset * 1000
    warnings = []
    if latest > LOOKBACK:
        warnings.append("some samples arrive over 5m after their timestamps, so it does not see them")
    elif latest > _LATE and any(map(_extrapolates, rule.tree.walk())):
        warnings.append("some samples arrive over 10s after their timestamps, so rates may be low; raise query_offset")
    if min(delays, default=0) < -_EARLY:
        warnings.append("some samples have timestamps over 1m ahead, so it sees them late or never; check the clocks")
    return tuple(warnings)


def _extrapolates(node: Node) -> bool:
    return isinstance(node, Call) and node.function in _EXTRAPOLATING
