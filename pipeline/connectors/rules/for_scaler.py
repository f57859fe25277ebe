"""Keeps a fault from looking like less load to a scaler behind the connector.

A recorded sum falls when a source fails, and goes stale when all do. The scaler cannot see why. So it gets NaN in
place of such a result, which it holds as a series that cannot be read.
"""

import math

from pipeline.connectors.rules.rule import Rule
from pipeline.promql.ast import VectorSelector
from pipeline.promql.values import Sample, Vector
from pipeline.store.naming import selectors_for
from pipeline.store.source import Health, SampleSource
from pipeline.store.store import Store


def results_for_scaler(rule: Rule, store: Store, now: int) -> tuple[Vector, Vector]:
    """Return the samples to send after an evaluation, and the series that have ended."""
    before, has_result = rule.sent_to_scaler, not (rule.waiting or rule.error)
    rule.has_fault = (
        not has_result
        or any(writer.has_fault for writers in rule.inputs.values() for writer in writers)
        or any(_has_fault(selector, store, now) for selector in rule.selectors if selector not in rule.inputs)
    )
    if not rule.has_fault:
        rule.sent_to_scaler = rule.before_fault = rule.sent
        return rule.sent, {labels: before[labels] for labels in before if labels not in rule.sent}
    # The sources that are left may show more load than all did before, and then KEDA must still scale up.
    fresh, floor = rule.sent if has_result else {}, rule.before_fault
    numbers = (labels for labels, sample in (floor | fresh).items() if isinstance(sample, float))
    samples: Vector = {labels: _at_least(fresh.get(labels), floor.get(labels)) for labels in numbers}
    rule.sent_to_scaler = samples
    return samples, {labels: before[labels] for labels in before if labels not in samples}


def _at_least(sample: Sample | None, floor: Sample | None) -> float:
    if not isinstance(sample, float):
        return math.nan
    return sample if (sample >= floor if isinstance(floor, float) else sample > 0) else math.nan


def _has_fault(selector: VectorSelector, store: Store, now: int) -> bool:
    """A silent sender beside one that reports has most likely ended. The scaler assumes that too."""
    with store.lock:
        stored = selectors_for(store, selector)
    sources: set[SampleSource] = set()
    for one in stored:
        with store.lock:
            sources |= {series.source for series in store.select(one) if not series.has_ended}
    with store.lock:
        healths = {source.health(now, store.limits) for source in sources}
        is_unknown = Health.SILENT in healths or any(
            source.health(now, store.limits) is Health.FAILING and source.might_match(one)
            for source in store.never_read
            for one in stored
        )
    return Health.FAILING in healths or (is_unknown and Health.REPORTING not in healths)
